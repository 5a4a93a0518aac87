"""Refusing by confidence, and choosing the threshold."""

import tarfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from prepared import T5, records, untrained

import worldstep
from worldstep import Episode
from worldstep.models.saved.abstention import abstaining
from worldstep.models.saved.dev_threshold import dev_episodes, dev_threshold, threshold_for


def appending(states, texts, rows, wanted):
    """A state is the words so far. "echo" is sure only after "a", and "again" only if alone."""
    now, after, sure = [state.decode() for state in states.numpy()], [], []
    for at, (row, text) in enumerate(zip(rows.numpy(), texts.numpy().astype(str), strict=True)):
        doubts = {"?": True, "echo": now[row][-1] != "a", "again": at and rows[at - 1] == row}
        now[row] += text
        after.append(now[row])
        sure.append(0.1 if doubts.get(text) else 0.9)
    return {
        "states": tf.constant(after),
        "actions": texts,
        "confidence": tf.constant(sure),
        "reasons": tf.zeros_like(texts),
        "valid": wanted & (states != "bad"),
    }


def abstained(states, said, threshold):
    rows = np.repeat(np.arange(len(said), dtype=np.int32), list(map(len, said)))
    inputs = states, [text for row in said for text in row], rows, [True] * len(said), threshold
    found = abstaining(appending, *map(tf.constant, inputs))
    return {name: values.numpy().tolist() for name, values in found.items()}


def test_later_turns_do_not_build_on_one_that_abstained():
    found = abstained([">", ">", "bad"], [["a", "?", "echo", "echo"], ["b"], ["?"]], 0.5)
    assert found["states"][:5] == [b">a", b">a", b">aecho", b">aecho", b">b"]
    assert found["abstained"] == [False, True, False, True, False, False]
    assert found["confidence"][:4] == pytest.approx([0.9, 0.1, 0.9, 0.1])
    assert found["reasons"][1].startswith(b"Nothing was done. The confidence is 0.10, below 0.5.")
    assert found["valid"] == [True, True, False]


def test_a_turn_that_is_clear_alone_is_kept_and_zero_keeps_all():
    found = abstained([">"], [["a", "again"]], 0.5)
    assert (found["states"][1], found["confidence"][1]) == (b">aagain", pytest.approx(0.9))
    assert abstained([">"], [["?", "?"]], 0.0)["states"] == [b">?", b">??"]


@pytest.mark.parametrize(
    ("lowest", "threshold"),
    [([], 0), ([0.4] * 9, 0.04), ([0.9] * 197 + [0.01, 0.2], 0.2), ([0.99] * 500, 0.5)],
)
def test_the_threshold_loses_one_right_episode_in_a_hundred(lowest, threshold):
    assert threshold_for(lowest) == threshold


def test_the_threshold_counts_unlabelled_turns_of_right_episodes_only():
    dev = [Episode("0", "text", ">", ["?", "a"], [None, ">?a"])] * 99
    assert dev_threshold(untrained(T5, "tangrams"), appending, dev) == 0.1
    wrong = [Episode("0", "text", ">", ["a"], ["b"])] * 99
    assert dev_threshold(untrained(T5, "tangrams"), appending, wrong) == 0


def test_dev_is_read_within_the_label_budget():
    world = untrained(T5, "tangrams").world
    dev = list(dev_episodes(world, records("tangrams", "final")[0]))
    assert {tuple(state is not None for state in e.states) for e in dev} == {(False,) * 4 + (True,)}


def test_an_earlier_export_refuses_by_the_same_rule(tmp_path):
    with tarfile.open(Path(__file__).parents[2] / "fixtures/release-d4e3cf0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    model = worldstep.load(tmp_path / "runs/pointer", min_confidence=1)
    episodes = worldstep.read(tmp_path / "runs/pointer/data", "dev", world="toy:Lamps")[:3]
    found = model.predict(episodes)
    assert [p.states for p in found] == [[e.state] * len(e.states) for e in episodes]
    assert all("below 1." in reason for p in found for reason in p.reasons)
