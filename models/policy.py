"""A network that chooses one action at a time."""

import abc

import keras
import tensorflow as tf

Memory = dict[str, tf.Tensor]  # every tensor has the batch first, so rows can be gathered

NO_ACTION = -1  # the previous action, at the start of a turn
IMPOSSIBLE = -1e9  # the logit of an action that cannot be taken


class Policy(keras.Model):
    """Subclasses take `training` as an argument, so that one network serves every graph."""

    @abc.abstractmethod
    def begin(self, tokens: tf.Tensor, state: tf.Tensor, training: bool) -> Memory:
        """Reads an instruction, int32[batch, words], at the start of its turn."""

    @abc.abstractmethod
    def step(
        self, memory: Memory, state: tf.Tensor, previous: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, Memory]:
        """Logits [batch, actions], and the entries of the memory that changed."""
