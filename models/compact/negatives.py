"""Alters training instructions so that they cannot be carried out, for the model to reject."""

from dataclasses import replace

import numpy as np
import tensorflow as tf

from worldstep.data.records import numerals
from worldstep.data.records.tokenizer import PAD, STOP
from worldstep.data.worlds.base import Action
from worldstep.models.compact.pointer_tokenizer import PointerTokenizer
from worldstep.models.compact.row_tables import NONE, RowTables

_BEYOND = 3  # A number may be replaced by one this far past the last slot.


class Negatives:
    """Each method takes int32[batch, words], and returns a row as it was if it cannot alter it."""

    def __init__(self, tables: RowTables, tokenizer: PointerTokenizer) -> None:
        self._tables, self._tokenizer = tables, tokenizer
        self._numbers = min(numerals.LARGEST_SPELLED, tables.slots + _BEYOND)
        self._numerals = np.array([[tokenizer.ids[w] for w in f] for f in numerals.FORMS], np.int32)
        self._form_of = np.zeros(tokenizer.unknown + 1, np.int32)
        self._form_of[self._numerals] = np.arange(len(self._numerals))[:, None]

        # For each action and each number that it holds: the action with another in its place.
        actions = tables.world.actions
        ids = {replace(action, value_text=""): index for index, action in enumerate(actions)}
        self._held = np.stack([tables.first, tables.second, tables.count], axis=1) + 1
        self._renumbered = np.array(
            [
                [
                    [_renumbered(ids, a, part, n + 1) for n in range(self._numbers)]
                    for part in range(3)
                ]
                for a in actions
            ],
            np.int32,
        )

    def nonsense(self, tokens: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """Keeps a few words in another order, among unknown and random ones."""
        unknown, shape = self._tokenizer.unknown, tf.shape(tokens)
        kind, word, order, cut = tf.unstack(
            tf.random.stateless_uniform([4, *tf.unstack(shape)], seed)
        )
        random = STOP + 1 + tf.cast(word * (unknown - STOP - 1), tf.int32)
        shuffled = tf.gather(tokens, tf.argsort(tf.where(tokens > STOP, order, 2.0)), batch_dims=1)
        kept = tf.roll(shuffled, 1, axis=1)
        words = tf.where(kind < 0.45, unknown, tf.where(kind < 0.65, random, kept))
        count = tf.reduce_sum(tf.cast(tokens > STOP, tf.float32), axis=1, keepdims=True)
        end, column = 1 + tf.cast(tf.math.ceil(count * cut[:, :1]), tf.int32), tf.range(shape[1])
        words = tf.where(column < end, words, tf.where(column == end, STOP, PAD))
        return tf.where(column == 0, tokens, words)

    def absent_value(
        self, tokens: tf.Tensor, state: tf.Tensor, action: tf.Tensor, seed: tf.Tensor
    ) -> tf.Tensor:
        """Replaces the name of something in the state with that of a value that is not there."""
        tables = self._tables
        value = tokens - STOP  # The names come first in the vocabulary.
        pairs = zip(tables.numbers, tables.visible, strict=True)
        held = tf.concat([tf.gather(numbers, state[:, :, at]) for numbers, at in pairs], axis=1)
        present, said = (
            tf.reduce_max(tf.one_hot(each, tables.values), axis=1) > 0 for each in (held, value)
        )
        every = tf.range(tables.values)
        other = (every > 0) & (every != tf.gather(tables.value, action)[:, None])
        old = _any_of(other & present & said, tf.random.fold_in(seed, 0))[:, None]
        new = _any_of(other & ~present & ~said, tf.random.fold_in(seed, 1))[:, None]
        return tf.where((value == old) & (old > 0) & (new > 0), new + STOP, tokens)

    def illegal_number(
        self, tokens: tf.Tensor, state: tf.Tensor, action: tf.Tensor, seed: tf.Tensor
    ) -> tf.Tensor:
        """Replaces the number of the action's slot or amount with one that makes it illegal."""
        values, held = self._tokenizer.values(tokens), tf.gather(self._held, action)
        matches = (values[:, :, None] == held[:, None]) & (held[:, None] > 0)  # [batch, words, 3]
        match = _any_of(tf.reshape(matches, [tf.shape(tokens)[0], -1]), tf.random.fold_in(seed, 0))
        others = tf.gather(tf.gather(self._renumbered, action), match % 3, batch_dims=1)
        legal = tf.pad(self._tables.world.legal(state), [[0, 0], [1, 0]])
        new = _any_of(~tf.gather(legal, others + 1, batch_dims=1), tf.random.fold_in(seed, 1))
        forms = tf.gather(self._form_of, tf.minimum(tokens, self._tokenizer.unknown))
        chosen = tf.maximum(new, 0)[:, None] + numerals.LARGEST_SPELLED * forms
        there = tf.range(tf.shape(tokens)[1]) == (match // 3)[:, None]
        return tf.where(
            there & (new >= 0)[:, None], tf.gather(self._numerals.ravel(), chosen), tokens
        )


def _any_of(allowed: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Returns a random column that is true in each row, or NONE."""
    draws = tf.where(allowed, tf.random.stateless_uniform(tf.shape(allowed), seed), -1.0)
    return tf.where(tf.reduce_any(allowed, 1), tf.argmax(draws, 1, tf.int32), NONE)


def _renumbered(ids: dict[Action, int], action: Action, part: int, number: int) -> int:
    """Returns the action's id with one slot or its amount changed, or NONE if there is none."""
    slots = tuple(number - 1 if at == part else slot for at, slot in enumerate(action.slots))
    changed = Action(action.verb, slots, number if part == 2 else action.value, "", action.field)
    return ids.get(changed, ids.get(replace(changed, slots=slots[::-1]), NONE))
