"""Builds a task's `tf.data` pipelines, shared among workers and resumable at any step."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import tensorflow as tf

from worldstep.data.records.batches import (
    WHOLE,
    Batch,
    Share,
    bucketed,
    rare_episodes,
)
from worldstep.data.records.supervision import stable_hash
from worldstep.models.task import Task
from worldstep.models.training.config import TrainConfig
from worldstep.models.training.strategy import steps_per_call

# Train is shuffled afresh after this many steps, so resuming never has to skip more.
RESHUFFLE_STEPS = 10_000

_RARE_BUFFER = 1000
_PARALLEL_BATCHES = 4

# No task needs AutoGraph, which takes many seconds to convert all that a function calls.
_as_written = tf.autograph.experimental.do_not_convert


def batches(
    task: Task,
    root: str,
    split: str,
    config: TrainConfig,
    seed: int,
    share: Share = WHOLE,
    skip: int = 0,
) -> tf.data.Dataset:
    """Returns one worker's batches. Train is shuffled, augmented and endless; dev is read once."""
    training = split == "train"
    found = task.records(root, split, seed, share)
    examples = found.map(_as_written(task.training_examples if training else task.examples))
    examples = examples.unbatch()
    if not training:
        examples = examples.take(config.validation_limit)
    elif config.rare_share and (rare := rare_episodes(root, task.world.phrases)) is not None:
        rare = (
            rare.map(task.training_examples).unbatch().cache().shuffle(_RARE_BUFFER, seed).repeat()
        )
        shares = [1 - config.rare_share, config.rare_share]
        examples = tf.data.Dataset.sample_from_datasets([examples, rare], shares, seed)
    if training and task.shuffle_buffer:
        examples = examples.shuffle(task.shuffle_buffer, seed)

    def finish(number: tf.Tensor, bucket: tuple[Batch, tf.Tensor]) -> Batch:
        batch = task.collate(*bucket)
        if training:
            batch = task.augment(batch, tf.stack([tf.constant(seed, tf.int64), number]))
        return batch | {"real": bucket[0]["real"]}

    size, mixed = config.batch_size // share.workers, training and not config.buckets
    grouped = bucketed(examples, task.bucket_lengths(), size, mixed)
    # Closing an autotuned iterator waits for the tuner's thread, which can sleep for many seconds.
    options = tf.data.Options()
    options.autotune.enabled = False
    finished = grouped.enumerate().skip(skip).map(_as_written(finish), _PARALLEL_BATCHES)
    return finished.prefetch(_PARALLEL_BATCHES).with_options(options)


def stacked(dataset: tf.data.Dataset, count: int) -> tf.data.Dataset:
    """Stacks batches of the same shape along a new first axis, for a device to loop over."""

    def shape_key(batch: Batch) -> tf.Tensor:
        shapes = tf.as_string(tf.concat([tf.shape(values) for values in batch.values()], 0))
        return tf.strings.to_hash_bucket_fast(tf.strings.reduce_join(shapes, separator=" "), 2**62)

    return dataset.group_by_window(
        _as_written(shape_key), lambda _, window: window.batch(count, drop_remainder=True), count
    )


class Feed(NamedTuple):
    """What one call to the device may train on."""

    batches: Any  # one distributed batch, or a stack if `InputPipeline.stack_size` is above 1
    unused: range  # the places in the stack that no step has used


class InputPipeline:
    """Distributes the batches. The replicas of one worker always get the same shape."""

    def __init__(
        self,
        task: Task,
        strategy: tf.distribute.Strategy,
        root: str,
        config: TrainConfig,
        seed: int,
    ) -> None:
        self._task, self._strategy, self._root = task, strategy, root
        self._config, self._seed = config, seed
        self.stack_size = steps_per_call(config)

        # Every worker reads all of dev and keeps its own rows, so that all take as many steps.
        def dev(context: tf.distribute.InputContext) -> tf.data.Dataset:
            found = batches(task, root, "dev", config, seed)
            return self._for_replicas(found, context, part=context.input_pipeline_id)

        self.dev = strategy.distribute_datasets_from_function(dev)

    def train(self, done: int) -> Iterator[Feed]:
        """Yields the training batches that follow the first `done`."""
        size = self.stack_size
        for period in itertools.count(done // RESHUFFLE_STEPS):
            skip = max(0, done - period * RESHUFFLE_STEPS)
            firsts = range(skip - skip % size, RESHUFFLE_STEPS, size)
            for first, found in zip(firsts, self._period(period, skip // size), strict=False):
                yield Feed(found, range(max(0, skip - first), min(size, RESHUFFLE_STEPS - first)))

    def _period(self, period: int, skip: int) -> Any:
        def own(context: tf.distribute.InputContext) -> tf.data.Dataset:
            share = Share(context.input_pipeline_id, context.num_input_pipelines)
            first = (period, share.worker) == (0, 0)
            seed = self._seed if first else stable_hash(self._seed, period, share.worker) % 2**31
            source = self._task, self._root, "train", self._config, seed, share
            if self.stack_size == 1:
                return self._for_replicas(batches(*source, skip), context, part=0)
            stacks = stacked(batches(*source), self.stack_size).skip(skip).prefetch(1)
            return self._for_replicas(stacks, context, part=0, axis=1)

        return self._strategy.distribute_datasets_from_function(own)

    def _for_replicas(
        self,
        dataset: tf.data.Dataset,
        context: tf.distribute.InputContext,
        part: int,
        axis: int = 0,
    ) -> tf.data.Dataset:
        """Splits this worker's `part` of each batch into one batch for each of its replicas."""
        if context.num_replicas_in_sync == 1:
            return dataset
        size = context.get_per_replica_batch_size(self._config.batch_size)
        rows = self._config.batch_size // context.num_input_pipelines
        each = tf.data.Dataset.range(part * rows, (part + 1) * rows).batch(
            size, drop_remainder=True
        )

        def own_rows(batch: Batch, own: tf.Tensor) -> Batch:
            return {name: tf.gather(values, own, axis=axis) for name, values in batch.items()}

        return dataset.flat_map(lambda batch: each.map(lambda own: own_rows(batch, own)))
