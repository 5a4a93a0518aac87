"""One step of the LSTM/CNN's decoder, in few ops, on weights that are laid out beforehand."""

from typing import Any, NamedTuple

import tensorflow as tf

from worldstep.models.lstm_cnn.attention import Attended, attend
from worldstep.models.lstm_cnn.fused_lstm import fused_weights, no_peepholes
from worldstep.models.lstm_cnn.policy import LstmCnn


class Weights(NamedTuple):
    command_query: tf.Tensor
    command_energy: tf.Tensor
    sought_kernel: tf.Tensor
    sought_bias: tf.Tensor
    grid_query: tf.Tensor
    grid_energy: tf.Tensor
    lstm_kernel: tf.Tensor  # from [did, said, seen, hidden], to the fused kernel's order of gates
    lstm_bias: tf.Tensor

    @staticmethod
    def of(plain: LstmCnn) -> "Weights":
        command, grid = plain.command_attention, plain.grid_attention
        found = command.query.kernel, command.energy.kernel, *plain.grid_query.weights
        found = *found, grid.query.kernel, grid.energy.kernel, *fused_weights(plain.decoder)
        return Weights(*map(tf.convert_to_tensor, found))

    def for_lstm(self) -> dict[str, Any]:
        own = {"w": self.lstm_kernel, "b": self.lstm_bias, "use_peephole": False}
        return own | no_peepholes(self.sought_bias.shape[0])


class Step(NamedTuple):
    said: Attended
    asked: tf.Tensor  # [hidden, said]
    sought: tf.Tensor
    seen: Attended
    read: tf.Tensor  # [did, said, seen]
    lstm: Any  # the fused kernel's outputs, of which `h` and `cs` are the new hidden state and cell


def take_step(
    weights: Weights,
    hidden: tf.Tensor,
    cell: tf.Tensor,
    did: tf.Tensor,
    commands: tf.Tensor,
    penalty: tf.Tensor,
    view: tf.Tensor,
) -> Step:
    """`penalty` is [rows, words], and hides the commands' padding."""
    said = attend(hidden @ weights.command_query, commands, weights.command_energy, penalty)
    asked = tf.concat([hidden, said.context], 1)
    sought = tf.tanh(asked @ weights.sought_kernel + weights.sought_bias)
    seen = attend(sought @ weights.grid_query, view, weights.grid_energy)
    read = tf.concat([did, said.context, seen.context], 1)
    lstm = tf.raw_ops.LSTMBlockCell(
        x=read, h_prev=hidden, cs_prev=cell, forget_bias=0.0, cell_clip=-1.0, **weights.for_lstm()
    )
    return Step(said, asked, sought, seen, read, lstm)


def output_kernels(plain: LstmCnn) -> tuple[tf.Tensor, tf.Tensor]:
    """From a step's `read`, and from its hidden state. The two output layers are one product."""
    from_did, from_hidden, *from_contexts = tf.split(plain.readout.kernel @ plain.head.kernel, 4)
    return tf.concat([from_did, *from_contexts], 0), from_hidden
