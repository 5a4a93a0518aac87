"""Chunks a command into noun phrases, and says what each asks of an object.

Every word learns how descriptive it is. A phrase ends where a run of descriptive words does. The
words of the run give its filter, and those between it and the run before give its relation.
"""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from worldstep.data.records.tokenizer import PAD, STOP
from worldstep.models.compact.grid_tokenizer import BUILT_IN
from worldstep.models.compact.steering import Between

MAX_PHRASES = 6

# L1 penalties, in units of `sparsity`. With less, function words may form phrases of their own,
# and a colour may come to imply the shapes that it was seen with.
_PENALTIES = {"descriptive": 30.0, "defers": 10.0, "filters": 3.0}
_LARGEST_WEIGHT = 20.0
_SLIGHT = 1.0
_FIRST_DESCRIPTIVE = 0.05  # above 0, or no filter would get a gradient


class Phrases(NamedTuple):
    """Sums of word weights. Each is [batch, phrases, ...], and a penalty is never negative."""

    present: tf.Tensor  # 1 for the phrases that the command has
    filters: tf.Tensor  # a penalty for each value of an unordered field
    comparisons: tf.Tensor  # a penalty for each result of comparing an ordered field
    relations: tf.Tensor  # a penalty for each feature of a pair of objects
    offsets: tf.Tensor  # the rows and columns from this phrase's object to its owner
    defers: tf.Tensor  # 1 if it shares the previous phrase's owner, as after "and"
    is_it: tf.Tensor  # 1 if it is the pronoun
    all_read: tf.Tensor  # [batch]: 0 if the command has more than MAX_PHRASES, and otherwise 1

    def rounded(self) -> "Phrases":
        """Drops the slight penalties and offsets that training leaves, so a true fit scores 0."""
        penalties = {name: getattr(self, name) for name in ("filters", "comparisons", "relations")}
        kept = {name: tf.where(x < _SLIGHT, 0.0, x) for name, x in penalties.items()}
        return self._replace(offsets=tf.round(self.offsets), **kept)


class PhraseReader(keras.layers.Layer):
    def __init__(self, words: int, sizes: dict[str, int], sparsity: float) -> None:
        """`sizes` has the last dimension of the first three kinds of penalty in `Phrases`."""
        super().__init__(name="phrase_reader")
        self._unknown = words - 1

        def by_word(
            name: str, size: int, least: float, most: float, start: float = 0
        ) -> keras.Variable:
            return self.add_weight(
                (words, size),
                keras.initializers.Constant(start),
                regularizer=keras.regularizers.L1(sparsity * _PENALTIES.get(name, 1)),
                constraint=Between(least, most),
                name=name,
            )

        self.descriptive = by_word("descriptive", 1, 0, 1, _FIRST_DESCRIPTIVE)
        self.tables = [by_word(name, size, 0, _LARGEST_WEIGHT) for name, size in sizes.items()]
        self.tables += [by_word("offsets", 2, -_LARGEST_WEIGHT, _LARGEST_WEIGHT)]
        self.tables += [by_word("defers", 1, 0, 1)]
        self._built_in = [np.zeros((len(BUILT_IN), t.shape[1]), np.float32) for t in self.tables]
        # A superlative rules an object out if there is a greater one, or a lesser one.
        self._built_in[1][BUILT_IN.index("biggest"), 0::4] = _LARGEST_WEIGHT
        self._built_in[1][BUILT_IN.index("smallest"), 2::4] = _LARGEST_WEIGHT
        self.built = True

    def read(self, tokens: tf.Tensor, training: bool) -> Phrases:
        words, descriptive, ends = self._chunks(tokens, training)
        # [batch, phrases, words]: each word's share in each phrase, by the ends that precede it.
        number = tf.range(MAX_PHRASES, dtype=tf.float32)
        share = tf.nn.relu(
            1 - tf.abs(tf.cumsum(ends, 1, exclusive=True)[:, None] - number[:, None])
        )
        within, between = (share * kind[:, None] for kind in (descriptive, 1 - descriptive))
        filters, comparisons, relations, offsets, defers = (
            tf.cast(words > STOP, tf.float32)[:, :, None] * tf.gather(tf.concat(rows, 0), words)
            for rows in zip(self.tables, self._built_in, strict=True)
        )
        is_it = tf.cast(words == self._unknown + 1 + BUILT_IN.index("it"), tf.float32)
        return Phrases(
            tf.clip_by_value(tf.reduce_sum(ends, axis=1, keepdims=True) - number, 0, 1),
            within @ filters,
            within @ comparisons,
            between @ relations,
            between @ offsets,
            tf.minimum(between @ defers, 1),
            tf.minimum(within @ is_it[:, :, None], 1),
            tf.cast(tf.reduce_sum(ends, axis=1) <= MAX_PHRASES, tf.float32),
        )

    def _chunks(self, tokens: tf.Tensor, training: bool) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns the known words, how descriptive each is, and whether a phrase ends with it."""
        # An unknown word would split a phrase in two, so it is moved to the end as padding.
        is_unknown = tokens == self._unknown
        order = tf.argsort(tf.cast(is_unknown, tf.int32), stable=True)
        words = tf.gather(tf.where(is_unknown, PAD, tokens), order, batch_dims=1)
        by_word = tf.pad(self.descriptive[:, 0], [[0, len(BUILT_IN)]], constant_values=1.0)
        descriptive = tf.where(words > STOP, tf.gather(by_word, words), 0.0)
        if not training:
            descriptive = tf.round(descriptive)
        following = tf.pad(descriptive[:, 1:], [[0, 0], [0, 1]])
        return words, descriptive, descriptive * (1 - following)
