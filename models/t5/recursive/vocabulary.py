"""Turns the parts of an input into tokens, and a model's tokens back into text.

The parts are spelled one by one and then joined by spaces, so that no text of a user's can be
mistaken for a marker. Every method takes and returns a batch.
"""

import abc
from typing import Any

import tensorflow as tf

from worldstep.data.records.batches import Batch
from worldstep.data.records.tokenizer import PAD, Tokenizer
from worldstep.models.t5.backbone.pretrained_files import PretrainedFiles
from worldstep.models.t5.backbone.word_pieces import END_OF_TEXT, UNKNOWN, word_pieces
from worldstep.models.t5.recursive.notation import Checked


class Vocabulary(abc.ABC):
    source: Tokenizer | PretrainedFiles
    resource: Any  # what an export must hold on to
    stop: int
    # These markers start the state, the instruction to carry out, and an earlier instruction.
    state_marker: str
    instruction_marker: str
    earlier_marker: str

    @abc.abstractmethod
    def step_marker(self, number: tf.Tensor) -> tf.Tensor:
        """Returns the marker that starts each step. Steps count from 1."""

    def instruction(self, text: tf.Tensor) -> tf.Tensor:
        """Spells instructions."""
        return text

    def state(self, written: tf.Tensor) -> tf.Tensor:
        """Spells states, or changes, that are in a notation."""
        return written

    @abc.abstractmethod
    def tokenize(self, spelled: tf.Tensor) -> tf.RaggedTensor:
        """Returns int32[batch, (tokens)], without the stop token."""

    @abc.abstractmethod
    def decode(self, tokens: tf.Tensor, inputs: tf.Tensor, spelled: tf.Tensor) -> Checked:
        """Returns what `tokens` say, in the notation. `inputs` are the tokens of `spelled`."""

    @abc.abstractmethod
    def can_write(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        """Returns bool[batch]: whether any tokens give each spelled target, for its input."""

    def finish(self, batch: Batch, seed: tf.Tensor | None = None) -> Batch:
        """Makes padded `inputs` and `targets` ready for the model. A seed augments them too."""
        return batch

    def segments(self, inputs: tf.Tensor) -> list[tf.Tensor]:
        """Returns more tokens, each like `inputs`, whose embeddings are added to theirs."""
        return []


class WordPieces(Vocabulary):
    """The vocabulary of a pretrained T5, which reads the text as it is."""

    stop = END_OF_TEXT
    state_marker, instruction_marker, earlier_marker = "State:", "Instruction:", "Earlier:"

    def __init__(self, pretrained: PretrainedFiles) -> None:
        self.source = pretrained
        self.resource = self._pieces = word_pieces(pretrained)
        self._size = int(self._pieces.vocab_size())

    def step_marker(self, number: tf.Tensor) -> tf.Tensor:
        return "Step " + tf.as_string(number) + ":"

    def tokenize(self, spelled: tf.Tensor) -> tf.RaggedTensor:
        return self._pieces.tokenize(spelled)

    def decode(self, tokens: tf.Tensor, inputs: tf.Tensor, spelled: tf.Tensor) -> Checked:
        # The model's last outputs are not in the vocabulary, and would fail the whole batch.
        known = tf.where(tokens < self._size, tokens, UNKNOWN)
        written = tf.ragged.boolean_mask(known, (tokens != PAD) & (tokens != self.stop))
        return self._pieces.detokenize(written), tf.reduce_all(known != UNKNOWN, axis=1)

    def can_write(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return self._pieces.detokenize(self._pieces.tokenize(targets)) == targets
