"""What the training loop and the export need from any model."""

import abc
from typing import NamedTuple

import keras
import tensorflow as tf

from worldstep.data.batches import Batch
from worldstep.data.tokenizer import Tokenizer
from worldstep.data.worlds.base import World
from worldstep.data.worlds.graph_codec import GraphCodec, graph_codec


class Forced(NamedTuple):
    """A teacher-forced pass."""

    logits: tf.Tensor  # [batch, steps, choices]
    targets: tf.Tensor  # int32[batch, steps]
    counted: tf.Tensor  # bool[batch, steps]


class Answers(NamedTuple):
    """Each is [batch, turns]."""

    states: tf.Tensor  # string
    actions: tf.Tensor  # string, comma-joined
    confidence: tf.Tensor


class Task(abc.ABC):
    """A Keras network, with the way that it is fed and decoded."""

    network: keras.Model
    acts: bool  # whether it chooses actions, or writes states
    serving_batch = 512  # the most episodes that are worth decoding at once

    def __init__(self, world: World, tokenizer: Tokenizer) -> None:
        self.world = world
        self.tokenizer = tokenizer
        self.codec: GraphCodec = graph_codec(world)

    @abc.abstractmethod
    def examples(self, records: Batch) -> Batch:
        """The labelled turns of some records. Each has a `length` and `slots`, to be grouped by."""

    @abc.abstractmethod
    def padded_lengths(self) -> list[int]:
        """The length buckets."""

    @abc.abstractmethod
    def collate(self, examples: Batch, length: tf.Tensor) -> Batch:
        """One bucket's examples as numbers alone, so that the training step compiles."""

    def augment(self, batch: Batch, seed: tf.Tensor) -> Batch:
        return batch

    @abc.abstractmethod
    def force(self, batch: Batch, training: bool, compiled: bool) -> Forced:
        """`compiled` rules out ops whose shapes depend on the data, which XLA cannot take."""

    @abc.abstractmethod
    def follow(
        self, state: tf.Tensor, instructions: tf.Tensor, wanted: tf.Tensor, greedy: tf.Tensor
    ) -> Answers:
        """Answers for int32[batch, slots, fields] and string[batch, turns], where "" is padding.

        Only the turns that bool[batch, turns] `wanted` marks will be read. The scalar `greedy`
        switches off any beam.
        """

    def rate_scale(self, variable: keras.Variable) -> float:
        """A factor on the learning rate for one variable."""
        return 1.0


def log_likelihoods(forced: Forced) -> tf.Tensor:
    """[batch, steps], 0 where a step is not counted."""
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(forced.targets, forced.logits)
    return tf.where(forced.counted, -losses, 0.0)
