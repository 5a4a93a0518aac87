"""A network that chooses one action at a time."""

import abc

import keras
import tensorflow as tf

Memory = dict[str, tf.Tensor]  # every tensor has the batch first, so rows can be gathered

NO_ACTION = -1  # the previous action, at the start of a turn
IMPOSSIBLE = -1e9  # the logit of an action that cannot be taken


class Policy(keras.Model):
    """Reads an instruction once, then looks at the world and steps, over and over."""

    recursive: bool  # False shows it the turn's first state at every step

    @abc.abstractmethod
    def read(self, tokens: tf.Tensor, training: bool) -> Memory:
        """The memory at the start of a turn, from int32[batch, words]."""

    @abc.abstractmethod
    def look(self, state: tf.Tensor, training: bool) -> tf.Tensor:
        """What it sees of each state. This depends on nothing else, so it can run in parallel."""

    @abc.abstractmethod
    def step(
        self, memory: Memory, view: tf.Tensor, previous: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, Memory]:
        """Logits [batch, actions], and the entries of the memory that changed."""

    def look_at_similar(self, states: tf.Tensor, training: bool) -> tf.Tensor:
        """The same as `look`, for states with much in common. It need not compile under XLA."""
        return self.look(states, training)

    def begin(self, tokens: tf.Tensor, state: tf.Tensor, training: bool) -> Memory:
        memory = self.read(tokens, training)
        return memory if self.recursive else memory | {"first_view": self.look(state, training)}

    def view(self, memory: Memory, state: tf.Tensor) -> tf.Tensor:
        return self.look(state, training=False) if self.recursive else memory["first_view"]


def distinct_rows(rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The distinct rows, and the index among them of each row."""
    distinct, index = tf.raw_ops.UniqueV2(x=rows, axis=[0])
    return tf.ensure_shape(distinct, [None, *rows.shape[1:]]), index
