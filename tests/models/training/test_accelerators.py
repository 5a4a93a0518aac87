"""What a GPU or a TPU needs of the training step, checked on a CPU."""

from dataclasses import replace
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
from prepared import NAVIGATOR, RECURSIVE, T5, first_batch, fitted, records, untrained
from replicas import MODELS, assert_all_close
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

from worldstep.models.training.config import TrainConfig
from worldstep.models.training.input_pipeline import InputPipeline
from worldstep.models.training.optimizer import make_optimizer
from worldstep.models.training.steps import StepFunctions, summed_gradients
from worldstep.models.training.strategy import make_strategy

ON_A_GPU = MODELS | {"recursive T5": (replace(T5, recursive=True), "scene")}
del ON_A_GPU["t5"]  # The contrastive step holds all of its ops.


def cpu_only_ops(task, batch):
    step = tf.function(lambda batch: summed_gradients(task, batch), autograph=False)
    graph = step.get_concrete_function(batch).graph.as_graph_def()
    nodes = [*graph.node, *(node for inner in graph.library.function for node in inner.node_def)]
    devices = {
        op: {kernel.device_type for kernel in get_registered_kernels_for_op(op).kernel}
        for op in {node.op for node in nodes}
    }
    return {op for op, found in devices.items() if found and not found & {"GPU", "DEFAULT"}}


@pytest.mark.slow
@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this build has no GPU kernels")
@pytest.mark.parametrize("name", ON_A_GPU)
def test_every_op_of_a_step_has_a_gpu_kernel(name, monkeypatch):
    task = untrained(*ON_A_GPU[name])
    batch = task.across_replicas(first_batch(task, ON_A_GPU[name][1]))
    if ON_A_GPU[name][0] is RECURSIVE:
        assert "UniqueV2" in cpu_only_ops(task, batch)
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind: [kind])
    assert not cpu_only_ops(task, batch)


def test_each_replica_drops_other_units():
    strategy = make_strategy(config := TrainConfig(strategy="mirrored"))
    with strategy.scope():
        network = keras.Sequential([keras.Input([64]), keras.layers.Dropout(0.5)])
    StepFunctions(SimpleNamespace(network=network), None, strategy, tf.TensorSpec([]), config)
    drop = tf.function(lambda: network(tf.ones([1, 64]), training=True))
    first, second = strategy.experimental_local_results(tf.function(lambda: strategy.run(drop))())
    assert not np.array_equal(first, second)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["default", "mirrored"])
def test_several_steps_in_one_call_are_the_same_steps(kind):
    config = TrainConfig(batch_size=8, steps_per_call=3, strategy=kind, warmup=0)
    strategy, found = make_strategy(config), []
    for calls in ([(0, 3)], [(0, 1), (1, 2), (2, 3)]):
        with strategy.scope():
            task = untrained(NAVIGATOR, "gscan")
            optimizer = make_optimizer(task, config)
        inputs = InputPipeline(task, strategy, records("gscan")[0], config, seed=0)
        steps = StepFunctions(task, optimizer, strategy, inputs.dev.element_spec, config)
        stack = next(inputs.train(0)).batches
        sums = [steps.train_several(stack, *map(tf.constant, bounds)) for bounds in calls]
        assert (sum(part["examples"] for part in sums), optimizer.iterations.numpy()) == (24, 3)
        found.append(task.network.get_weights())
    assert_all_close(*found)


@pytest.mark.slow
def test_calls_stop_for_validation_and_resume_within_a_stack(tmp_path):
    config = TrainConfig(steps=10, batch_size=8, steps_per_call=4, validate_every=3)
    task = untrained(NAVIGATOR, "gscan")
    assert [point["step"] for point in fitted(task, "gscan", config, tmp_path).dev] == [3, 6, 9, 10]
    inputs = InputPipeline(task, make_strategy(config), records("gscan")[0], config, seed=0)
    unbroken, resumed = inputs.train(0), next(inputs.train(6))
    next(unbroken)
    assert resumed.unused == range(2, 4)
    np.testing.assert_array_equal(resumed.batches["tokens"], next(unbroken).batches["tokens"])
