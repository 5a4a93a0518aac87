import itertools

import numpy as np
import pytest
import tensorflow as tf

from worldstep.models.form.likelihood import log_likelihood


def found(keep, write, held, said, labelled):
    columns = (np.log(keep, dtype="f4"), np.log(write, dtype="f4"), held, said)
    slots = (tf.constant(column)[None, :, None] for column in columns)
    return np.exp(log_likelihood(*slots, tf.constant([labelled]))[0, :, 0])


def test_with_every_label_a_value_is_kept_or_written():
    chances = found([0.7, 0.2], [0.1, 0.5], [True, False], [False, True], [True, True])
    assert chances == pytest.approx([0.8, 0.5])


@pytest.mark.parametrize("held", [False, True])
def test_a_final_label_sums_over_every_way_to_reach_it_and_each_extra_edit_costs(held):
    keep, write = [0.6, 0.5, 0.8], [0.1, 0.3, 0.05]
    total = 0
    for edits in itertools.product(["keep", "write", "other"], repeat=3):
        chance, holds = 1, held
        for edit, k, w in zip(edits, keep, write, strict=True):
            chance *= {"keep": k, "write": w, "other": 1 - k - w}[edit]
            holds = {"keep": holds, "write": True, "other": False}[edit]
        total += chance * holds * np.exp(-0.02) ** max(0, 2 - edits.count("keep"))
    chances = found(keep, write, [held] * 3, [False] * 3, [False, False, True])
    assert chances[2] == pytest.approx(total, rel=1e-5)


def test_a_value_is_cheapest_to_write_when_it_is_said():
    keep, write, said = [0.5] * 4, [0.25] * 4, [True, False, True, False]
    chances = found(keep, write, [False] * 4, said, [True, False, False, True])
    early, timely, late = 0.25 * 0.5**2 * np.exp(-9), 0.25 * 0.5, 0.25 * np.exp(-6)
    before = 0.5 + 0.5 * np.exp(-0.02)
    timely, late = before * timely, before**2 * late
    assert chances[[0, 3]] == pytest.approx([0.25, early + timely + late], rel=1e-5)
