"""Ordinary tables and files of text states."""

import json

import pytest

from worldstep import Episode, InputError, inspect, read
from worldstep.pipeline.config.resolve import load_config


def saved(folder, text, name="file"):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        "id,state,instructions,states\n007,,['add figs'],['figs: 2']\n",
        "Export, week 3\n;;;\nID;State;Instructions;States\n007;;['add figs'];['figs: 2']\n",
        "id,state,instruction,next_state\n007,,add figs,figs: 2\n",
        "id,state,instruction,state\n007,,add figs,figs: 2\n",
        "id\tinitial state\tinstruction\tfinal state\n007\t\tadd figs\tfigs: 2\n",
        "Export\nid,state_0,instruction_1,state_1,instruction_2,state_2\n007,,add figs,figs: 2,,\n",
        "episode_id,step,instruction,state\n007,1,add figs,figs: 2\n",
    ],
)
def test_a_table_of_text_states(tmp_path, text):
    assert read(saved(tmp_path, text)) == [Episode("007", "text", "", ["add figs"], ["figs: 2"])]


def test_json_in_a_cell_is_text_or_a_form_as_the_other_states_are(tmp_path):
    header = "state\tinstructions\tstates\n"
    (text,) = read(saved(tmp_path, header + """{"a":1}\t["go"]\t['{"a":2}']"""))
    assert text == Episode("0", "text", '{"a":1}', ["go"], ['{"a":2}'])
    (form,) = read(saved(tmp_path, header + '{"a":1}\t["go"]\t[{"a":2}]'))
    assert form == Episode("0", "form", {"a": 1}, ["go"], [{"a": 2}])


@pytest.mark.parametrize(
    "said", ['"A" goes first, "B" next', '"swap" them', 'swap "A"', '"A" or "B"']
)
def test_quotation_marks_that_enclose_no_whole_cell_are_text(tmp_path, said):
    episodes = read(saved(tmp_path, f'a\t1:0 2:3\t{said}\t1:3 2:0\n"b"\t1:0\t"go"\t1:0\n'))
    assert [(e.id, e.instructions) for e in episodes] == [("a", [said]), ("b", ["go"])]


@pytest.mark.parametrize(
    ("later", "world"), [("", "text"), ("figs: 2", "text"), ("1:0 2:3", "tangrams"), ({}, "form")]
)
def test_an_empty_first_state_leaves_the_world_to_later_ones(tmp_path, later, world):
    lines = (json.dumps({"state": state, "instructions": ["go"]}) for state in ("", "", later))
    assert {episode.world for episode in read(saved(tmp_path, "\n".join(lines)))} == {world}


def test_unused_columns_are_listed(tmp_path):
    path = saved(tmp_path, "id,state_0,instruction_1,state_1,fold\na,1:0 2:3,swap,1:3 2:0,4\n")
    assert inspect(path)["unused"] == ["fold"]


@pytest.mark.parametrize("depth", [150, 300, 5000])
def test_deep_nesting_is_refused(tmp_path, depth):
    deep, dotted = "[" * depth + "]" * depth, ".".join("a" * depth)
    with pytest.raises(InputError, match="line 2: a cell is nested too deeply"):
        read(saved(tmp_path, f"state\tinstructions\ttags\nx\t['go']\t{{'a': {deep}}}\n"))
    presets = [(f"a = {deep}", "a.toml"), (f"[{dotted}]", "a.toml"), (f'{{"a": {deep}}}', "a.json")]
    for text, name in presets:
        with pytest.raises(InputError, match="nested too deeply"):
            load_config(saved(tmp_path, text, name))
    with pytest.raises(InputError, match="nested too deeply"):
        load_config("text", {dotted: 1})
