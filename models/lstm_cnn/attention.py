"""Additive attention over rows of a table of keys, and its gradient."""

from typing import NamedTuple

import tensorflow as tf


class Attended(NamedTuple):
    context: tf.Tensor  # [rows, width]
    weights: tf.Tensor  # [rows, positions]
    mixed: tf.Tensor  # [rows, positions, width]


class Slopes(NamedTuple):
    query: tf.Tensor
    keys: tf.Tensor  # as keys alone: `as_values` gives the rest
    energy: tf.Tensor


def attend(
    query: tf.Tensor, keys: tf.Tensor, energy: tf.Tensor, penalty: tf.Tensor | None = None
) -> Attended:
    """`keys` is [rows, positions, width], and is the values too. `energy` is [width, 1]."""
    rows, positions, width = tf.shape(keys)[0], tf.shape(keys)[1], energy.shape[0]
    # With the rows' shapes unknown, `keys + query[:, None]` takes up to three times as long.
    mixed = tf.gather(query, tf.broadcast_to(tf.range(rows)[:, None], [rows, positions]))
    mixed = tf.tanh(mixed + keys)
    scores = tf.reshape(_thin(tf.reshape(mixed, [-1, width]), energy), [rows, positions])
    weights = tf.nn.softmax(scores if penalty is None else scores + penalty)
    return Attended(tf.squeeze(_thin(tf.expand_dims(weights, 1), keys), 1), weights, mixed)


def slopes(
    d_context: tf.Tensor, weights: tf.Tensor, mixed: tf.Tensor, keys: tf.Tensor, energy: tf.Tensor
) -> Slopes:
    """Of the loss, given its slope at `attend`'s context."""
    d_weights = tf.squeeze(_thin(keys, tf.expand_dims(d_context, 2)), 2)
    d_scores = weights * (d_weights - tf.reduce_sum(weights * d_weights, 1, keepdims=True))
    d_energy = _thin(tf.reshape(d_scores, [1, -1]), tf.reshape(mixed, [-1, energy.shape[0]]))
    d_mixed = tf.reshape(d_scores, [-1, 1]) @ tf.reshape(energy, [1, -1])
    d_sum = tf.raw_ops.TanhGrad(y=mixed, dy=tf.reshape(d_mixed, tf.shape(mixed)))
    return Slopes(tf.reduce_sum(d_sum, 1), d_sum, tf.reshape(d_energy, [-1, 1]))


def as_values(weights: tf.Tensor, d_contexts: tf.Tensor) -> tf.Tensor:
    """The keys' slope as values, over several uses: both arguments are [rows, uses, ...]."""
    return _thin(tf.transpose(weights, [0, 2, 1]), d_contexts)


def _thin(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """A product that oneDNN leaves alone: with a vector or many small matrices, it is slower."""
    return tf.raw_ops.BatchMatMulV3(x=left, y=right, Tout=tf.float32)
