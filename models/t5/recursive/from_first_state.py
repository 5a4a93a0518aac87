"""The paper's format for states that are only text, which needs no label for earlier turns."""

import tensorflow as tf

from worldstep.data.episode import NO_STATE
from worldstep.data.records.batches import Batch
from worldstep.models.t5.recursive.task import FAILED, Pairs, TextToTextTask
from worldstep.models.t5.task import repeated_over_padding
from worldstep.models.task import Answers


class FromFirstStateTask(TextToTextTask):
    """Reads the first state and instructions 1 to i, and writes state i."""

    def pairs(self, parsed: Batch) -> Pairs:
        where = tf.where(parsed["labelled"] > 0)
        states = self.stored_states(parsed["states"])
        inputs = _so_far(self._parts(states[:, 0], parsed["instructions"]), where)
        return Pairs(where[:, 0], inputs, self.vocabulary.state(tf.gather_nd(states[:, 1:], where)))

    def token_counts(self, parsed: Batch) -> tf.Tensor:
        states = self.stored_states(parsed["states"])
        targets = self.count_tokens(self.vocabulary.state(tf.reshape(states, [-1]))) + 1
        longest = tf.reduce_max(tf.reshape(targets, tf.shape(states)), axis=1)
        return tf.maximum(self._input_length(states[:, 0], parsed["instructions"]), longest)

    def accepts(self, state: tf.Tensor, instructions: tf.Tensor) -> tf.Tensor:
        return self._input_length(self.notation.write(state)[0], instructions) <= self.input_limit

    def follow(
        self, state: tf.Tensor, instructions: tf.Tensor, wanted: tf.Tensor, greedy: tf.Tensor
    ) -> Answers:
        asked = wanted & (instructions != "")
        where, size = tf.where(asked), tf.shape(instructions, tf.int64)
        first = self.notation.shown(self.notation.write(state)[0])
        written, score = self.write(_so_far(self._parts(first, instructions), where))
        text, valid = self.notation.read(written, self.codec)
        states = tf.scatter_nd(where, tf.where(valid & (score > FAILED), text, NO_STATE), size)
        return Answers(
            repeated_over_padding(self.codec.format(state), states, asked),
            tf.zeros_like(instructions),
            tf.scatter_nd(where, tf.exp(score), size),
        )

    def _parts(self, first: tf.Tensor, instructions: tf.Tensor) -> tf.Tensor:
        """Returns string[batch, 1 + turns]: the spelled state, then each step. Padding is ""."""
        words, asked = self.vocabulary, instructions != ""
        markers = words.step_marker(tf.cumsum(tf.cast(asked, tf.int32), axis=1))
        steps = tf.where(asked, " " + markers + " " + self.spell_instructions(instructions), "")
        return tf.concat([(f"{words.state_marker} " + words.state(first))[:, None], steps], axis=1)

    def _input_length(self, first: tf.Tensor, instructions: tf.Tensor) -> tf.Tensor:
        return self.count_tokens(tf.strings.reduce_join(self._parts(first, instructions), 1)) + 1


def _so_far(parts: tf.Tensor, where: tf.Tensor) -> tf.Tensor:
    """Joins, for each (row, turn) of `where`, the row's state and its steps up to that turn."""
    reached = tf.sequence_mask(where[:, 1] + 2, tf.shape(parts)[1])
    return tf.strings.reduce_join(tf.where(reached, tf.gather(parts, where[:, 0]), ""), axis=1)
