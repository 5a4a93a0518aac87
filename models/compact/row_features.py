"""The pointer's features of a row and its history, which do not depend on the instruction."""

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from worldstep.models.compact.row_tables import NONE, RowTables
from worldstep.models.policy import NO_ACTION, TurnHistory

HISTORY_FEATURES = 11  # the ways in which an action can relate to an earlier turn


class RowFeatures:
    """Describes each earlier turn twice: by how long ago it was, and by its step number.

    `count` is the latest turn's step number, if that can be more than the turns in `past`.
    """

    def __init__(
        self, tables: RowTables, state: tf.Tensor, past: TurnHistory, count: tf.Tensor | None = None
    ) -> None:
        self._tables, self._actions = tables, past.past_actions
        self.now = self._numbered(state)  # [batch, slots, fields]
        self._then = self._numbered(past.past_states)  # [batch, turns, slots, fields]
        turns = self._actions.shape[1]
        self._count = tf.reduce_sum(tf.cast(self._actions != NO_ACTION, tf.int32), axis=1)
        latest = self._count if count is None else count
        # [batch, number, lag]
        self._by_number = tf.one_hot(latest[:, None] - 1 - tf.range(turns), turns)
        # Each [batch, turns, slots], one-hot.
        self._first, self._second = (
            tf.one_hot(self._part(part), tables.slots, dtype=tf.int32)
            for part in (tables.first, tables.second)
        )
        # Each [batch, turns, fields]: what those slots held.
        self._held_first, self._held_second = (
            tf.reduce_sum(slot[..., None] * self._then, 2) for slot in (self._first, self._second)
        )

    def of_slots(self) -> tf.Tensor:
        """Returns each slot's features, [batch, slots, features]."""
        now = self.now
        size, slots, fields = keras.ops.shape(now)
        kinds = tf.gather(self._tables.kinds, now)
        features = [
            tf.reshape(kinds, [size, slots, fields * kinds.shape[-1]]),
            _floats(_alike(now[:, :, :1], now[:, :, 1:])),
            self._past_roles(),
        ]
        return tf.concat(features, axis=2)

    def ranks(self, among_alike: bool) -> tf.Tensor:
        """Returns int32[batch, slots, ranks], the number of slots on each side of each slot.

        With `among_alike`, it also counts only the slots that are filled or empty as this one is,
        and only those that match its first field.
        """
        first = self.now[:, :, 0]
        keys = [0 * first, tf.minimum(first, 1), first] if among_alike else [0 * first]
        keys = tf.stack(keys, axis=2)
        same = tf.cast(keys[:, :, None] == keys[:, None], tf.int32)  # [batch, slots, slots, keys]
        before = tf.reduce_sum(same * np.tri(first.shape[1], k=-1, dtype=np.int32)[..., None], 2)
        return tf.concat([before, tf.reduce_sum(same, axis=2) - before - 1], axis=2)

    def of_episode(self) -> tf.Tensor:
        """Returns the features of the earlier actions, [batch, features]."""
        tables = self._tables
        after = tf.concat([self.now[:, None], self._then[:, :-1]], axis=1)[..., 0]
        parts = [
            _floats(tf.reduce_any((self._first > 0) & (after == 0), 2, keepdims=True)),  # emptied
            tf.one_hot(self._part(tables.verb), tables.verbs),
            tf.one_hot(self._part(tables.count), tables.counts),
            tf.one_hot(self._part(tables.offset), 2 * tables.slots - 1),
        ]
        turns = self._twice(tf.concat(parts, axis=2))
        turns = tf.reshape(turns, [-1, turns.shape[1] * turns.shape[2]])
        return tf.concat([turns, tf.one_hot(self._count, self._actions.shape[1] + 1)], axis=1)

    def held_before(self) -> tf.Tensor:
        """Returns [batch, features]: which fields the last action's slots had filled before it.

        That decides whether it can be undone. A pour can be, if the other beaker was empty.
        """
        return _floats(tf.concat([self._held_first[:, 0], self._held_second[:, 0]], axis=1) > 0)

    def history_features(self) -> tf.Tensor:
        """Returns [batch, turns, relations, actions]: how each action repeats or undoes a turn."""
        tables, known = self._tables, self._actions != NO_ACTION
        alike = np.pad(tables.action_relations, [(1, 0), (0, 0), (0, 0)])
        moved = _of_actions(self.now[:, None, :, 0], tables.first)
        undoing = [
            _alike(moved, _of_actions(self._then[..., 0], tables.second)),
            _alike(_of_actions(self._then[..., 0], tables.first), tables.value),
            _alike(self._held_first[:, :, :1], tables.value),
        ]
        undoing = _floats(tf.stack(undoing, axis=2) & known[:, :, None, None])
        return tf.concat([tf.gather(alike, self._actions + 1), undoing], axis=2)

    def by_lag(self, twice: tf.Tensor) -> tf.Tensor:
        """Adds each turn's two descriptions: [batch, 2 * turns, n] to [batch, turns, n]."""
        by_lag, by_number = tf.split(twice, 2, axis=1)
        return by_lag + tf.matmul(self._by_number, by_number, transpose_a=True)

    def _past_roles(self) -> tf.Tensor:
        """Returns [batch, slots, features]: each slot's role in each turn."""
        now, then = self.now[:, None], self._then
        verb = tf.one_hot(self._part(self._tables.verb), self._tables.verbs)[:, :, None]
        # A row may shrink, so a place can also be the same by its distance from the last thing.
        growth = _filled(now) - _filled(then)
        first = self._part(self._tables.first)
        from_end = tf.where(first == NONE, NONE, first + growth)
        flags = [
            _alike(now, self._held_first[:, :, None]),
            _alike(now, self._held_second[:, :, None]),
            _alike(now[..., :1], self._part(self._tables.value)[:, :, None, None]),
            _alike(now[..., :1], then[..., :1]),
            then[..., :1] > 0,
        ]
        features = [
            _floats(self._first)[..., None] * verb,
            _floats(self._second)[..., None] * verb,
            tf.one_hot(from_end, self._tables.slots)[..., None],
            _floats(tf.concat(flags, axis=3)),
        ]
        played = tf.concat(features, axis=3)
        turns, slots, count = self._actions.shape[1], self._tables.slots, played.shape[3]
        played = self._twice(tf.reshape(played, [-1, turns, slots * count]))
        played = tf.transpose(tf.reshape(played, [-1, 2 * turns, slots, count]), [0, 2, 1, 3])
        return tf.reshape(played, [-1, slots, 2 * turns * count])

    def _twice(self, by_lag: tf.Tensor) -> tf.Tensor:
        return tf.concat([by_lag, self._by_number @ by_lag], axis=1)

    def _part(self, part: NDArray[np.int32]) -> tf.Tensor:
        """Looks up one part of each earlier action, such as its verb, as int32[batch, turns]."""
        return tf.gather(np.pad(part, (1, 0), constant_values=NONE), self._actions + 1)

    def _numbered(self, states: tf.Tensor) -> tf.Tensor:
        pairs = zip(self._tables.numbers, self._tables.visible, strict=True)
        numbered = tf.stack([tf.gather(numbers, states[..., i]) for numbers, i in pairs], axis=-1)
        shape = [*states.shape[:-2], self._tables.slots, len(self._tables.visible)]
        return tf.ensure_shape(numbered, shape)


def _of_actions(by_slot: tf.Tensor, slot: NDArray[np.int32]) -> tf.Tensor:
    """Maps [batch, turns, slots] to [batch, turns, actions], with 0 if an action has no slot."""
    chosen = (np.arange(by_slot.shape[2])[:, None] == slot).astype(np.float32)
    flat = tf.reshape(_floats(by_slot), [-1, by_slot.shape[2]]) @ chosen
    return tf.cast(tf.reshape(flat, [-1, by_slot.shape[1], len(slot)]), tf.int32)


def _filled(states: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.minimum(states[..., 0], 1), axis=-1)


def _alike(values: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    return tf.equal(values, others) & (values > 0)  # `==` would lose the static shape


def _floats(values: tf.Tensor) -> tf.Tensor:
    return tf.cast(values, tf.float32)
