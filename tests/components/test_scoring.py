import gzip
import json

import pytest
from command import cli
from samples import gscan_example
from toy import lamp_episodes, write_lines

import worldstep
from worldstep import InputError
from worldstep.components.scoring import score_files

TSV = "a\t1:0 2:3\tswap\t1:3 2:0\tdrop\t1:3\nb\t1:4 2:1\tdrop\t1:4\tdrop\t\n"
ANSWERS = [
    {"id": "a", "states": ["1:3 2:0", "1:0"]},
    {"id": "b", "actions": [["remove 2"], ["remove 1"]]},
]
LINES = "".join(json.dumps(answer) + "\n" for answer in ANSWERS)
METRICS = {"count": 2, "acc_final": 50, "acc_all": 75, "acc_by_step": [100, 50]}


def scored(folder, predictions, gold=TSV):
    for name, contents in (("gold", gold), ("predictions", predictions)):
        (folder / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return score_files(str(folder / "gold"), [str(folder / "predictions")], None, None)[0].metrics()


SAVED_AS = {
    "lines": LINES,
    "reversed": "".join(LINES.splitlines(keepends=True)[::-1]),
    "crlf and blanks": LINES.replace("\n", "\r\n\r\n"),
    "utf-16": LINES.encode("utf-16"),
    "gzip": gzip.compress(LINES.encode("utf-8-sig")),
    "list": json.dumps(ANSWERS, indent=1),
    "other keys": LINES.replace('"id"', '"prediction": "raw", "confidence": [NaN], "id"'),
    "states not given": LINES.replace('"actions"', '"states": ["?", null], "actions"'),
    "case and spaces": LINES.replace("remove 2", " REMOVE  2").replace("1:3 2:0", "1:D  2:A "),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_form_of_predictions_scores_the_same(tmp_path, form):
    assert scored(tmp_path, SAVED_AS[form]) == METRICS


def test_missing_and_unparsable_answers_are_wrong_and_counted_aloud(tmp_path, caplog):
    metrics = scored(tmp_path, '{"id": "a", "states": ["1:3 2:0", "the second one"]}')
    assert (metrics["missing"], metrics["unparsable"], metrics["acc_all"]) == (1, 1, 25)
    assert "1 of 2 episodes have no prediction" in caplog.text
    assert "1 of 2 episodes have an answer that is absent, illegal or does not parse" in caplog.text
    assert scored(tmp_path, "")["missing"] == 2


@pytest.mark.parametrize(
    ("predictions", "cause"),
    [
        (LINES + LINES, "line 3: two predictions have the id 'a'"),
        (LINES + '{"id": 7, "states": []}', "line 3: no episode has the predicted id '7'"),
        (LINES + "{", "line 3: malformed JSON"),
        ('{"state": "1:0"}', "line 1: a prediction needs 'states' or 'actions'"),
        ("[3]", "line 1: a prediction must be an object"),
    ],
)
def test_a_broken_file_is_an_error(tmp_path, predictions, cause):
    with pytest.raises(InputError, match=f"predictions, {cause}"):
        scored(tmp_path, predictions)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"states": "1:3"}, "1 answers for 2 turns; write null"),
        ({"error": "timed out"}, "0 answers for 2 turns"),
        ({"states": ["1:3 2:0", "1: seven"]}, "turn 2: 'seven' is not a piece"),
        ({"actions": ["swap 1 2", ["<EOS>"]]}, "turn 2: '<EOS>' is not a tangrams action"),
        ({"actions": ["swap 1 2", "remove 3"]}, "an action is not legal"),
    ],
)
def test_the_first_unparsable_answer_is_explained(tmp_path, caplog, answer, cause):
    assert scored(tmp_path, json.dumps({"id": "a"} | answer))["unparsable"] == 1
    assert f"The first is 'a': {cause}" in caplog.text


def test_loose_gscan_answers(tmp_path, caplog):
    gold = json.dumps([gscan_example(), gscan_example(), gscan_example(target_commands=None)])
    end = "grid:4 agent:3,1,south 0,3:blue,square,4 3,1:red,circle,1"
    answers = [{"actions": "turn right,walk,walk,push"}, {"states": [end], "actions": []}]
    found = scored(tmp_path, json.dumps(answers), gold)
    assert (found["exact_match"], found["state_match"]) == (50, 100)
    assert "matched by their position" in caplog.text
    assert "1 episodes have no gold actions" in caplog.text
    with pytest.raises(InputError, match="no episode has gold actions"):
        scored(tmp_path, "", json.dumps(gscan_example(target_commands=None)))


def baseline_item(example, prediction):
    return {
        "input": example["command"].split(","),
        "prediction": prediction,
        "target": example["target_commands"].split(","),
        "situation": [example["situation"]],
        "attention_weights_input": [[0.5]],
    }


def test_the_official_baselines_items_are_matched_by_their_example(tmp_path):
    walk = gscan_example(command="walk,to,a,circle", target_commands="turn right,walk,walk")
    gold = json.dumps([gscan_example(), gscan_example(command="pull,a,square"), walk])
    items = [
        baseline_item(walk, ["turn right", "walk", "walk", "<EOS>"]),
        baseline_item(gscan_example(), ["walk"]),
    ]
    found = scored(tmp_path, json.dumps(items, indent=4), gold)
    assert found == {"count": 3, "missing": 1, "exact_match": pytest.approx(100 / 3)}
    assert scored(tmp_path, json.dumps(items), json.dumps(items))["exact_match"] == 50
    with pytest.raises(InputError, match="predicted twice"):
        scored(tmp_path, json.dumps(items * 2), gold)


def test_the_command_compares_two_systems_in_a_users_world(tmp_path):
    gold = list(lamp_episodes(12, 0))
    write_lines(tmp_path / "gold.jsonl", gold)
    write_lines(tmp_path / "idle.jsonl", [{"id": e["id"], "states": ["?"] * 2} for e in gold])
    arguments = "score", "gold.jsonl", "gold.jsonl", "idle.jsonl", "--world", "toy:Lamps"
    text, plain = cli(*arguments, cwd=tmp_path), cli(*arguments, "--json", cwd=tmp_path)
    assert "+100.0 [100.0, 100.0]" in text.stdout
    assert "idle.jsonl: 12 of 12 episodes" in plain.stderr
    found = json.loads(plain.stdout)
    test = found.pop("comparison")["tests"]["acc_final"]
    assert test["p_value"] == pytest.approx(2 / 2**12, abs=0.001)
    episodes = worldstep.read(tmp_path / "gold.jsonl", world="toy:Lamps")
    perfect = [worldstep.Prediction(e.id, e.states) for e in episodes]
    assert found == worldstep.score(episodes, perfect, "toy:Lamps")
