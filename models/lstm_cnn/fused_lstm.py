"""Runs the weights of Keras LSTMs through TensorFlow's fused kernel, which XLA lacks."""

import tensorflow as tf
from keras import layers


def both_ways(
    encoder: layers.Bidirectional, inputs: tf.Tensor, mask: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The two directions' outputs summed, and their last states summed. Padding must come last."""
    lengths = tf.reduce_sum(tf.cast(mask, tf.int32), axis=1)
    last = tf.stack([lengths - 1, tf.range(tf.size(lengths))], axis=1)

    def reverse(steps: tf.Tensor) -> tf.Tensor:
        return tf.reverse_sequence(steps, lengths, seq_axis=0, batch_axis=1)

    inputs = tf.transpose(inputs, [1, 0, 2])
    forward = _hidden_states(encoder.forward_layer.cell, inputs)
    backward = _hidden_states(encoder.backward_layer.cell, reverse(inputs))
    outputs = tf.transpose(forward + reverse(backward), [1, 0, 2])
    return outputs, tf.gather_nd(forward + backward, last)


def fused_weights(cell: layers.LSTMCell) -> tuple[tf.Tensor, tf.Tensor]:
    """One kernel, from the inputs and then the hidden state, and the bias."""
    return _reordered(tf.concat([cell.kernel, cell.recurrent_kernel], 0)), _reordered(cell.bias)


def no_peepholes(units: int) -> dict[str, tf.Tensor]:
    """The fused kernels ask for these weights even when they do not use them."""
    return dict.fromkeys(("wci", "wcf", "wco"), tf.zeros([units]))


def _hidden_states(cell: layers.LSTMCell, inputs: tf.Tensor) -> tf.Tensor:
    """`inputs` is [steps, batch, width]."""
    start, (kernel, bias) = tf.zeros([tf.shape(inputs)[1], cell.units]), fused_weights(cell)
    if inputs.shape[2] % 2:  # with an odd batch too, the kernel would log a warning at each call
        inputs, kernel = tf.pad(inputs, [[0, 0], [0, 0], [1, 0]]), tf.pad(kernel, [[1, 0], [0, 0]])
    # BlockLSTMV2 has Keras's order of gates, but TensorFlow differentiates it in this one's.
    return tf.raw_ops.BlockLSTM(
        seq_len_max=tf.shape(inputs, tf.int64)[0],
        x=inputs,
        h_prev=start,
        cs_prev=start,
        w=kernel,
        b=bias,
        forget_bias=0.0,
        cell_clip=-1.0,
        **no_peepholes(cell.units),
    ).h


def _reordered(gates: tf.Tensor) -> tf.Tensor:
    entry, forget, candidate, output = tf.split(gates, 4, axis=-1)
    return tf.concat([entry, candidate, forget, output], axis=-1)
