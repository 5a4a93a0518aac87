import json

import pytest
from toy import write_lines

import worldstep
from worldstep import Episode, InputError, Prediction

GOLD = "lamp: on; door: half open"


def scored(answer, gold=GOLD):
    episode = Episode("e", "text", "", ["do it"], [gold])
    return worldstep.score([episode], [Prediction("e", [answer])])


@pytest.mark.parametrize(
    ("answer", "right", "cleaned"),
    [
        ("door: half open, lamp:on", True, False),
        ("door: half  open\nlamp: on\n", True, False),
        ("<pad> lamp: on; door: half open</s>", True, True),
        ("<think>lamp: off</think>State:\n- **lamp**: on\n- door: half open.", True, True),
        ("lamp: on; door: open half", False, False),
        ("lamp: half open; door: on", False, False),
        ("lamp: on", False, False),
        ("Lamp: on; door: half open", False, False),
        ("lamp: off; lamp: on; door: half open", False, False),
    ],
)
def test_entry_order_and_wrapping_do_not_count_but_contents_do(answer, right, cleaned):
    found = scored(answer)
    assert (found["acc_final"], "cleaned" in found) == (100 * right, cleaned)


@pytest.mark.parametrize(
    ("gold", "wrong"),
    [("milk; eggs", "eggs; milk"), ('["a", "b"]', "a"), ("*Done.*", "Done"), ("", "empty")],
)
def test_other_text_is_compared_whole_and_stays_as_written(gold, wrong):
    assert scored(gold + " ", gold)["acc_final"] == 100
    assert scored(wrong, gold)["acc_final"] == 0


LONG = "a_key_that_shares_far_more_than_thirty_six_bytes"


@pytest.mark.parametrize(
    ("gold", "right", "wrong"),
    [
        (f"{LONG}.a: 1; {LONG}.b: 2", f"{LONG}.b: 2; {LONG}.a: 1", f"{LONG}.b: 1; {LONG}.a: 2"),
        ("seat1: 2; seat2: 18:30", "seat2:18:30, seat1:2", "seat1: 18:30; seat2: 2"),
        ("at: Ann's caf\xe9 - 2", "at: Ann\u2019s cafe\u0301 \u2013 \uff12", "at: Ann's cafe - 2"),
        ('{"a": {"x": 1, "y": [1, 2]}}', '{"a":{"y":[1,2.0],"x":1}}', '{"a":{"y":[2,1],"x":1}}'),
        ('{"a": "\\u00e9 b", "c": 1}', {"c": 1, "a": "\xe9 b"}, {"c": 1, "a": "\xe9b"}),
        ('{"a": 1}', 'It is now:\n```json\n{"a":1}\n```', '{"a": true}'),
    ],
)
def test_the_same_state_in_other_writing_is_right(gold, right, wrong):
    assert (scored(right, gold)["acc_all"], scored(wrong, gold)["acc_all"]) == (100, 0)


@pytest.mark.parametrize(
    ("gold", "answer", "warning"),
    [
        (GOLD, "Lamp: ON; door: halfopen", "only in case, spacing, order or unset"),
        (GOLD, GOLD + "; fan: not mentioned; tap: none", "only in case"),
        (GOLD, "lamp: on door: half open", "only in case"),
        ("lamp on, door shut", "door shut , lamp on", "only in case"),
        ('{"a": "b"}', '{"a": "b", "c": null}', "only in case"),
        (GOLD, "lamp: on; door: h \u2047 lf open", "unknown token"),
        (GOLD, "I cannot tell.", "does not parse"),
        (GOLD, "lamp: half open; door: on", None),
        ("t: -5", "t: 5", None),
    ],
)
def test_a_near_miss_is_wrong_and_named_with_an_example(gold, answer, warning):
    found = scored(answer, gold)
    assert found["acc_all"] == 0
    if warning:
        assert warning in found["warnings"][-1]
        assert repr(answer)[:20] in found["warnings"][-1]
    else:
        assert found["warnings"] == []


def test_a_file_of_text_needs_no_world_and_keeps_its_spelling(tmp_path):
    line = {"state": "", "instructions": ["a", "b"], "states": ["B: 1,\na: é", None]}
    write_lines(tmp_path / "train.jsonl", [line | {"actions": [["inform"], []]}])
    (episode,) = worldstep.read(tmp_path / "train.jsonl")
    assert episode == Episode("0", "text", "", ["a", "b"], ["B: 1,\na: é", None])
    found = worldstep.inspect(tmp_path)["worlds"]["text"]["splits"]["train"]
    assert (found["turns"], found["labelled_turns"], found["impossible"]) == (2, 1, 0)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"state": "1:g 2:gx 3:_"}, "is not a state of alchemy"),
        ({"state": "a" * 8193}, "line 1: bad text state .* 8,193 bytes, and the limit is 8,192"),
    ],
)
def test_a_mistyped_state_is_not_taken_for_text_and_a_long_one_is_refused(tmp_path, fields, cause):
    (tmp_path / "a.jsonl").write_text(json.dumps(fields | {"instructions": ["a"]}))
    with pytest.raises(InputError, match=cause):
        worldstep.read(tmp_path / "a.jsonl")
