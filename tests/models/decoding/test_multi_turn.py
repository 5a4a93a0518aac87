import itertools

import numpy as np
import pytest
import tensorflow as tf
from toy import LAMPS, Lamps

from worldstep.models.decoding.multi_turn import decode_episode
from worldstep.models.decoding.rollout import Rollout
from worldstep.models.decoding.samplers import BeamSampler, GreedySampler
from worldstep.models.policy import Policy

WORLD = Lamps()
ACTIONS = LAMPS + 1
# [instruction, previous turn's action + 1, lit lamps, each action and then the reject logit]
CHANCES = np.random.default_rng(0).dirichlet([0.6] * (ACTIONS + 1), (3, ACTIONS + 1, LAMPS + 1))


class Table(Policy):
    recursive, history_length = True, 1

    def encode_instruction(self, tokens, training):
        return {"said": tokens}

    def encode_state(self, state, training):
        return tf.reduce_sum(state, axis=[1, 2])

    def step(self, cache, observation, previous, training):
        where = tf.stack([cache["said"], cache["past_actions"][:, 0] + 1, observation], axis=1)
        return tf.gather_nd(np.log(CHANCES).astype(np.float32), where), {}


def chances(said, actions):
    lit, last, each = [0] * LAMPS, -1, []
    for text, action in zip(said, actions, strict=True):
        each.append(CHANCES[int(text), last + 1, sum(lit), action])
        last = action
        if action:
            lit[action - 1] ^= 1
    return each


def played(search, episodes):
    state = tf.zeros([len(episodes), LAMPS, 1], tf.int32)
    loop = Rollout(Table(), WORLD, search, cap=1)
    result = decode_episode(
        loop, lambda said: tf.strings.to_number(said, tf.int32), state, tf.constant(episodes)
    )
    actions, scores = (x.numpy().reshape(-1, len(episodes)).T for x in result[1:3])
    return actions, np.exp(scores)


EPISODES = [list(said) for said in itertools.product("012", repeat=3)]


def test_a_wide_beam_finds_the_likeliest_episode_where_greedy_does_not():
    every = list(itertools.product(range(ACTIONS), repeat=3))
    best = [max(every, key=lambda a, s=said: np.prod(chances(s, a))) for said in EPISODES]
    actions, confidence = played(BeamSampler(ACTIONS**2), EPISODES)
    np.testing.assert_array_equal(actions, best)
    np.testing.assert_allclose(confidence, list(map(chances, EPISODES, best)), rtol=1e-4)
    assert np.any(played(GreedySampler(), EPISODES)[0] != actions)


@pytest.mark.parametrize("search", [GreedySampler(), BeamSampler(3)])
def test_padding_is_not_a_turn(search):
    actions, confidence = played(search, [["0", "", "2", "1", ""], ["", "", "", "", ""], ["1"] * 5])
    alone, sure = played(search, [["0", "2", "1"]])
    np.testing.assert_array_equal(actions[0], np.insert(alone[0], [1, 3], 0))
    np.testing.assert_allclose(confidence[0], np.insert(sure[0], [1, 3], 1), rtol=1e-5)
    assert not actions[1].any()


class Picky(Table):
    """Flips the lamp that is named, and refuses to put one out."""

    def encode_state(self, state, training):
        return state[:, :, 0]

    def step(self, cache, observation, previous, training):
        lit = tf.gather(observation, cache["said"] - 1, batch_dims=1)
        return 20 * tf.one_hot(tf.where(lit > 0, ACTIONS, cache["said"]), ACTIONS + 1), {}


@pytest.mark.parametrize("search", [GreedySampler(), BeamSampler(3)])
def test_a_refused_step_takes_back_its_whole_instruction(search):
    def decoded(refusing):
        return decode_episode(
            Rollout(Picky(), WORLD, search, cap=1, refusing=tf.constant(refusing)),
            lambda said: tf.strings.to_number(said, tf.int32),
            tf.zeros([1, LAMPS, 1], tf.int32),
            tf.constant([["1", "2", "1", "3", "2"]]),
            tf.constant([[False, False, True, True, False]]),
        )

    found = decoded(True)
    assert found.refusal.numpy().tolist() == [0, 0, 1, 1, 0]
    lit = [[1, 0, 0], [1, 1, 0], [1, 0, 0], [1, 0, 0], [1, 1, 0]]
    assert found.state[:, :, 0].numpy().tolist() == lit
    assert not decoded(False).refusal.numpy().any()
