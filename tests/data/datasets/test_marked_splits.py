"""A `split` key or column defines a file's splits."""

import json
import logging

import pytest

from worldstep import InputError, inspect, read
from worldstep.data.datasets.reading import stream
from worldstep.data.datasets.sources import DataConfig, find_source

MARKS = {"a": "test", "b": "train", "c": "Validation", "d": "TRAIN ", "e": "test"}
SPLITS = {"train": ["b", "d"], "dev": ["c"], "test": ["a", "e"]}


def line(name, split, **more):
    fields = {"id": name, "split": split, "state": "figs: 1", "instructions": ["eat"]}
    return json.dumps(fields | more) + "\n"


def table(header, row):
    return header + "\n" + "".join(row.format(*pair) + "\n" for pair in MARKS.items())


FILES = {
    "lines": ("text", "".join(line(*pair) for pair in MARKS.items())),
    "lists": ("text", table("id,Split,state,instructions", "{},{},figs: 1,['eat']")),
    "turns": ("form", table("chat_id,split,user,food", "{},{},Thai,thai")),
    "scone": ("tangrams", table("id,split,state_0,instruction_1", "{},{},1:0 2:3,swap")),
}


def taken(path, world="text"):
    source, found = find_source(world, world, DataConfig(path=str(path))), {}
    for chunk in (chunk for part in source.parts(readers=2) for chunk in part.chunks()):
        assert chunk.split not in found  # or one shard would replace another
        found[chunk.split] = [episode.id for episode in chunk.episodes]
    return found


@pytest.mark.parametrize("name", ["train.jsonl", "all data.txt"])
@pytest.mark.parametrize("layout", FILES)
def test_every_command_takes_the_marked_splits(tmp_path, layout, name):
    world, text = FILES[layout]
    (path := tmp_path / name).write_text(text)
    for given in (path, tmp_path):
        assert taken(given, world) == SPLITS
        assert {split: [e.id for e in read(given, split)] for split in SPLITS} == SPLITS
        found = inspect(given)
        counts = {name: s["episodes"] for name, s in found["worlds"][world]["splits"].items()}
        assert (counts, found["unused"]) == ({"train": 2, "dev": 1, "test": 2}, [])
    with pytest.raises(InputError, match="--split: test, train, dev"):
        next(stream(str(path)))
    converted = [episode.to_json() for episode in stream(str(path), every_split=True)]
    path.write_text("\n".join(map(json.dumps, converted)))
    assert taken(path, world) == SPLITS


def test_the_dev_fold_comes_from_train_alone(tmp_path):
    (path := tmp_path / "file").write_text(line(1, "train") + line(2, "test") + line(3, "train"))
    found = taken(path)
    assert (sorted(found["train"] + found["dev"]), found["test"]) == (["1", "3"], ["2"])


def test_a_file_of_one_split_needs_no_choice_and_is_not_trained_on(tmp_path):
    (path := tmp_path / "file").write_text(line("a", "test"))
    assert read(path)[0].split == "test"
    with pytest.raises(InputError, match="no example's split is train"):
        taken(path)


def test_files_that_name_their_splits_come_before_one_that_holds_them_all(tmp_path):
    for name, split in (("x", "train"), ("y", "dev")):
        (tmp_path / f"{split}.jsonl").write_text(line(name, split))
    (tmp_path / "all.jsonl").write_text(FILES["lines"][1])
    assert taken(tmp_path) == {"train": ["x"], "dev": ["y"]}
    (tmp_path / "test.jsonl").write_text(line("z", "train"))
    with pytest.raises(InputError, match="are both the train split"):
        taken(tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (line("a", None) + line("b", "test"), "line 1: this example has no 'split'"),
        (line("a", "train") + line("b", ""), "line 2: this example has no 'split'"),
        (line("a", ["train"]), "line 1: 'split' must be a name"),
        ("id,turn,split,user\nc,0,train,a\nc,1,test,b\n", "line 2: one conversation has rows in"),
    ],
)
def test_unclear_marks_are_refused(tmp_path, text, cause):
    (path := tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match=cause):
        taken(path, "form")


def test_a_run_lists_the_keys_that_it_does_not_use(tmp_path, caplog):
    caplog.set_level(logging.INFO, "worldstep")
    (path := tmp_path / "file").write_text(line(1, "train") + line(2, "train", stats=["figs: 0"]))
    taken(path)
    assert caplog.messages == ["Not used in train: stats."]
