"""The pointer's tokens: words with their typing errors corrected, and numbers of any size."""

from collections.abc import Mapping
from itertools import chain

import numpy as np
import tensorflow as tf

from worldstep.data.records import numerals
from worldstep.data.records.spelling import NO_WORD, Speller
from worldstep.data.records.tokenizer import STOP, Tokenizer, split_words
from worldstep.models.compact.config import PointerConfig
from worldstep.models.compact.row_tables import RowTables

LARGE_NUMBER = "<number>"
CONNECTORS = ("and", "then")

_RESERVED_RANK = 10  # A reserved word's own frequency is not stored.
_RARE, _FAR_COMMONER = 4, 100  # Such a rare word is a misspelling of such a commoner one.


class PointerTokenizer(Tokenizer):
    """An id above `unknown` is a number that is not in the vocabulary: `unknown` plus its value."""

    def __init__(self, config: PointerConfig, tables: RowTables, counts: Mapping[str, int]) -> None:
        world = tables.world
        named = [*tables.names, *chain(*world.mirror_words), *world.order_words, *CONNECTORS]
        reserved = list(dict.fromkeys([*named, *numerals.VALUES, LARGE_NUMBER]))
        if config.spelling:
            counts = _without_misspellings(counts)
        super().__init__(counts, world.phrases, reserved, config.min_word_count)

        self.largest = max(tables.slots, tables.counts, config.history)  # that has a link
        values = [numerals.VALUES.get(word, 0) for word in (*self.words, "")]
        self._values = np.array(values, np.int32)
        common = len(self.words) - STOP - 1 - len(reserved)
        ranks = [
            *(len(self.words) if self._is_large(word) else _RESERVED_RANK for word in reserved),
            *range(1, common + 1),
        ]
        self.speller = Speller(self.words[STOP + 1 :], ranks) if config.spelling else None

    def tokenize(self, sentences: tf.Tensor) -> tf.RaggedTensor:
        return tf.ragged.map_flat_values(self.look_up, split_words(sentences, self._phrases))

    def look_up(self, words: tf.Tensor) -> tf.Tensor:
        """Returns the id of each of string[words]."""
        ids = self.table.lookup(words)
        missing = tf.where(ids == self.unknown)
        words = tf.gather_nd(words, missing)
        is_number = tf.strings.regex_full_match(words, numerals.DIGITS)
        digits = tf.strings.regex_replace(tf.where(is_number, words, "0"), "[a-z]", "")
        found = self.unknown + tf.strings.to_number(digits, tf.int32)
        if self.speller:
            meant = self.speller.correct(words)
            found = tf.where(is_number | (meant == NO_WORD), found, meant + STOP + 1)
        return tf.tensor_scatter_nd_update(ids, missing, found)

    def values(self, tokens: tf.Tensor) -> tf.Tensor:
        """Returns the number that each token stands for, or 0."""
        known = tf.gather(self._values, tf.minimum(tokens, self.unknown))
        return tf.maximum(known, tokens - self.unknown)

    def rows(self, tokens: tf.Tensor) -> tf.Tensor:
        """Returns each token's row in an embedding. Numbers that name no slot all share one."""
        is_large = self.values(tokens) > self.largest
        return tf.where(is_large, self.ids[LARGE_NUMBER], tf.minimum(tokens, self.unknown))

    def _is_large(self, word: str) -> bool:
        return numerals.VALUES.get(word, 0) > self.largest


def _without_misspellings(counts: Mapping[str, int]) -> Mapping[str, int]:
    """Leaves out the errors that training repeats a few times, so that they too are corrected."""
    common = sorted((w for w in counts if counts[w] >= _FAR_COMMONER), key=lambda w: -counts[w])
    rare = [word for word, count in counts.items() if count <= _RARE]
    if not (common and rare):
        return counts
    meant = Speller(common, range(1, len(common) + 1)).correct(tf.constant(rare)).numpy()
    wrong = {
        word
        for word, index in zip(rare, meant, strict=True)
        if index != NO_WORD and counts[common[index]] >= _FAR_COMMONER * counts[word]
    }
    return {word: count for word, count in counts.items() if word not in wrong}
