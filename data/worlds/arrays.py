"""Lets one set of rules run on NumPy arrays and on tensors."""

import functools
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # np.ndarray on the host, tf.Tensor in a graph


def namespace(array: Array) -> Any:
    """Returns the NumPy API for this kind of array, so that one rule serves arrays and tensors.

    That is `numpy` for a NumPy array, and a module with the same functions for a tensor.

    Example:
        >>> state = np.array([0, 2])
        >>> worldstep.namespace(state).where(state > 0, 0, 1).tolist()
        [1, 0]
    """
    if isinstance(array, np.ndarray):
        return np
    return _tensor_namespace()


@functools.cache
def _tensor_namespace() -> Any:
    from worldstep.data.worlds import tensor_ops

    return tensor_ops


def pick(array: Array, index: Array) -> Array:
    """Returns `array[row, index[row]]` for each row. `index` is [batch].

    Example:
        >>> worldstep.pick(np.array([[1, 2], [3, 4]]), np.array([1, 0])).tolist()
        [2, 3]
    """
    if isinstance(array, np.ndarray):
        return array[np.arange(len(array)), index]
    return namespace(array).pick(array, index)


def put(state: Array, slot: Array, contents: Array) -> Array:
    """Returns a copy of `state` in which one slot of each row is replaced.

    Args:
        state: int32[batch, slots, fields].
        slot: int32[batch], the slot to replace in each row.
        contents: int32[batch, fields], what to put there.

    Example:
        >>> worldstep.put(np.array([[[1], [2]]]), np.array([1]), np.array([[9]])).tolist()
        [[[1], [9]]]
    """
    if isinstance(state, np.ndarray):
        changed = state.copy()
        changed[np.arange(len(state)), slot] = contents
        return changed
    return namespace(state).put(state, slot, contents)


def either(chosen: Array, array: Array, other: Array) -> Array:
    """Returns the rows of `array` that bool[batch] marks, and those of `other` elsewhere."""
    if isinstance(array, np.ndarray):
        return np.where(chosen.reshape(-1, *[1] * (array.ndim - 1)), array, other)
    return namespace(array).either(chosen, array, other)
