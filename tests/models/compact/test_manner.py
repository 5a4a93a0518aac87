from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from prepared import NAVIGATOR, first_batch, untrained

from worldstep import get_world
from worldstep.models.compact.manner import action_kinds, places_along, plain_steps
from worldstep.models.task import log_likelihoods
from worldstep.models.training.steps import summed_gradients

GSCAN = get_world("gscan")
NAMES = {"l": "turn left", "r": "turn right", "w": "walk", "p": "push", "s": "stay", ".": "end"}
START = GSCAN.parse("grid:6 agent:2,2,east 2,3:red,circle,3")


def recorded(path):
    """The states and actions of a path, which is spelled with one letter for each action."""
    names = [NAMES[letter] for letter in path.lower()]
    states = np.stack(GSCAN.play(START, names[:-1]) + [0 * START] * 2)  # with two of padding
    actions = [GSCAN.action_names.index(name) for name in names] + [0] * 2
    return tf.constant(states[None]), tf.constant([actions]), tf.constant([len(path)])


# The plain path is in capitals.
@pytest.mark.parametrize(
    "path",
    ["WPP.", "llllRWllllW.", "LllllW.", "LLllllW.", "RlrrlWLlrrlW.", "LLlrrlW.", "WsPsPs.", "."],
)
def test_erasing_loops_leaves_the_plain_path(path):
    expected = [not letter.islower() for letter in path] + [False] * 2
    assert plain_steps(*recorded(path))[0].numpy().tolist() == expected


def test_a_place_has_the_kinds_of_the_moves_around_it():
    kinds = action_kinds(GSCAN)
    assert kinds.tolist() == [0, 1, 2, 3, 1, 1, 1]  # end, walk, left, right, push, pull, stay
    states, actions, lengths = recorded("RlrWs.")
    place = places_along(plain_steps(states, actions, lengths), tf.gather(kinds, actions))
    assert [values[0, :6].numpy().tolist() for values in place] == [
        [0, 3, 3, 3, 1, 1],
        [3, 1, 1, 1, 0, 0],
        [0, 0, 1, 2, 0, 1],
    ]


def test_a_word_inserts_its_pattern_before_every_kind_of_advance():
    task = untrained(replace(NAVIGATOR, wrap=True), "gscan")
    policy = task.policy
    table = np.zeros((policy.manner.insertions.shape[0], 8, 2, 4, 6), np.float32)
    for position, move in enumerate((1, 2)):  # left and then right, when an advance is pending
        table[task.tokenizer.ids["hesitantly"], position, 1, 1, move] = 20
    policy.manner.insertions.assign(table.reshape(len(table), -1))
    tokens = task.tokens(tf.constant(["a circle hesitantly"]))

    for move, letter in ((1, "W"), (4, "P")):
        policy.bearing_head.bias.assign(100 * tf.one_hot(move, 8))  # The plain path repeats it.
        played = task.rollout.advance(task.rollout.begin(tokens, tf.constant(START[None])), 0, 6)
        assert played.actions[0, :6].numpy().tolist() == [2, 3, move] * 2

        if letter == "W":  # Training must find the same path likely.
            states, actions, lengths = recorded("lrWlrW.")
            batch = {"tokens": tokens, "states": states, "actions": actions, "length": lengths}
            assert log_likelihoods(task.forward(batch, False))[0, :6].numpy().sum() > -0.01


@pytest.mark.slow
def test_training_compiles_under_xla():
    task = untrained(replace(NAVIGATOR, wrap=True), "gscan")
    batch = first_batch(task, "gscan", size=2)

    def gradients(batch):
        return summed_gradients(task, batch)[0]

    compiled = tf.function(gradients, jit_compile=True, autograph=False)(batch)
    for found, expected in zip(compiled, gradients(batch), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-2, atol=1e-3)
