"""A `World` whose transitions come from a learned dynamics model."""

import numpy as np
import tensorflow as tf

from worldstep.data.pictures.drawing import Drawing
from worldstep.data.worlds.arrays import Array
from worldstep.data.worlds.base import BaseWorld, Moves, World
from worldstep.data.worlds.layout import State
from worldstep.models.dynamics.network import Dynamics


class LearnedWorld(World):
    """Copies the fields, layout and actions of `declared`, and replaces its rules with a network.

    The records hold no illegal action to learn from, so every action is legal here.
    """

    def __init__(self, declared: World, width: int) -> None:
        for name in (*BaseWorld.__annotations__, *World.__annotations__):
            setattr(self, name, getattr(declared, name))
        self._declared = declared
        self.network = Dynamics(declared, width)
        self.apply(self.parse(self.example_state)[None], np.ones(1, np.int32))  # makes the weights

    def logits(self, state: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        """Returns the logits of the next state, [batch, slots, fields, values]."""
        return self.network.logits(state, self._moves(state, action))

    def transition(self, state: Array, move: Moves) -> Array:
        tensors = Moves(move.verbs, *(tf.cast(part, tf.int32) for part in move[1:]))
        logits = self.network.logits(tf.cast(state, tf.int32), tensors)
        after = tf.argmax(logits, axis=3, output_type=tf.int32)
        return after.numpy() if isinstance(state, np.ndarray) else after

    def learned_variables(self) -> list[tf.Variable]:
        return [weight.value for weight in self.network.weights]

    def valid(self, state: Array) -> Array:
        return self._declared.valid(state)

    def draw(self, state: State) -> Drawing:
        return self._declared.draw(state)
