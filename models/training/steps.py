"""One step of training or validation, on every replica."""

from typing import Any

import tensorflow as tf

from worldstep.data.records.batches import Batch
from worldstep.models.task import Task, Totals
from worldstep.models.training.config import TrainConfig
from worldstep.models.training.strategy import separate_dropout_streams


def summed_gradients(
    task: Task, batch: Batch, microbatches: int = 1, penalised: bool = True
) -> tuple[list[tf.Tensor], Totals]:
    """Returns the gradients of the loss summed over this replica's tokens. XLA compiles this."""
    with tf.GradientTape() as tape:
        each = [task.totals(part, True, penalised) for part in _microbatches(batch, microbatches)]
        sums = {name: tf.add_n([part[name] for part in each]) for name in each[0]}
        loss = sums["loss"] + sums.get("penalty", 0.0) + sums["tokens"] * sum(task.network.losses)
    variables = [variable.value for variable in task.network.trainable_variables]
    gradients = tape.gradient(loss, variables, unconnected_gradients="zero")
    return [tf.convert_to_tensor(gradient) for gradient in gradients], sums


def _microbatches(batch: Batch, microbatches: int) -> list[Batch]:
    if microbatches == 1:
        return [batch]
    return [
        {name: rows[index::microbatches] for name, rows in batch.items()}
        for index in range(microbatches)
    ]


class StepFunctions:
    """Compiles the steps for a strategy. Each takes a distributed batch and gives totals.

    `train_several` instead takes a stack of batches, and the range of them to train on.
    """

    def __init__(
        self,
        task: Task,
        optimizer: Any,
        strategy: tf.distribute.Strategy,
        spec: Any,
        config: TrainConfig,
        penalised: bool = True,
    ) -> None:
        compiled = config.xla or isinstance(strategy, tf.distribute.TPUStrategy)
        if strategy.num_replicas_in_sync > 1:
            separate_dropout_streams(task.network)

        def gradients_of(batch: Batch) -> tuple[list[tf.Tensor], Totals]:
            return summed_gradients(task, batch, config.lanes, penalised)

        if config.xla:
            gradients_of = tf.function(gradients_of, jit_compile=True, autograph=False)

        def train(batch: Batch) -> Totals:
            gradients, sums = gradients_of(task.across_replicas(batch))
            # The optimiser adds the replicas' gradients, so each is over the global token count.
            tokens = tf.distribute.get_replica_context().all_reduce("sum", sums["tokens"])
            scaled = [gradient / tokens for gradient in gradients]
            optimizer.apply(scaled, task.network.trainable_variables)
            return sums

        def validate(batch: Batch) -> Totals:
            return task.totals(task.across_replicas(batch), False, penalised)

        def on_replicas(step: Any, *arguments: Any) -> Totals:
            each = strategy.run(tf.autograph.experimental.do_not_convert(step), arguments)
            return {name: strategy.reduce("sum", sums, None) for name, sums in each.items()}

        def traced(function: Any, *signature: Any) -> Any:
            # XLA wants static shapes, so it gets a trace for each bucket.
            return tf.function(function, None if compiled else signature, autograph=False)

        def train_on(stack: Batch, index: tf.Tensor) -> Totals:
            return train({name: batches[index] for name, batches in stack.items()})

        one_of = tf.function(lambda *given: on_replicas(train_on, *given), autograph=False)

        def train_several(stack: Batch, start: tf.Tensor, stop: tf.Tensor) -> Totals:
            def add_step(index: tf.Tensor, sums: Totals) -> tuple[tf.Tensor, Totals]:
                return index + 1, tf.nest.map_structure(tf.add, sums, one_of(stack, index))

            first = start + 1, one_of(stack, start)
            found: Totals = tf.while_loop(
                lambda index, _: index < stop, add_step, first, parallel_iterations=1
            )[1]
            return found

        self.train = traced(lambda batch: on_replicas(train, batch), spec)
        self.validate = traced(lambda batch: on_replicas(validate, batch), spec)
        self.train_several = tf.function(
            train_several, reduce_retracing=not compiled, autograph=False
        )
