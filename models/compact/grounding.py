"""Checks by rule that an action accounts for the words of its instruction."""

from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from worldstep.data.records import numerals
from worldstep.data.records.tokenizer import STOP
from worldstep.models.compact.pointer_tokenizer import PointerTokenizer
from worldstep.models.compact.row_features import RowFeatures
from worldstep.models.compact.row_tables import NONE, RowTables
from worldstep.models.policy import TurnHistory

_ORDINALS = [word for form in numerals.FORMS[1::2] for word in form]
_UNDO, _LAST_STEP = ("undo", "revert", "reverse"), ("that", "it", "this")


class Grounding:
    """Each method takes tokens, int32[batch, words], and returns bool[batch]."""

    def __init__(self, tables: RowTables, tokenizer: PointerTokenizer) -> None:
        self._tables, self._tokenizer = tables, tokenizer

    def has_unknown_word(self, tokens: tf.Tensor) -> tf.Tensor:
        return tf.reduce_any(tokens == self._tokenizer.unknown, axis=1)

    def has_unknown_verb(self, tokens: tf.Tensor) -> tf.Tensor:
        """Whether an unknown word stands before "the" or "it", as a verb or a preposition does."""
        governs = self._is_one_of(tokens[:, 1:], ("the", "it", "them"))
        return tf.reduce_any((tokens[:, :-1] == self._tokenizer.unknown) & governs, axis=1)

    def names_absent_value(
        self, tokens: tf.Tensor, state: tf.Tensor, action: tf.Tensor
    ) -> tf.Tensor:
        """Whether a value is named that is there neither before the action nor after it."""
        tables = self._tables
        both = tf.concat([state, tables.world.apply(state, action)], axis=1)
        pairs = zip(tables.numbers, tables.visible, strict=True)
        held = tf.concat([tf.gather(numbers, both[:, :, at]) for numbers, at in pairs], axis=1)
        value = tokens - STOP  # The names come first in the vocabulary.
        return _any_missing(tf.where(value < tables.values, value, 0), held)

    def names_stray_number(
        self, tokens: tf.Tensor, state: tf.Tensor, action: tf.Tensor
    ) -> tf.Tensor:
        """Whether a number is none of the action's places, ranks, amounts or distances."""
        tables = self._tables
        slots = tf.gather(np.stack([tables.first, tables.second], axis=1), action)  # [batch, 2]
        ranks = RowFeatures(tables, state, TurnHistory.empty(state, 1)).ranks(among_alike=True)
        places = tf.gather(ranks, tf.maximum(slots, 0), batch_dims=1) + 1  # [batch, 2, ranks]
        places = tf.where(slots[:, :, None] == NONE, 0, places)
        distance = np.where(tables.second == NONE, 0, abs(tables.second - tables.first))
        others = tf.gather(np.stack([tables.count + 1, distance], 1).astype(np.int32), action)
        # "One" is mostly a pronoun.
        skipped = (tokens == self._tokenizer.ids["one"]) | self._numbers_a_step(tokens)
        said = tf.where(skipped, 0, self._tokenizer.values(tokens))
        return _any_missing(said, tf.concat([places[:, 0], places[:, 1], others], axis=1))

    def names_later_step(self, tokens: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        """Whether a step is named that has not happened. `count` is the latest one's number."""
        is_later = self._tokenizer.values(tokens) > count[:, None]
        return tf.reduce_any(is_later & self._numbers_a_step(tokens), axis=1)

    def fails_to_undo(
        self, tokens: tf.Tensor, state: tf.Tensor, action: tf.Tensor, past_states: tf.Tensor
    ) -> tf.Tensor:
        """Whether it ends in "undo that" or the like, and the action restores no earlier state."""
        undo, that = (self._is_one_of(tokens, words) for words in (_UNDO, _LAST_STEP))
        ends = tf.pad(tokens[:, 1:] == STOP, [[0, 0], [0, 1]])
        asks = undo & (ends | tf.roll(that & ends, -1, axis=1))
        same = tf.equal(self._tables.world.apply(state, action)[:, None], past_states)
        return tf.reduce_any(asks, 1) & ~tf.reduce_any(tf.reduce_all(same, axis=[2, 3]), 1)

    def _is_one_of(self, tokens: tf.Tensor, words: Iterable[str]) -> tf.Tensor:
        ids = [self._tokenizer.ids.get(word, NONE) for word in words]
        return tf.reduce_any(tokens[:, :, None] == ids, axis=2)

    def _numbers_a_step(self, tokens: tf.Tensor) -> tf.Tensor:
        """Marks the number in "step 3" and in "the third step", but not in "moves 1 step"."""
        is_step = tf.pad(self._is_one_of(tokens, ["step"]), [[0, 0], [1, 1]])
        is_ordinal = self._is_one_of(tokens, _ORDINALS)
        return is_step[:, :-2] | (is_step[:, 2:] & is_ordinal)


def _any_missing(said: tf.Tensor, known: tf.Tensor) -> tf.Tensor:
    """Whether a row of `said` has a positive number that its row of `known` lacks."""
    is_known = tf.reduce_any(tf.equal(said[:, :, None], known[:, None]), axis=2)
    return tf.reduce_any((said > 0) & ~is_known, axis=1)
