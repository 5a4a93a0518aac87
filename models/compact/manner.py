"""Lets a word such as "cautiously" wrap each move of a plain path in actions that change nothing.

Erasing a path's loops leaves the plain path, so training needs no labels for either part.
"""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from worldstep.data.worlds.base import END, World

# The kinds of action. Each turn is a further kind, and the start of a path counts as the first.
NOTHING, ADVANCE = range(2)

_RELUCTANCE = 6.0  # the logit of going on with the plain path, which an insertion must beat
_SHARPNESS = 4.0  # Scales the logits outside training, as the penalty keeps them small.
# L1 penalties, in units of `sparsity`. The second grows with a word's frequency, so that a new
# pattern goes to the new word of its example, and not to the familiar words around it.
_PENALTY, _PENALTY_IF_COMMONEST = 1.0, 5.0
_LAST_WEIGHT = 0.4  # A pattern is tied to the move that follows it, unless the data says otherwise.
RATE = 40.0  # multiplies the learning rate, as a rare word's weights have far to grow in few steps


class Place(NamedTuple):
    """Where a step stands between two moves of the plain path. Each field is int32."""

    last: tf.Tensor  # the kind of the move before it
    pending: tf.Tensor  # the kind of the move after it
    inserted: tf.Tensor  # the actions that have been inserted since the move before


def action_kinds(world: World) -> NDArray[np.int32]:
    """Tells turns from the other moves, by trying each."""
    start, actions = world.parse(world.example_state), np.arange(len(world.actions), dtype=np.int32)
    after = world.apply(np.repeat(start[None], len(actions), axis=0), actions)
    turns = after[:, :, -1].max(axis=1) != start[:, -1].max()
    kinds = np.where(actions == END, NOTHING, ADVANCE + turns * np.cumsum(turns))
    return kinds.astype(np.int32)


def plain_steps(states: tf.Tensor, actions: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Marks the steps, bool[batch, steps], that remain when each path's loops are erased.

    `states` is int32[batch, steps, slots, fields], the state before each action.
    """
    size, steps, slots, fields = keras.ops.shape(states)
    # Equal states have equal sums, which wrap around, and unequal ones almost never do.
    factors = tf.random.stateless_uniform([slots * fields], [0, 0], 0, 2**31 - 1, tf.int32)
    digest = tf.reduce_sum(tf.reshape(states, [size, steps, -1]) * factors, axis=2)
    step = tf.range(steps)
    same = (digest[:, :, None] == digest[:, None]) & (step < lengths[:, None, None])
    last_visit = tf.reduce_max(tf.where(same, step, -1), axis=2)

    # The plain path leaves each of its states as the whole path last left it.
    def leaving(at: tf.Tensor, now: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        return tf.where(at < now[0], now[1], at)

    exits = tf.scan(leaving, (step, tf.transpose(last_visit)), last_visit[:, 0])
    is_exit = (tf.transpose(exits) == step) & (step < lengths[:, None])
    # A loop may hold the same move. The earliest counts, so that a loop after a turn stays whole.
    same &= actions[:, :, None] == actions[:, None]
    is_first = ~tf.reduce_any(same & (step < step[:, None]), axis=2)
    return is_first & tf.reduce_any(same & is_exit[:, None], axis=2) & (step < lengths[:, None])


def latest_before(marked: tf.Tensor) -> tf.Tensor:
    """Returns the latest marked step before each one, or -1. Both are [batch, steps]."""
    step = tf.range(tf.shape(marked)[1])
    return tf.reduce_max(tf.where(marked[:, None] & (step < step[:, None]), step, -1), axis=2)


def places_along(plain: tf.Tensor, kinds: tf.Tensor) -> Place:
    """Returns each step's place, given `plain_steps` and its action's kind, all [batch, steps]."""
    step, before = tf.range(tf.shape(plain)[1]), latest_before(plain)
    ahead = tf.where(plain[:, None] & (step >= step[:, None]), step, tf.size(step))
    padded = tf.pad(kinds, [[0, 0], [1, 1]], constant_values=NOTHING)
    last, pending = (
        tf.gather(padded, at + 1, batch_dims=1) for at in (before, tf.reduce_min(ahead, axis=2))
    )
    return Place(last, pending, step - before - 1)


class _L1ByRow(keras.regularizers.Regularizer):
    def __init__(self, penalties: NDArray[np.float32]) -> None:
        self._penalties = penalties

    def __call__(self, weights: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(self._penalties * tf.abs(weights))


class Manner(keras.layers.Layer):
    """A table of what each word inserts. It sees only the kinds of the moves on either side."""

    def __init__(
        self, counts: NDArray[np.int64], kinds: NDArray[np.int32], longest: int, sparsity: float
    ) -> None:
        """`counts` has each word's uses in training, and `longest` limits an insertion."""
        super().__init__(name="manner")
        self._shape = longest, int(kinds.max()) + 1, len(kinds) - 1
        frequency = (counts[:, None] / max(1, counts.max())).astype(np.float32)
        penalty = sparsity * (_PENALTY + _PENALTY_IF_COMMONEST * frequency)
        self.insertions = self.add_weight(
            (len(counts), 2 * int(np.prod(self._shape))),
            "zeros",
            regularizer=_L1ByRow(penalty),
            name="insertions",
        )
        self.built = True

    def log_probabilities(self, insertions: tf.Tensor, place: Place, training: bool) -> tf.Tensor:
        """Returns [batch, steps, actions], where END's column means "go on with the plain path".

        `insertions` is the sum of a command's rows, and `place`'s fields are [batch, steps].
        """
        longest, kinds, moves = self._shape
        last, pending = tf.one_hot(place.last, kinds), tf.one_hot(place.pending, kinds)
        around = tf.concat([_LAST_WEIGHT * last, pending], axis=2)
        features = tf.one_hot(place.inserted, longest)[:, :, :, None] * around[:, :, None]
        features = tf.reshape(features, [*keras.ops.shape(place.last), longest * 2 * kinds])
        logits = features @ tf.reshape(insertions, [-1, longest * 2 * kinds, moves])
        logits = tf.pad(logits, [[0, 0], [0, 0], [1, 0]], constant_values=_RELUCTANCE)
        return tf.nn.log_softmax(logits * (1.0 if training else _SHARPNESS))
