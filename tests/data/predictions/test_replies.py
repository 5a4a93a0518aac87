"""Language models' replies, and the files in which batch APIs and harnesses keep them."""

import json

import pytest
from backports.zstd import zipfile
from chat_server import completion, error
from toy import write_lines

from worldstep import InputError, get_world
from worldstep.components.evaluation.scoring import score_files
from worldstep.data.predictions.reader import Keys
from worldstep.data.predictions.replies import extract_actions, extract_state, read_choice

GOLD = {"id": "a#b", "world": "tangrams", "state": "1:0 2:1 3:2", "instructions": ["x", "y"]}
GOLD |= {"states": ["1:1 2:2", "1:2 2:1"]}
IDS = ["a#b#turn-1-of-2", "a#b#turn-2-of-2"]
REPLIES = ["From 1:0 2:1 3:2 we get <answer>1:1 2:2</answer>", "Answer: 1:2 2:0"]


@pytest.mark.parametrize(
    ("reply", "state"),
    [
        ("It starts as 1:0 2:1.\n<answer>1:1</answer>\nSo 1:0 is gone.", "1:1"),
        ("<answer>1:0</answer> No, wait. <ANSWER>**1:B 2:A**</ANSWER>", "1:1 2:0"),
        ("I must use <answer> tags. <answer>\n```\n1:3\n```\n</answer>", "1:3"),
        ("<think><answer>1:0</answer></think>1:4", "1:4"),
        ("Before: 1:0 2:1\n\n**Final answer:** 1:1.", "1:1"),
        ("Before: 1:0 2:1. So \\boxed{1:1}", "1:1"),
        ("<answer>1:2", "1:2"),
        ("1:0 2:3\nSo the final answer is: 1:3", "1:3"),
        ("1:0 2:3\nAnswer: 1:3\nThe answer is correct.", "1:3"),
        ("<answer>1:3</answer> stands between <answer> and </answer>.", "1:3"),
        ("<answer></answer>", ""),
        ("1:0 2:1\n1:1 2:0", None),
        ("1:0 <answer>I cannot tell</answer>", None),
        ("<think>1:0</think>", None),
        (" ", None),
    ],
)
def test_the_marked_answer_is_taken(reply, state):
    assert extract_state(get_world("tangrams"), reply) == state


def test_a_cut_off_reply_is_no_answer():
    world = get_world("tangrams")
    assert extract_state(world, "<answer>1:0 2:1", cut_off=True) is None
    assert extract_state(world, "<answer>1:0</answer> but let me check", cut_off=True) is None


@pytest.mark.parametrize(
    ("reply", "state"),
    [
        ("Here is the state:\n```text\na: 1; b: 2\n```\nAnything else?", "a: 1; b: 2"),
        ("Answer: a: 1\nb: 2\n\nTell me if anything should change.", "a: 1\nb: 2"),
        ("Sure!\n\n- **a**: 1\n- **b**: 2\n\nHope this helps.", "a: 1\nb: 2"),
        ("Sure, here you go: a: 1\n\nNote: I assumed just one.", "a: 1"),
        ("The new state is: a: 1; b: 2", "a: 1; b: 2"),
        ("Answer: empty\n\nIs that all?", "empty"),
        ('Of course. It is {"a": {"b": 1}}, as you asked.', '{"a": {"b": 1}}'),
        ("state: Ohio; answer: yes", "state: Ohio; answer: yes"),
        ("The lamp is on.", "The lamp is on."),
        ("<answer>Buy milk.\neggs: 2</answer>", "Buy milk.\neggs: 2"),
        ("analysisIt was a: 0. Add one.assistantfinala: 1", "a: 1"),
        (
            "<|channel|>analysis<|message|>a: 0<|end|><|channel|>final<|message|>a: 1<|return|>",
            "a: 1",
        ),
        ("<|channel|>analysis<|message|>Perhaps <answer>a: 1</answer>", None),
        ("Before:\n```\na: 0\n```\nAfter:\n```\na: 1\n```", None),
    ],
)
def test_a_text_state_is_taken_out_of_prose(reply, state):
    assert extract_state(get_world("text"), reply) == state


@pytest.mark.parametrize(
    ("choice", "text", "error"),
    [
        ({"finish_reason": "stop", "stop_reason": 7, "message": {"content": "a"}}, "a", None),
        ({"finish_reason": "abort", "message": {"content": "a"}}, "a", "'abort'"),
        ({"finish_reason": None, "message": {"content": "a"}}, "a", "None"),
        ({"stop_reason": "model_length", "message": {"content": "a"}}, "a", "'model_length'"),
        ({"finish_reason": "stop", "message": {"content": " "}}, "", "empty"),
        ({"finish_reason": "stop", "message": {"refusal": "No."}}, "No.", "refused"),
        ({"finish_reason": "stop", "message": {"reasoning_content": "a"}}, "a", "reasoning field"),
    ],
)
def test_only_a_reply_that_finished_normally_is_an_answer(choice, text, error, tmp_path):
    found = read_choice(choice)
    assert (found.text, found.error is None) == (text, error is None)
    lines = [batch_line(name, (200, {"choices": [choice]})) for name in IDS]
    stored = scores(tmp_path, write_lines(tmp_path / "out", lines))
    assert ("failed" in stored) == bool(error)
    assert (error or "") in stored["warnings"][0]
    assert text in stored["warnings"][0]


def test_text_states_and_actions():
    assert extract_state(get_world("text"), "So <answer>a: 1 < 2</answer>") == "a: 1 < 2"
    assert extract_state(get_world("text"), "**Answer:** lamp: on") == "lamp: on"
    world = get_world("gscan")
    assert extract_actions(world, "<answer>Walk, turn left</answer>") == (
        ["walk", "turn left"],
        False,
    )
    assert extract_actions(world, "<answer>walk\nwalk\nEnd.</answer>") == (["walk", "walk"], True)
    assert extract_actions(world, "<answer>fly, end</answer>") is None


def scores(folder, path):
    gold = write_lines(folder / "gold.jsonl", [GOLD])
    return score_files(str(gold), [str(path)], None, None, Keys()).to_json(details=False)


def batch_line(name, answer):
    response = dict(zip(("status_code", "body"), answer, strict=True))
    return {"id": "batch_req_1", "custom_id": name, "response": response, "error": None}


def inspect_samples():
    return [
        {"id": name, "epoch": epoch, "output": {"choices": [{"message": {"content": parts}}]}}
        for epoch in (1, 2)
        for name, reply in zip(IDS, REPLIES if epoch == 1 else ["", ""], strict=True)
        for parts in [[{"type": "reasoning", "reasoning": "1:0"}, {"type": "text", "text": reply}]]
    ]


def openai_batch(path):
    return write_lines(path, reversed(list(map(batch_line, IDS, map(completion, REPLIES)))))


def lm_eval(path):
    docs = enumerate(zip(IDS, REPLIES, strict=True))
    rows = [{"doc_id": n, "doc": {"custom_id": i}, "filtered_resps": [r]} for n, (i, r) in docs]
    return write_lines(path, [row | {"filter": name} for name in ("a", "b") for row in rows])


def inspect_json(path):
    path.write_text(json.dumps({"version": 2, "eval": {}, "samples": inspect_samples()}, indent=2))
    return path


def inspect_eval(path):
    with zipfile.ZipFile(path := path.with_suffix(".eval"), "w", zipfile.ZIP_ZSTANDARD) as archive:
        for number, sample in enumerate(inspect_samples()):
            archive.writestr(f"samples/{number}.json", json.dumps(sample))
    return path


@pytest.mark.parametrize("write", [openai_batch, lm_eval, inspect_json, inspect_eval])
def test_each_tools_file_gives_the_same_scores(write, tmp_path):
    found = scores(tmp_path, write(tmp_path / "out"))
    # The second answer has four of its five slots right.
    assert (found["acc_by_step"], found["parse_rate"], found["acc_slot"]) == ([100, 0], 100, 90)


def test_a_failed_request_is_told_from_a_reply_that_does_not_parse(tmp_path, caplog):
    lines = [batch_line(IDS[0], completion("no idea")), batch_line(IDS[1], error(500, "down"))]
    found = scores(tmp_path, write_lines(tmp_path / "out", lines))
    assert (found["failed"], found["parse_rate"]) == (1, 0)
    assert "request failed" in caplog.text
    retried = [*lines, batch_line(IDS[1], completion("1:2 2:1"))]
    found = scores(tmp_path, write_lines(tmp_path / "out", retried))
    assert (found["unparsable"], found["parse_rate"], found["acc_final"]) == (1, 50, 100)


def test_damaged_files_are_refused(tmp_path):
    (tmp_path / "log.eval").write_bytes(inspect_eval(tmp_path / "whole").read_bytes()[:-30])
    with pytest.raises(InputError, match="Inspect log is damaged"):
        scores(tmp_path, tmp_path / "log.eval")
    with pytest.raises(InputError, match="line 2: two replies"):
        scores(tmp_path, write_lines(tmp_path / "out", [batch_line(IDS[0], completion("1:0"))] * 2))
    with pytest.raises(InputError, match="line 1: this is not laid out"):
        scores(tmp_path, write_lines(tmp_path / "out", [{"custom_id": "a", "response": "1:0"}]))


def test_any_number_of_systems_are_named_by_their_files_and_paired(tmp_path):
    answers = {"right": GOLD["states"], "half": ["1:1 2:2", "1:0"], "none": ["x", "y"]}
    paths = [
        str(write_lines(tmp_path / n, [{"id": "a#b", "states": s}])) for n, s in answers.items()
    ]
    gold = str(write_lines(tmp_path / "gold.jsonl", [GOLD]))
    found = score_files(gold, paths, None, None, Keys()).to_json(details=False)["comparison"]
    assert {n: s["parse_rate"] for n, s in found["systems"].items()} == {
        "right": 100,
        "half": 100,
        "none": 0,
    }
    assert [
        (p["first"], p["second"], p["tests"]["acc_all"]["difference"]) for p in found["pairs"]
    ] == [
        ("right", "half", 50),
        ("right", "none", 100),
        ("half", "none", 50),
    ]


def test_a_reply_under_a_grid_episodes_own_id_is_extracted_and_a_limit_is_kept(tmp_path):
    episode = {"state": "grid:3 agent:0,0,east", "instructions": ["go"], "actions": [["walk"] * 2]}
    gold = str(write_lines(tmp_path / "gold", [episode | {"id": name} for name in "abc"]))
    replies = "<answer>walk</answer> No: <answer>walk, walk</answer>", "walk, walk", "stay"
    answers = map(completion, replies, ("stop", "length", "stop"))
    out = str(write_lines(tmp_path / "out", map(batch_line, "abc", answers)))
    found = score_files(gold, [out], None, None, Keys(), limit=2).first.metrics()
    assert found == {"count": 2, "unparsable": 1, "exact_match": 50}
