"""Lets an instruction refer to any earlier turn by its number, as in "repeat step 12"."""

import tensorflow as tf
from keras import layers

from worldstep.models.compact.blocks import on_tokens
from worldstep.models.compact.row_features import HISTORY_FEATURES, RowFeatures
from worldstep.models.compact.row_tables import RowTables
from worldstep.models.policy import NO_ACTION, Cache, TurnHistory

NUMBERS_READ = 3  # of an instruction, from its end


class Recall(layers.Layer):
    """Fetches the turn that each number could name, and scores actions by their relation to it.

    The number's own encoding, which has read the words around it, weighs those relations. The
    model so learns that "step 3" names a turn and "figure 3" does not.
    """

    def __init__(self, tables: RowTables) -> None:
        super().__init__(name="recall")
        self._tables = tables
        # To undo a swap is to repeat it, but to undo a removal is not. So each verb has its own.
        self.relations = layers.Dense(
            (tables.verbs + 1) * HISTORY_FEATURES, kernel_initializer="zeros", name="relations"
        )
        self.built = True

    def read(self, words: tf.Tensor, values: tf.Tensor) -> Cache:
        """Takes the encoded words, and int32[batch, words], the number that each is or else 0."""
        is_number = tf.cast(values > 0, tf.int32)
        place = is_number * tf.cumsum(is_number, axis=1, reverse=True) - 1
        picks = tf.one_hot(place, NUMBERS_READ, axis=1, dtype=tf.int32)  # [batch, numbers, words]
        return {
            "named_steps": tf.reduce_sum(picks * values[:, None], axis=2),
            "named_weights": on_tokens(self.relations, tf.cast(picks, tf.float32) @ words),
        }

    def fetch(self, steps: tf.Tensor, past: TurnHistory, count: tf.Tensor) -> Cache:
        """Returns the turns that `steps` name. `count` is the number of the latest turn."""
        lag, held = count[:, None] - steps, tf.shape(past.past_actions)[1]
        exists = (steps > 0) & (lag >= 0) & (lag < held)
        states, actions = (tf.gather(x, tf.where(exists, lag, 0), batch_dims=1) for x in past)
        return {"named_states": states, "named_actions": tf.where(exists, actions, NO_ACTION)}

    def score(self, cache: Cache, state: tf.Tensor) -> tf.Tensor:
        """Returns what the named turns add to the logits, [batch, actions]."""
        verbs, actions = self._tables.verbs, cache["named_actions"]
        named = TurnHistory(cache["named_states"], actions)
        relations = RowFeatures(self._tables, state, named).history_features()
        weights = tf.reshape(
            cache["named_weights"], [-1, NUMBERS_READ, verbs + 1, HISTORY_FEATURES]
        )
        verb = tf.one_hot(tf.gather(self._tables.verb, tf.maximum(actions, 0)), verbs)
        with_shared = tf.pad(verb, [[0, 0], [0, 0], [0, 1]], constant_values=1.0)
        weights = tf.reduce_sum(weights * with_shared[..., None], axis=2)
        size = NUMBERS_READ * HISTORY_FEATURES
        relations = tf.reshape(relations, [-1, size, len(self._tables.verb)])
        return (tf.reshape(weights, [-1, 1, size]) @ relations)[:, 0]
