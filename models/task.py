"""The interface between a model and the training loop and the export."""

import abc
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from worldstep.data.records.batches import Batch, Share, read_records
from worldstep.data.worlds.base import BaseWorld
from worldstep.data.worlds.codecs.graph import GraphCodec, graph_codec
from worldstep.models.policy import IMPOSSIBLE

Totals = dict[str, tf.Tensor]  # Sums over a batch, which add up over replicas and steps.


class ForwardOutput(NamedTuple):
    """The result of a teacher-forced forward pass."""

    logits: tf.Tensor  # [batch, steps, choices]
    targets: tf.Tensor  # int32[batch, steps]
    loss_mask: tf.Tensor  # bool[batch, steps], false for padding


class Answers(NamedTuple):
    """What a model returns for each turn. Every field is [batch, turns]."""

    states: tf.Tensor  # string
    actions: tf.Tensor  # string, comma-joined
    confidence: tf.Tensor


class Task(abc.ABC):
    """A Keras network, together with its preprocessing and its forward pass.

    The training loop turns records into `examples`, groups them by `bucket_lengths`, and passes
    each group through `collate`, `augment` and `totals`.

    Args:
        world: The world whose episodes the network learns from.
        words: Its word vocabulary, or an empty list if it has none.
    """

    network: keras.Model
    shuffle_buffer = 0  # Set this if one record gives many examples that are alike.
    penalty_start = 0.0  # For this share of the steps, the loss has no penalty.
    # What `correct` counts, for the log. It is above the score of whole episodes.
    correct_means = "of turns right, each from its gold state"

    def __init__(self, world: BaseWorld, words: list[str]) -> None:
        self.world, self.words = world, words

    @property
    def served(self) -> keras.Model:
        """The network without the parts that only training uses."""
        return self.network

    def records(self, root: str, split: str, seed: int, share: Share) -> tf.data.Dataset:
        """Returns batches of parsed records. Train is shuffled and endless."""
        return read_records(root, split, seed=seed, endless=split == "train", share=share)

    @abc.abstractmethod
    def examples(self, records: Batch) -> Batch:
        """Turns a batch of parsed records into one example for each labelled turn.

        The result must have the int32 features `length` and `slots`, which decide the buckets.
        """

    def training_examples(self, records: Batch) -> Batch:
        """Returns the examples to train on. Validation always uses `examples`."""
        return self.examples(records)

    @abc.abstractmethod
    def bucket_lengths(self) -> list[int]:
        """Returns the lengths to which a batch may be padded, in ascending order."""

    @abc.abstractmethod
    def collate(self, examples: Batch, length: tf.Tensor) -> Batch:
        """Pads one bucket's examples to `length`. XLA needs the result to hold no strings."""

    def augment(self, batch: Batch, seed: tf.Tensor) -> Batch:
        """Returns a randomly altered training batch. `seed` is for stateless random ops."""
        return batch

    def across_replicas(self, batch: Batch) -> Batch:
        """Adds to a replica's batch whatever its loss needs from the other replicas."""
        return batch

    @abc.abstractmethod
    def totals(self, batch: Batch, training: bool, penalised: bool = True) -> Totals:
        """Sums the `loss` over the batch's `tokens`, and counts the `correct` of its `examples`.

        It must compile under XLA. A sum named `penalty` joins the loss.
        """

    def learning_rate_scale(self, variable: keras.Variable) -> float:
        """Returns the factor by which one variable's learning rate is multiplied."""
        return 1.0


class TeacherForcedTask(Task):
    """A task whose loss is the cross-entropy of each step, given the gold steps before it."""

    @abc.abstractmethod
    def forward(self, batch: Batch, training: bool) -> ForwardOutput:
        """Runs the network with teacher forcing."""

    def forward_with_metrics(self, batch: Batch, training: bool) -> tuple[ForwardOutput, Totals]:
        """Returns `forward`'s output and any extra sums."""
        return self.forward(batch, training), {}

    def totals(self, batch: Batch, training: bool, penalised: bool = True) -> Totals:
        if penalised:
            output, extra = self.forward_with_metrics(batch, training)
        else:
            output, extra = self.forward(batch, training), {}
        real = batch["real"]
        # Greedy decoding is right exactly when every teacher-forced step is.
        chosen = tf.argmax(output.logits, axis=2, output_type=tf.int32)
        correct = tf.reduce_all((chosen == output.targets) | ~output.loss_mask, axis=1)
        # A dev action that train never shows makes its turn wrong, but would swamp the loss.
        possible = tf.gather(output.logits, output.targets, batch_dims=2) != IMPOSSIBLE
        output = output._replace(loss_mask=output.loss_mask & possible)
        return extra | {
            "loss": -tf.reduce_sum(log_likelihoods(output) * real[:, None]),
            "tokens": tf.reduce_sum(tf.cast(output.loss_mask, tf.float32) * real[:, None]),
            "correct": tf.reduce_sum(tf.cast(correct, tf.float32) * real),
            "examples": tf.reduce_sum(real),
        }


class InstructionTask(TeacherForcedTask):
    """A task whose network follows instructions, and can be exported as a SavedModel.

    Args:
        world: The world whose episodes the network learns from.
        words: Its word vocabulary, or an empty list if it uses word pieces.
        vocabulary: The TensorFlow resource that looks tokens up, which the export must store.
    """

    acts: bool  # True if it chooses actions, and False if it writes states.
    serving_batch = 512  # The most episodes that are worth decoding at once.
    input_limit: int | None = None  # The most tokens that it reads for one turn.
    other_words: Sequence[str] = ()  # Words that it understands, but that have no weights.
    limits = ""  # Any other limits that `accepts` applies, in words.
    form = ""  # A sentence on what it reads and writes, if the data decided that.

    def __init__(self, world: BaseWorld, words: list[str], vocabulary: Any) -> None:
        super().__init__(world, words)
        self.codec: GraphCodec = graph_codec(world)
        self.resources = [vocabulary, self.codec.table]

    def check_records(self, root: str) -> list[str]:
        """Raises `InputError` if an episode is too long for the model, and returns any warnings."""
        return []

    def accepts(self, state: tf.Tensor, instructions: tf.Tensor) -> tf.Tensor:
        """Returns bool[batch], which is false for the episodes that are too long for `follow`."""
        return tf.ones(tf.shape(state)[:1], tf.bool)

    @abc.abstractmethod
    def follow(
        self, state: tf.Tensor, instructions: tf.Tensor, wanted: tf.Tensor, greedy: tf.Tensor
    ) -> Answers:
        """Decodes whole episodes inside a graph, and returns an answer for every turn.

        Args:
            state: int32[batch, slots, fields], the first state of each episode, or string[batch]
                if states are only text.
            instructions: string[batch, turns], where "" is padding.
            wanted: bool[batch, turns]. The answers to the other turns will not be read.
            greedy: A boolean scalar that switches off any beam search.
        """

    def answer(
        self,
        state: tf.Tensor,
        instructions: tf.Tensor,
        wanted: tf.Tensor,
        greedy: tf.Tensor,
        refusing: tf.Tensor,
    ) -> tuple[Answers, tf.Tensor]:
        """Does what `follow` does, but if the scalar `refusing` is true, a turn may be refused.

        Such a turn changes nothing. The second result, string[batch, turns], has a sentence that
        says why, or "" for a turn that was followed.
        """
        return self.follow(state, instructions, wanted, greedy), tf.zeros_like(instructions)

    def word_weights(self) -> list[keras.Variable]:
        """Returns the weights that have a row for each word, so that a warm start can match them.

        Each may have one more row at the end, for the unknown word.
        """
        return []


def log_likelihoods(output: ForwardOutput) -> tf.Tensor:
    """Returns each target's log-probability, [batch, steps], with 0 at masked steps."""
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(output.targets, output.logits)
    return tf.where(output.loss_mask, -losses, 0.0)
