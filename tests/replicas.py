"""Checks a distributed step against one device's. Run as a program, it is one of two workers."""

import sys

import keras
import numpy as np
import tensorflow as tf
from prepared import (
    BASELINE,
    CONTRAST,
    NAVIGATOR,
    POINTER,
    RECURSIVE,
    RELATIONAL,
    T5,
    first_batch,
    untrained,
)

from worldstep.models.training.config import TrainConfig
from worldstep.models.training.steps import StepFunctions, summed_gradients
from worldstep.models.training.strategy import make_strategy

MODELS = {
    "recursive": (RECURSIVE, "gscan"),
    "baseline": (BASELINE, "gscan"),
    "t5": (T5, "tangrams"),
    "contrastive": (CONTRAST, "tangrams"),
    "navigator": (NAVIGATOR, "gscan"),
    "relational": (RELATIONAL, "reascan"),
    "pointer": (POINTER, "scene"),
}

# Replicas run the same code for every model. These add to it constraints on the weights, and a loss
# that reaches across the replicas.
DISTRIBUTED = ["navigator", "contrastive"]


def assert_all_close(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=2e-3, atol=2e-4)


def assert_replicas_step_as_one(strategy, name):
    assert strategy.num_replicas_in_sync == 2
    config, dataset = MODELS[name]
    alone = untrained(config, dataset)
    # Unequal token counts on the replicas, and plain SGD, which cannot hide a wrong scale.
    batch = first_batch(alone, dataset) | {"real": tf.constant([1.0] * 5 + [0.0] * 3)}
    gradients, sums = summed_gradients(alone, alone.across_replicas(batch))
    with strategy.scope():
        task = untrained(config, dataset)
        optimizer = keras.optimizers.SGD(1.0)
        optimizer.build(task.network.trainable_variables)
    task.network.set_weights(alone.network.get_weights())
    halves = strategy.experimental_distribute_values_from_function(
        lambda replica: {
            key: tf.split(values, 2)[replica.replica_id_in_sync_group]
            for key, values in batch.items()
        }
    )
    spec = tf.nest.map_structure(tf.type_spec_from_value, halves)
    StepFunctions(task, optimizer, strategy, spec, TrainConfig()).train(halves)
    expected = [
        (variable.constraint or tf.identity)(variable - gradient / sums["tokens"])
        for variable, gradient in zip(alone.network.trainable_variables, gradients, strict=True)
    ]
    before = [variable.numpy() for variable in alone.network.trainable_variables]
    moved, should_move = (
        [old - new.numpy() for old, new in zip(before, after, strict=True)]
        for after in (task.network.trainable_variables, expected)
    )
    assert max(abs(change).max() for change in should_move) > 0.01
    assert_all_close(moved, should_move)


if __name__ == "__main__":
    shared = make_strategy(TrainConfig(strategy="multi_worker"))
    for model in DISTRIBUTED:
        assert_replicas_step_as_one(shared, model)
        sys.stdout.write(f"{model}\n")
