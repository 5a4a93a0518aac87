"""The NumPy API on tensors, keeping integers as int32.

`tf.experimental.numpy` widens to int64, which tensors do not mix with int32 and TPUs lack. The
functions that rules commonly need are therefore mapped here; any other name falls through to it.
"""

from typing import Any

import tensorflow as tf

arange = tf.range
clip = tf.clip_by_value
maximum = tf.maximum
minimum = tf.minimum
stack = tf.stack
where = tf.where
zeros_like = tf.zeros_like
ones_like = tf.ones_like
all = tf.reduce_all
any = tf.reduce_any
max = tf.reduce_max
min = tf.reduce_min


def asarray(values: Any) -> tf.Tensor:
    tensor = tf.convert_to_tensor(values)
    return tf.cast(tensor, tf.int32) if tensor.dtype.is_integer else tensor


def shape(array: tf.Tensor) -> list[Any]:
    """Python integers where they are known, so that static shapes survive."""
    dynamic = tf.shape(array)
    return [dynamic[axis] if size is None else size for axis, size in enumerate(array.shape)]


def sum(array: tf.Tensor, axis: int | None = None) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(array, tf.int32) if array.dtype == tf.bool else array, axis)


def argmax(array: tf.Tensor, axis: int) -> tf.Tensor:
    return tf.argmax(array, axis, output_type=tf.int32)


def concatenate(arrays: list[tf.Tensor], axis: int = 0) -> tf.Tensor:
    return tf.concat(arrays, axis)


def take(array: Any, indices: Any, axis: int = 0) -> tf.Tensor:
    return tf.gather(asarray(array), indices, axis=axis)


def take_along_axis(array: tf.Tensor, indices: tf.Tensor, axis: int) -> tf.Tensor:
    if axis == indices.shape.rank - 1:
        return tf.gather(array, indices, axis=axis, batch_dims=axis)
    return tf.experimental.numpy.take_along_axis(array, indices, axis)


def pick(array: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
    return tf.gather(array, index, batch_dims=1)


def put(state: tf.Tensor, slot: tf.Tensor, contents: tf.Tensor) -> tf.Tensor:
    rows, slots, _ = shape(state)
    # Rules also run for moves that are then discarded, whose slot may not exist.
    inside = tf.clip_by_value(tf.cast(slot, tf.int32), 0, slots - 1)
    old = pick(state, inside)
    new = tf.where((inside == tf.cast(slot, tf.int32))[:, None], contents, old)
    return tf.tensor_scatter_nd_update(state, tf.stack([tf.range(rows), inside], axis=1), new)


def either(chosen: tf.Tensor, array: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
    # Copies whole rows, where `tf.where` would broadcast the condition to every number.
    return tf.raw_ops.Select(condition=chosen, x=array, y=other)


def __getattr__(name: str) -> Any:
    return getattr(tf.experimental.numpy, name)
