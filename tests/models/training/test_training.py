from collections import Counter
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from prepared import NAVIGATOR, RECURSIVE, T5, first_batch, fitted, records, untrained
from replicas import DISTRIBUTED, MODELS, assert_all_close, assert_replicas_step_as_one

from worldstep import InputError, get_world
from worldstep.data.records.batches import Share
from worldstep.models.registry import build_task
from worldstep.models.training.config import TrainConfig
from worldstep.models.training.history import History
from worldstep.models.training.input_pipeline import batches
from worldstep.models.training.loop import TrainingDiverged
from worldstep.models.training.optimizer import (
    Optimizer,
    WarmupStableDecay,
    make_optimizer,
    orthogonalised,
)
from worldstep.models.training.steps import summed_gradients
from worldstep.models.training.strategy import make_strategy


def for_models(names):
    """Only the navigator traces quickly enough for `make test`."""
    each = [pytest.param(name, marks=[pytest.mark.slow] * (name != "navigator")) for name in names]
    return pytest.mark.parametrize("name", each)


@for_models(name for name in MODELS if name != "t5")  # The contrastive step holds all of T5's.
def test_the_step_compiles_under_xla_to_the_same_gradients(name):
    config, dataset = MODELS[name]
    task = untrained(config, dataset)
    batch = task.across_replicas(first_batch(task, dataset, size=4))
    assert tf.string not in {values.dtype for values in batch.values()}
    step = tf.function(lambda b: summed_gradients(task, b), jit_compile=True, autograph=False)
    assert_all_close(step(batch)[0], summed_gradients(task, batch)[0])


@for_models([*DISTRIBUTED, "recursive", "pointer"])
def test_two_replicas_take_the_step_of_one(name):
    assert_replicas_step_as_one(make_strategy(TrainConfig(strategy="mirrored")), name)


def test_workers_read_different_episodes_and_miss_none():
    task, root = untrained(T5, "tangrams"), records("tangrams")[0]

    def read(share):
        found = batches(task, root, "dev", TrainConfig(batch_size=4), 0, share)
        rows = [row for batch in found for row in batch["inputs"][batch["real"] > 0].numpy()]
        return Counter(tuple(row[row > 0]) for row in rows)

    first, second = read(Share(0, 2)), read(Share(1, 2))
    assert first.total() == second.total() == 60
    assert first + second == read(Share(0, 1))


def test_an_action_that_train_lacks_is_wrong_without_swamping_the_loss():
    manifest = replace(records("gscan")[1], actions=Counter(walk=1))
    task = build_task(RECURSIVE, get_world("gscan"), manifest)
    batch = first_batch(task, "gscan")
    sums, actions = task.totals(batch, False), batch["actions"].numpy()
    assert (actions > 1).any()
    assert sums["tokens"] == (actions == 1).sum() + len(actions)  # the walks and the ends
    assert sums["loss"] / sums["tokens"] < 5
    assert sums["correct"] <= (actions <= 1).all(axis=1).sum()


def test_dev_batches_count_each_example_once_in_a_few_shapes():
    task = untrained(RECURSIVE, "gscan")
    dev = list(batches(task, records("gscan")[0], "dev", TrainConfig(batch_size=5), 0))
    assert sum(float(tf.reduce_sum(batch["real"])) for batch in dev) == 24
    assert {batch["actions"].shape[0] for batch in dev} == {5}
    assert {batch["actions"].shape[1] for batch in dev} <= set(task.bucket_lengths())
    assert len(task.bucket_lengths()) < 16


def test_the_rate_rises_holds_and_falls():
    rate = WarmupStableDecay(TrainConfig(steps=100, learning_rate=2.0, warmup=0.1, cooldown=0.5))
    assert [float(rate(step)) for step in (0, 9, 50, 75, 99)] == pytest.approx([0.2, 2, 2, 1, 0.04])


def test_the_rate_can_decay_as_the_gscan_baselines_does():
    rate = WarmupStableDecay(TrainConfig(steps=10**5, warmup=0, cooldown=0, decay=0.9))
    assert [float(rate(n)) for n in (0, 10**4, 40_000)] == pytest.approx(
        [1e-3, 9.4868e-4, 8.1e-4], 1e-4
    )


@pytest.mark.parametrize(
    ("losses", "stalled"),
    [
        ([], False),
        ([3, 2, 2], False),
        ([3, 2, 2, 2.5], True),
        ([1, 4, 3], True),
        ([2, 3, 1], False),
    ],
)
def test_patience_counts_validations_since_the_lowest_loss(losses, stalled):
    history = History(dev=[{"step": step, "loss": loss} for step, loss in enumerate(losses, 1)])
    assert (history.has_stalled(2), history.has_stalled(None)) == (stalled, False)


def test_the_fused_adam_step_is_kerass_own():
    ours, theirs = untrained(NAVIGATOR, "gscan"), untrained(NAVIGATOR, "gscan")
    ours.learning_rate_scale = lambda _: 1.0
    fused = Optimizer(ours, TrainConfig(warmup=0, cooldown=0))
    stock = keras.optimizers.Adam(1e-3, beta_2=0.98, epsilon=1e-8)
    for scale in (1.0, -0.3, 4.0):
        for task, optimizer in ((ours, fused), (theirs, stock)):
            variables = task.network.trainable_variables
            optimizer.apply([scale * tf.ones(v.shape) for v in variables], variables)
    for mine, expected in zip(
        ours.network.get_weights(), theirs.network.get_weights(), strict=True
    ):
        np.testing.assert_allclose(mine, expected, atol=1e-6)


def test_adafactor_survives_a_row_and_a_column_without_gradient():
    task = untrained(NAVIGATOR, "gscan")
    variables = task.network.trainable_variables
    gradients = [np.ones(variable.shape, "f4") for variable in variables]
    for gradient in (gradient for gradient in gradients if gradient.ndim == 2):
        gradient[0] = gradient[:, 0] = 0
    optimizer = make_optimizer(task, TrainConfig(optimizer="adafactor"))
    optimizer.apply(list(map(tf.constant, gradients)), variables)
    assert all(np.isfinite(weight).all() for weight in task.network.get_weights())


def test_each_variable_moves_at_its_own_rate():
    task = untrained(T5, "tangrams")
    variables = task.network.trainable_variables
    before = [variable.numpy() for variable in variables]
    optimizer = Optimizer(task, TrainConfig(learning_rate=0.01, warmup=0))
    optimizer.apply([tf.ones(variable.shape) for variable in variables], variables)
    # Adam's first step is the learning rate, whatever the gradient.
    moved = {
        round(float(np.mean(old - v.numpy())), 4) for old, v in zip(before, variables, strict=True)
    }
    assert moved == {0.002, 0.01, 0.05, 0.3}


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_muon_keeps_singular_vectors_and_levels_singular_values(shape):
    rng = np.random.default_rng(0)
    left, _, right = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
    matrix = left @ np.diag([9, 5, 2, 1, 0.3, 0.1]) @ right
    core = left.T @ orthogonalised(tf.constant(matrix, tf.float32)).numpy() @ right.T
    np.testing.assert_allclose(np.diag(core), 1, atol=0.35)
    np.testing.assert_allclose(core - np.diag(np.diag(core)), 0, atol=1e-3)


@pytest.mark.slow
def test_fit_learns_logs_and_keeps_the_best_weights(tmp_path):
    config = TrainConfig(
        60, 16, "muon", learning_rate=0.02, validate_every=10, cooldown=0, strategy="mirrored"
    )
    root = records("tangrams")[0]
    with make_strategy(config).scope():
        task = untrained(T5, "tangrams")
    history = fitted(task, "tangrams", config, tmp_path)
    assert history.train[-1]["loss"] < history.train[0]["loss"] / 3

    best = max(history.dev, key=lambda point: (point["exact"], -point["loss"]))
    sums = [task.totals(batch, False) for batch in batches(task, root, "dev", config, 0)]
    loss = sum(part["loss"] for part in sums) / sum(part["tokens"] for part in sums)
    assert (history.best_step, float(loss)) == (best["step"], pytest.approx(best["loss"], rel=1e-4))

    (log,) = (tmp_path / "logs").iterdir()
    events = tf.compat.v1.train.summary_iterator(str(log))
    logged = [e.step for e in events for value in e.summary.value if value.tag == "exact/dev"]
    assert logged == [10, 20, 30, 40, 50, 60]


@pytest.mark.parametrize(("keep", "step"), [("best", 1), ("last", 2)])
@pytest.mark.slow
def test_fit_keeps_the_best_weights_or_the_last(keep, step, tmp_path, monkeypatch):
    task, seen = untrained(NAVIGATOR, "gscan"), []

    def ever_worse(sums, step):
        seen.append(task.policy.attribute_weights.numpy())
        return {"step": step, "loss": step, "exact": 0}

    monkeypatch.setattr("worldstep.models.training.loop.point_of", ever_worse)
    config = TrainConfig(2, 8, learning_rate=0.1, validate_every=1, keep=keep)
    assert fitted(task, "gscan", config, tmp_path).best_step == step
    assert not np.array_equal(seen[0], seen[-1])
    np.testing.assert_array_equal(task.policy.attribute_weights, seen[0 if step == 1 else -1])


def test_a_penalty_pulls_on_weights_that_the_batch_does_not_use():
    task = untrained(replace(NAVIGATOR, sparsity=0.5), "gscan")
    gradients, sums = summed_gradients(task, first_batch(task, "gscan"))
    by_name = {v.name: g for v, g in zip(task.network.trainable_variables, gradients, strict=True)}
    unused = by_name["word_embedding"][task.tokenizer.unknown] / sums["tokens"]
    np.testing.assert_allclose(unused, 0.5, rtol=1e-5)


@pytest.mark.slow
def test_a_diverging_loss_names_the_step_and_the_remedy(tmp_path):
    config = TrainConfig(steps=20, batch_size=8, learning_rate=1e9)
    with pytest.raises(TrainingDiverged, match=r"at step [23]: .*train.learning_rate below 1e\+09"):
        fitted(untrained(T5, "tangrams"), "tangrams", config, tmp_path)


def test_a_tpu_is_connected_to_by_name(monkeypatch):
    calls = []
    fallback = tf.distribute.get_strategy()
    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", lambda tpu: [tpu])
    monkeypatch.setattr(tf.config, "experimental_connect_to_cluster", calls.append)
    monkeypatch.setattr(tf.tpu.experimental, "initialize_tpu_system", calls.append)
    monkeypatch.setattr(tf.distribute, "TPUStrategy", lambda r: calls.append(r) or fallback)
    make_strategy(TrainConfig(strategy="tpu", tpu="mine"))
    assert calls == [["mine"]] * 3
    with pytest.raises(InputError, match="must be set together"):
        TrainConfig(strategy="tpu")


def test_a_batch_must_divide_among_the_replicas():
    with pytest.raises(InputError, match="multiple of the 2 replicas"):
        make_strategy(TrainConfig(strategy="mirrored", batch_size=7))


@pytest.mark.parametrize("described", [None, "{", '{"cluster": {"worker": ["a:1"]}, "task": {}}'])
def test_several_workers_need_tf_config(described, monkeypatch):
    monkeypatch.delenv("TF_CONFIG", raising=False)
    if described:
        monkeypatch.setenv("TF_CONFIG", described)
    with pytest.raises(InputError, match="needs TF_CONFIG"):
        make_strategy(TrainConfig(strategy="multi_worker"))
