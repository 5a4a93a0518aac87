"""Instructions that have been split into steps, such as "pour it out, then mix the last one"."""

from typing import NamedTuple

import tensorflow as tf

from worldstep.models.task import Answers


class Steps(NamedTuple):
    """Each step is decoded as a turn of its own."""

    texts: tf.Tensor  # string[batch, steps], padded with ""
    places: tf.Tensor  # int32[all steps, 2]: where each stands in `texts`, in order
    owners: tf.Tensor  # int32[all steps]: its instruction, as an index into [batch * turns]

    @staticmethod
    def of(texts: tf.Tensor, counts: tf.Tensor) -> "Steps":
        """Takes string[all steps], and int32[batch, turns]: each instruction's one or more."""
        batch, turns = tf.unstack(tf.shape(counts))
        owners = tf.repeat(tf.range(batch * turns), tf.reshape(counts, [-1]))
        totals, row = tf.reduce_sum(counts, axis=1), owners // turns
        within = tf.range(tf.size(owners)) - tf.gather(tf.cumsum(totals, exclusive=True), row)
        places, blank = tf.stack([row, within], 1), tf.fill([batch, tf.reduce_max(totals)], "")
        return Steps(tf.tensor_scatter_nd_update(blank, places, texts), places, owners)

    def continuing(self) -> tf.Tensor:
        """Returns bool[batch, steps]: whether each step has the same instruction as the last."""
        same = self.owners == tf.pad(self.owners, [[1, 0]], constant_values=-1)[:-1]
        return tf.tensor_scatter_nd_update(tf.zeros_like(self.texts, tf.bool), self.places, same)

    def merged(self, answers: Answers, shape: tf.Tensor) -> Answers:
        """Returns an answer for each instruction, given one for each step."""
        actions, confidence = (tf.gather_nd(each, self.places) for each in answers[1:])
        acted, count = tf.where(actions != ""), shape[0] * shape[1]
        actions, actors = tf.gather_nd(actions, acted), tf.gather_nd(self.owners, acted)
        return Answers(
            self.of_last(answers.states, shape),
            tf.reshape(tf.strings.unsorted_segment_join(actions, actors, count, ","), shape),
            tf.reshape(tf.math.unsorted_segment_prod(confidence, self.owners, count), shape),
        )

    def of_last(self, values: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
        """Returns the value of each instruction's last step: [batch, steps] to [batch, turns]."""
        order = tf.range(tf.size(self.owners))
        last = tf.math.unsorted_segment_max(order, self.owners, shape[0] * shape[1])
        return tf.reshape(tf.gather_nd(values, tf.gather(self.places, last)), shape)
