"""The LSTM/CNN's fast path, against the published network in a plain loop."""

import functools
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from prepared import BASELINE, RECURSIVE, records, untrained

from worldstep.models.lstm_cnn.quick_grid import QuickGrid, dropped_out
from worldstep.models.lstm_cnn.sparse_convolution import SparseConvolution
from worldstep.models.policy import NO_ACTION, only_legal
from worldstep.models.search import Beam
from worldstep.models.task import Forced, log_likelihoods
from worldstep.models.training.config import TrainConfig
from worldstep.models.training.feeding import batches
from worldstep.models.training.steps import summed_gradients


def mixed_batch(task, dataset, size=20):
    config = TrainConfig(batch_size=size, buckets=False)
    return next(iter(batches(task, records(dataset)[0], "train", config, 0)))


def plain_loop(task, batch, policy=None):
    """Runs the world and looks at it afresh at every step, with every row until the last ends."""
    policy, state, logits = policy or task.policy, batch["states"][:, 0], []
    memory = policy.begin(batch["tokens"], state, training=True)
    previous = tf.fill(batch["length"].shape, NO_ACTION)
    for action in tf.unstack(batch["actions"], axis=1):
        found, changed = policy.step(memory, policy.view(memory, state), previous, training=True)
        logits.append(only_legal(found, task.world.legal(state)))
        memory, state, previous = memory | changed, task.world.apply(state, action), action
    counted = tf.sequence_mask(batch["length"], len(logits))
    return Forced(tf.stack(logits, axis=1), batch["actions"], counted)


@pytest.mark.parametrize(
    ("config", "dataset"),
    [
        (RECURSIVE, "gscan"),
        (replace(BASELINE, kernel=13, word_width=5), "gscan"),
        (RECURSIVE, "alchemy"),
    ],
)
def test_it_gives_the_plain_loops_logits_and_gradients(config, dataset):
    task = untrained(config, dataset)
    for layer in task.policy.convolutions:
        layer.bias.assign(np.linspace(-0.1, 0.2, config.channels))
    batch = mixed_batch(task, dataset)
    tokens = batch["tokens"].numpy()
    tokens[::3, 2] = task.tokenizer.unknown
    batch["tokens"] = tf.constant(tokens)
    assert dataset == "alchemy" or len(set(batch["length"].numpy())) > 5

    variables = [variable.value for variable in task.network.trainable_variables]
    with tf.GradientTape(persistent=True) as tape:
        plain, quick = plain_loop(task, batch), task.force(batch, True, compiled=False)
        losses = [tf.reduce_sum(log_likelihoods(forced)) for forced in (plain, quick)]
    np.testing.assert_allclose(quick.logits[plain.counted], plain.logits[plain.counted], atol=1e-4)
    for expected, found in zip(*(tape.gradient(loss, variables) for loss in losses), strict=True):
        expected, found = (tf.convert_to_tensor(x).numpy() for x in (expected, found))
        assert abs(expected).max() > 0
        np.testing.assert_allclose(found, expected, atol=2e-3 * abs(expected).max())


@pytest.mark.parametrize(
    ("config", "dataset"), [(RECURSIVE, "gscan"), (BASELINE, "gscan"), (RECURSIVE, "alchemy")]
)
def test_it_gives_the_plain_loops_logits_in_decoding_as_objects_move(config, dataset):
    task = untrained(config, dataset)
    for layer in task.policy.convolutions:
        layer.bias.assign(np.linspace(-0.1, 0.2, config.channels))
    batch = mixed_batch(task, dataset)
    first = batch["states"][:, 0]
    last = functools.reduce(task.world.apply, tf.unstack(batch["actions"], axis=1), first)
    assert np.any(last[..., :3] != first[..., :3])

    decoding = task.quick.for_decoding(first.shape[1])
    plain, quick = plain_loop(task, batch), plain_loop(task, batch, decoding)
    np.testing.assert_allclose(quick.logits, plain.logits, atol=1e-4)


@pytest.mark.parametrize("config", [RECURSIVE, BASELINE])
def test_it_decodes_as_the_plain_loop_does_and_stops_at_the_cap(config):
    task = untrained(config, "gscan")
    head = task.policy.head.kernel
    head.assign(head.numpy() * (np.arange(head.shape[1]) != 2))  # so END seldom wins
    state = mixed_batch(task, "gscan", size=4)["states"][:, 0]
    said = tf.constant(["push a circle", "walk to a mauve square", "push a circle", "pull"])
    quick = task.follow(state, said[:, None], tf.ones([4, 1], tf.bool), tf.constant(True))
    plain = task.rollout.finish(task.rollout.begin(task.tokens(said), state)).actions.numpy()
    names = [[task.world.action_names[action] for action in row if action] for row in plain]
    assert [text.decode() for text in quick.actions.numpy()[:, 0]] == list(map(",".join, names))
    assert max(map(len, names)) == 120


def test_its_beam_finds_the_plain_loops_turn():
    task = untrained(replace(RECURSIVE, beam=3), "gscan")
    task.rollout = replace(task.rollout, cap=9)
    state = mixed_batch(task, "gscan", size=2)["states"][:, 0]
    said = tf.constant(["push a circle", "walk to a square"])
    quick = task.follow(state, said[:, None], tf.ones([2, 1], tf.bool), tf.constant(False))
    loop = replace(task.rollout, search=Beam(3))
    best = loop.finish(loop.begin(task.tokens(said), state)).log_probability[::3]
    np.testing.assert_allclose(np.log(quick.confidence[:, 0]), best, rtol=1e-4)


@pytest.mark.parametrize(("rows", "columns", "size"), [(6, 6, 7), (1, 7, 4), (3, 3, 13), (1, 1, 1)])
def test_the_sparse_convolution_is_the_dense_one(rows, columns, size):
    rng = np.random.default_rng(0)
    image = rng.choice(np.int32([0, 1, -1]), (5, rows, columns, 4), p=[0.8, 0.1, 0.1])
    kernels = [tf.constant(rng.normal(size=(n, n, 4, 2)), tf.float32) for n in (1, 2, 5, size)]
    dense = tf.concat([tf.nn.conv2d(image.astype("f4"), k, 1, "SAME") for k in kernels], 3)
    cells = image.reshape(-1, 4)
    places = np.flatnonzero(cells.any(axis=1))
    found = SparseConvolution(kernels, rows, columns)(places, cells[places], len(cells))
    np.testing.assert_allclose(found, tf.reshape(dense, [-1, 8]), atol=1e-5)


def test_pooled_dropout_keeps_its_rate_and_its_mean():
    plain = untrained(replace(RECURSIVE, grid_dropout=0.2), "gscan").policy
    dropped, again = (dropped_out(plain.grid_dropout, 4000, 50).numpy() < 0 for _ in range(2))
    assert np.mean(dropped) == pytest.approx(0.2, abs=0.01)
    assert np.mean(dropped == again) == pytest.approx(0.2**2 + 0.8**2, abs=0.01)

    states = np.tile(plain.world.parse(plain.world.example_state), (1000, 1, 1))
    whole, noisy = plain.look(states[:1], False)[0], QuickGrid(plain, 36).look(states, True).numpy()
    assert noisy.std(axis=0).max() > 0.01
    np.testing.assert_allclose(noisy.mean(axis=0), whole, atol=0.05 * np.abs(whole).max())


def test_lanes_add_up_to_the_whole_batch():
    task = untrained(RECURSIVE, "alchemy")
    batch = mixed_batch(task, "alchemy", size=7)
    whole, parts = (summed_gradients(task, batch, False, lanes) for lanes in (1, 3))
    tf.nest.map_structure(lambda *pair: np.testing.assert_allclose(*pair, atol=1e-4), whole, parts)
