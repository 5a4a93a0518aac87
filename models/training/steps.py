"""One step of training or validation, on every replica."""

from typing import Any

import tensorflow as tf

from worldstep.data.batches import Batch, bucketed, rare_episodes, read_records
from worldstep.models.policy import IMPOSSIBLE
from worldstep.models.task import Task, log_likelihoods
from worldstep.models.training.config import TrainConfig

_RARE_BUFFER = 1000

Totals = dict[str, tf.Tensor]  # sums over examples: loss, tokens, correct, examples


def batches(task: Task, root: str, split: str, config: TrainConfig, seed: int) -> tf.data.Dataset:
    """Global batches. Train is shuffled, augmented and endless; dev is read once."""
    training = split == "train"
    examples = read_records(root, split, seed=seed, endless=training).map(task.examples).unbatch()
    if not training:
        examples = examples.take(config.validation_limit)
    elif config.rare_share and (rare := rare_episodes(root, task.world.phrases)) is not None:
        rare = rare.map(task.examples).unbatch().cache().shuffle(_RARE_BUFFER, seed).repeat()
        shares = [1 - config.rare_share, config.rare_share]
        examples = tf.data.Dataset.sample_from_datasets([examples, rare], shares, seed)

    def finish(number: tf.Tensor, bucket: tuple[Batch, tf.Tensor]) -> Batch:
        batch = task.collate(*bucket)
        if training:
            batch = task.augment(batch, tf.stack([tf.constant(seed, tf.int64), number]))
        return batch | {"real": bucket[0]["real"]}

    grouped = bucketed(examples, task.padded_lengths(), config.batch_size)
    return grouped.enumerate().map(finish).prefetch(4)


def totals(task: Task, batch: Batch, training: bool, compiled: bool) -> Totals:
    forced = task.force(batch, training, compiled)
    real = batch["real"]
    # Greedy decoding is exactly right when every teacher-forced step is, so no decoding is needed.
    chosen = tf.argmax(forced.logits, axis=2, output_type=tf.int32)
    correct = tf.reduce_all((chosen == forced.targets) | ~forced.counted, axis=1)
    # A dev action that train never shows makes its turn wrong, but would swamp the loss.
    possible = tf.gather(forced.logits, forced.targets, batch_dims=2) != IMPOSSIBLE
    forced = forced._replace(counted=forced.counted & possible)
    return {
        "loss": -tf.reduce_sum(log_likelihoods(forced) * real[:, None]),
        "tokens": tf.reduce_sum(tf.cast(forced.counted, tf.float32) * real[:, None]),
        "correct": tf.reduce_sum(tf.cast(correct, tf.float32) * real),
        "examples": tf.reduce_sum(real),
    }


def summed_gradients(task: Task, batch: Batch, compiled: bool) -> tuple[list[tf.Tensor], Totals]:
    """Of the loss summed over this replica's tokens. This is the part that XLA compiles."""
    with tf.GradientTape() as tape:
        sums = totals(task, batch, True, compiled)
        loss = sums["loss"] + sums["tokens"] * sum(task.network.losses)  # with any penalties
    variables = [variable.value for variable in task.network.trainable_variables]
    gradients = tape.gradient(loss, variables, unconnected_gradients="zero")
    return [tf.convert_to_tensor(gradient) for gradient in gradients], sums


class Stepper:
    """Compiles the two steps for a strategy. Each takes a distributed batch and gives totals."""

    def __init__(
        self, task: Task, optimizer: Any, strategy: tf.distribute.Strategy, spec: Any, xla: bool
    ) -> None:
        compiled = xla or isinstance(strategy, tf.distribute.TPUStrategy)

        def gradients_of(batch: Batch) -> tuple[list[tf.Tensor], Totals]:
            return summed_gradients(task, batch, compiled)

        if xla:
            gradients_of = tf.function(gradients_of, jit_compile=True, autograph=False)

        def train(batch: Batch) -> Totals:
            gradients, sums = gradients_of(batch)
            # The optimiser adds the replicas' gradients, so each is over the global token count.
            tokens = tf.distribute.get_replica_context().all_reduce("sum", sums["tokens"])
            scaled = [gradient / tokens for gradient in gradients]
            optimizer.apply(scaled, task.network.trainable_variables)
            return sums

        def distributed(step: Any) -> Any:
            def run(batch: Batch) -> Totals:
                each = strategy.run(tf.autograph.experimental.do_not_convert(step), (batch,))
                return {name: strategy.reduce("sum", sums, None) for name, sums in each.items()}

            return tf.function(run, input_signature=[spec], autograph=False)

        self.train = distributed(train)
        self.validate = distributed(lambda batch: totals(task, batch, False, compiled))
