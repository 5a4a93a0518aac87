import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from prepared import BASELINE, NAVIGATOR, POINTER, RECURSIVE, first_batch, records, untrained

from worldstep import get_world
from worldstep.data.records.batches import read_records
from worldstep.data.records.manifest import Manifest
from worldstep.models.compact.steering import SteeringPolicy
from worldstep.models.decoding.rollout import Rollout, take_rows
from worldstep.models.decoding.samplers import BeamSampler, Choice, GreedySampler
from worldstep.models.lstm_cnn.config import LstmCnnConfig
from worldstep.models.policy import Policy
from worldstep.models.registry import build_task
from worldstep.models.task import log_likelihoods

GSCAN = get_world("gscan")
END, WALK = range(2)
BLIND_NAVIGATOR = replace(NAVIGATOR, recursive=False)


class ForcedSampler:
    """Takes the given actions, int32[batch, steps], so that a rollout measures their likelihood."""

    width = 1

    def __init__(self, actions):
        self.actions = actions

    def choose(self, scores, step):
        return Choice(tf.gather(self.actions, step, axis=1))


@pytest.mark.parametrize(
    ("kernel", "words", "unseen", "pytorch"), [(7, 18, (), 440_275), (13, 14, ("stay",), 535_975)]
)
def test_published_parameter_counts(kernel, words, unseen, pytorch):
    manifest = Manifest(
        {split: Counter(acted=1) for split in ("train", "dev")},
        Counter(f"word{number}" for number in range(words)),
        Counter(name for name in GSCAN.action_names[1:] if name not in unseen),
    )
    task = build_task(LstmCnnConfig(kernel=kernel), GSCAN, manifest)
    assert task.network.count_params() == pytorch - 3 * 400  # one bias in each LSTM, not two


def test_the_policy_sees_the_published_sixteen_bits_and_not_the_effort():
    policy = untrained(RECURSIVE, "gscan").policy
    state = GSCAN.parse("grid:2 agent:1,0,west 1,0:green,circle,3+")
    expected = np.zeros((4, 16))
    expected[2] = [0, 0, 1, 0] + [0, 0, 1] + [0, 1, 0, 0] + [1] + [0, 0, 1, 0]  # noqa: RUF005
    np.testing.assert_array_equal(policy.grid_encoder.one_hot(tf.constant(state)), expected)


@pytest.mark.parametrize(("objects_first", "least", "most"), [(False, 0, 0.1), (True, 0.7, 1)])
def test_the_untrained_attention_can_start_on_the_objects(objects_first, least, most):
    task = untrained(LstmCnnConfig(objects_first=objects_first), "gscan")
    state = GSCAN.parse("grid:12 agent:0,0,east 3,4:red,circle,1 9,9:blue,square,4")
    keys = task.policy.encode_state(tf.constant(state[None]), training=False)[0]
    weights = np.exp(np.tanh(keys) @ task.policy.grid_attention.energy.kernel.numpy())[:, 0]
    assert least < weights[[3 * 12 + 4, 9 * 12 + 9]].sum() / weights.sum() < most


@pytest.mark.parametrize(
    ("config", "dataset"),
    [(config, "gscan") for config in (RECURSIVE, BASELINE, NAVIGATOR, BLIND_NAVIGATOR)]
    + [(RECURSIVE, "alchemy")],
)
def test_training_on_recorded_states_gives_the_loops_likelihoods(config, dataset):
    task = untrained(config, dataset)
    batch = first_batch(task, dataset)
    steps = batch["actions"].shape[1]
    loop = Rollout(task.policy, task.world, ForcedSampler(batch["actions"]), steps)
    played = loop.advance(loop.begin(batch["tokens"], batch["states"][:, 0]), 0, steps)
    parallel = log_likelihoods(task.forward(batch, False)).numpy().sum(axis=1)
    if isinstance(task.policy, SteeringPolicy):  # Only decoding allows for "no such object".
        first = batch["states"][:, 0]
        cache = task.policy.begin(batch["tokens"], first, False)
        parallel += np.log(cache["fits"])
    np.testing.assert_allclose(parallel, played.log_probability, rtol=1e-4)


@pytest.mark.parametrize(
    ("config", "notices"),
    [(RECURSIVE, True), (BASELINE, False), (NAVIGATOR, True), (BLIND_NAVIGATOR, False)],
)
def test_only_recursive_decoding_looks_at_later_states(config, notices):
    task = untrained(config, "gscan")
    batch = first_batch(task, "gscan")
    frozen = batch | {"states": tf.broadcast_to(batch["states"][:, :1], batch["states"].shape)}
    moving, still = (task.forward(b, False).logits.numpy() for b in (batch, frozen))
    np.testing.assert_allclose(moving[:, 0], still[:, 0], atol=1e-5)
    assert np.allclose(moving[:, 1:], still[:, 1:], atol=1e-5) != notices


class Table(Policy):
    """Its probabilities depend on the agent's column alone."""

    recursive = True

    def __init__(self, by_column):
        super().__init__()
        self.logits = np.log(np.pad(by_column, [(0, 0), (0, 4)]) + 1e-20).astype(np.float32)

    def encode_instruction(self, tokens, training):
        return {"steps": tf.zeros_like(tokens[:, 0])}

    def encode_state(self, state, training):
        return tf.argmax(state[:, :, -2], axis=1) % len(self.logits)

    def step(self, cache, observation, previous, training):
        return tf.gather(self.logits, observation), {"steps": cache["steps"] + 1}


def starts(side, *columns):
    states = np.stack([GSCAN.parse(f"grid:{side} agent:0,{column},east") for column in columns])
    return tf.ones([len(columns), 1], tf.int32), tf.constant(states)


def best_turns(loop, tokens, state):
    finished = loop.finish(loop.begin(tokens, state))
    return take_rows(finished, tf.range(len(state)) * loop.sampler.width)


WALK_TO_THE_WALL = [[0.1, 0.9, 0]] * 11 + [[0.8, 0.2, 0]]


def test_greedy_rows_end_at_different_steps():
    result = best_turns(
        Rollout(Table(WALK_TO_THE_WALL), GSCAN, GreedySampler(), cap=20), *starts(12, 11, 0, 6)
    )
    assert result.actions.numpy().tolist() == [[WALK] * n + [END] * (20 - n) for n in (0, 11, 5)]
    assert {GSCAN.format(state) for state in result.state.numpy()} == {"grid:12 agent:0,11,east"}
    expected = [0.9**walks * 0.8 for walks in (0, 11, 5)]
    np.testing.assert_allclose(np.exp(result.log_probability), expected, rtol=1e-5)


def test_decoding_stops_at_the_cap():
    result = best_turns(
        Rollout(Table(WALK_TO_THE_WALL), GSCAN, GreedySampler(), cap=3), *starts(12, 0)
    )
    assert result.actions.numpy().tolist() == [[WALK] * 3]
    assert not result.done[0]


def test_a_rollout_resumes_and_compiles():
    loop = Rollout(Table(WALK_TO_THE_WALL), GSCAN, GreedySampler(), cap=20)
    start = loop.begin(*starts(12, 0, 9))
    advance = tf.function(loop.advance, jit_compile=True, autograph=False)
    paused = advance(start, 0, 4)
    assert paused.done.numpy().tolist() == [False, True]
    tf.nest.map_structure(np.testing.assert_allclose, advance(paused, 4, 20), advance(start, 0, 20))


def test_the_transition_can_be_replaced():
    def stride(state, action):
        return GSCAN.apply(GSCAN.apply(state, action), action)

    result = best_turns(
        Rollout(Table(WALK_TO_THE_WALL), GSCAN, GreedySampler(), 20, stride), *starts(12, 1)
    )
    assert np.count_nonzero(result.actions) == 5


def test_a_beam_finds_the_likeliest_turn_where_greedy_does_not():
    table = np.array([[0.4, 0.6, 0], [0.45, 0.55, 0], [1.0, 0, 0]])

    def probability(start, walks):
        return np.prod(table[start : start + walks, WALK]) * table[start + walks, END]

    likeliest = [max(range(3 - start), key=lambda n: probability(start, n)) for start in (0, 1)]
    assert likeliest == [0, 1]
    for search, walks in ((GreedySampler(), [2, 1]), (BeamSampler(3), likeliest)):
        result = best_turns(Rollout(Table(table), GSCAN, search, cap=6), *starts(3, 0, 1))
        assert np.count_nonzero(result.actions, axis=1).tolist() == walks
        expected = list(itertools.starmap(probability, enumerate(walks)))
        np.testing.assert_allclose(np.exp(result.log_probability), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("config", "dataset"), [(RECURSIVE, "gscan"), (NAVIGATOR, "gscan"), (POINTER, "tangrams")]
)
@pytest.mark.slow
def test_the_real_policies_decode_under_xla(config, dataset):
    task = untrained(config, dataset)
    batch = first_batch(task, dataset, size=2)

    def decode(tokens, state):
        return task.rollout.advance(task.rollout.begin(tokens, state), 0, 5)

    inputs = batch["tokens"], batch["states"][:, 0]
    compiled, plain = (
        tf.function(decode, jit_compile=True, autograph=False)(*inputs),
        decode(*inputs),
    )
    np.testing.assert_array_equal(compiled.actions, plain.actions)
    np.testing.assert_allclose(compiled.log_probability, plain.log_probability, rtol=1e-4)


def test_phrases_are_one_token_and_unknown_words_get_their_own():
    task = untrained(RECURSIVE, "gscan")
    (ids,) = task.tokens(tf.constant(["Push a  MAUVE circle, while spinning!"])).numpy().tolist()
    words = [[*task.tokenizer.words, "?"][index] for index in ids]
    assert words == ["<start>", "push", "a", "?", "circle", "while_spinning", "<stop>"]
    assert records("gscan")[1].longest["instruction"] == 7


def test_the_intermediate_control_trains_on_every_suffix_and_validates_on_none():
    task = untrained(replace(BASELINE, intermediate=True), "gscan")
    parsed = next(iter(read_records(records("gscan")[0], "dev", seed=0, endless=False)))
    whole, expanded = task.examples(parsed), task.training_examples(parsed)
    turns = [text.decode().split(",") for text in whole["actions"].numpy()]
    suffixes = [turn[done:] for turn in turns for done in range(len(turn) + 1)]
    assert [text.decode() for text in expanded["actions"].numpy()] == list(map(",".join, suffixes))
    assert expanded["length"].numpy().tolist() == [len(suffix) + 1 for suffix in suffixes]

    first, rest = (task.collate(each, len(turns[0]) + 1)["states"] for each in (whole, expanded))
    np.testing.assert_array_equal(rest[: len(turns[0]) + 1, 0], first[0])
