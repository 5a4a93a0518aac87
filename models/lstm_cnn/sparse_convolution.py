"""Convolves a nearly empty grid by adding up what each thing on it gives to the cells around it."""

from collections.abc import Sequence

import tensorflow as tf

from worldstep.models.policy import distinct_rows


class SparseConvolution:
    """Several square kernels with SAME padding, whose channels come out side by side."""

    def __init__(self, kernels: Sequence[tf.Tensor], rows: tf.Tensor, columns: tf.Tensor) -> None:
        kernel = _as_one(kernels)
        size, _, self._bits, self._channels = kernel.shape
        self._taps = size**2
        self._by_bit = tf.reshape(tf.transpose(kernel, [2, 0, 1, 3]), [self._bits, -1])

        # Through each tap, a thing reaches the cell that is so far down and across from it.
        rows, columns = tf.cast(rows, tf.int64), tf.cast(columns, tf.int64)
        tap, cell = tf.range(self._taps, dtype=tf.int64), tf.range(rows * columns)[:, None]
        down, across = (size - 1) // 2 - tap // size, (size - 1) // 2 - tap % size
        row, column = cell // columns + down, cell % columns + across
        self._inside = (tf.minimum(row, column) >= 0) & (row < rows) & (column < columns)
        self._by_tap = tf.stack([down * columns + across, tap], axis=1)
        self._slots = rows * columns

    def __call__(self, places: tf.Tensor, things: tf.Tensor, cells: tf.Tensor) -> tf.Tensor:
        """[cells, channels], for images laid end to end.

        `things` is int32[things, bits], and int64[things] `places` gives each one's cell.
        """
        kinds, kind = distinct_rows(things)
        gifts = tf.cast(kinds, tf.float32) @ self._by_bit
        gifts = tf.reshape(gifts, [-1, self._channels])  # by kind, then tap
        thing, tap = tf.unstack(tf.where(tf.gather(self._inside, places % self._slots)), 2, axis=1)
        by_thing = tf.stack([places, tf.cast(kind, tf.int64) * self._taps], axis=1)
        return tf.raw_ops.SparseTensorDenseMatMul(
            a_indices=tf.gather(by_thing, thing) + tf.gather(self._by_tap, tap),
            a_values=tf.ones(tf.shape(tap)),
            a_shape=tf.cast(tf.stack([cells, tf.shape(gifts)[0]]), tf.int64),
            b=gifts,
        )


def _as_one(kernels: Sequence[tf.Tensor]) -> tf.Tensor:
    """[size, size, bits, all the channels]: each kernel where SAME padding would centre it."""
    size = max(kernel.shape[0] for kernel in kernels)
    padded = []
    for kernel in kernels:
        before = (size - 1) // 2 - (kernel.shape[0] - 1) // 2
        margin = [before, size - kernel.shape[0] - before]
        padded.append(tf.pad(kernel, [margin, margin, [0, 0], [0, 0]]))
    return tf.concat(padded, axis=3)
