"""Convolves a nearly empty grid by adding up what each thing on it gives to the cells around it."""

from collections.abc import Sequence

import tensorflow as tf

from worldstep.models.policy import distinct_rows


def as_one_kernel(kernels: Sequence[tf.Tensor]) -> tf.Tensor:
    """[size, size, bits, all the channels]: each kernel where SAME padding would centre it."""
    size = max(kernel.shape[0] for kernel in kernels)
    padded = []
    for kernel in kernels:
        before = (size - 1) // 2 - (kernel.shape[0] - 1) // 2
        margin = [before, size - kernel.shape[0] - before]
        padded.append(tf.pad(kernel, [margin, margin, [0, 0], [0, 0]]))
    return tf.concat(padded, axis=3)


def convolve(
    things: tf.Tensor, bits: tf.Tensor, shape: Sequence[tf.Tensor], kernel: tf.Tensor
) -> tf.Tensor:
    """[images * rows * columns, channels], for a `shape` of (images, rows, columns).

    `things` is int32[things], each one's cell among all of those. `bits` is bool[things, bits].
    """
    images, rows, columns = shape
    size, _, depth, channels = kernel.shape
    kinds, kind = distinct_rows(tf.cast(bits, tf.int32))
    by_bit = tf.reshape(tf.transpose(kernel, [2, 0, 1, 3]), [depth, -1])
    gifts = tf.reshape(tf.cast(kinds, tf.float32) @ by_bit, [-1, channels])  # by kind, then tap

    cell = things % (rows * columns)
    reached = tf.gather(_reach(rows, columns, size), cell)
    firsts = tf.stack([things - cell, kind * size**2], axis=1)
    pairs = reached.values + tf.gather(firsts, reached.value_rowids())
    return tf.raw_ops.SparseTensorDenseMatMul(
        a_indices=pairs,
        a_values=tf.ones(tf.shape(pairs)[:1]),
        a_shape=tf.cast(tf.stack([images * rows * columns, tf.shape(gifts)[0]]), tf.int64),
        b=gifts,
    )


def _reach(rows: tf.Tensor, columns: tf.Tensor, size: int) -> tf.RaggedTensor:
    """For each cell, the (cell, tap) of every output that reads it."""
    cell, tap = tf.range(rows * columns)[:, None], tf.range(size**2)
    row = cell // columns - tap // size + (size - 1) // 2
    column = cell % columns - tap % size + (size - 1) // 2
    inside = (tf.minimum(row, column) >= 0) & (row < rows) & (column < columns)
    pairs = tf.stack([row * columns + column, tap + 0 * cell], axis=2)
    counts = tf.reduce_sum(tf.cast(inside, tf.int32), axis=1)
    return tf.RaggedTensor.from_row_lengths(tf.boolean_mask(pairs, inside), counts, validate=False)
