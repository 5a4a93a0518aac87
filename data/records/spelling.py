"""Corrects a word that is one typing error away from a known one, inside a graph."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from worldstep.data.worlds.codecs.graph import string_table

NO_WORD = -1

_SHORTEST, _LONGEST = 2, 20  # characters in a word that may be corrected
_ANY = "*"  # No word has it, since punctuation parts words.
_LETTERS = 26.0  # A slip that types one particular letter is this much rarer than the others.


class Speller:
    """A noisy channel: it picks the word for which a word's frequency times the slip's is highest.

    The slips are a missing, extra or wrong letter, and two letters swapped. A digit is never
    supplied or replaced, since that would change a number.

    Args:
        words: The known words.
        ranks: Each one's rank by frequency, from 1. By Zipf's law, it stands for the frequency.
    """

    def __init__(self, words: Sequence[str], ranks: Sequence[float]) -> None:
        patterns: dict[str, int] = {}
        for index in sorted(range(len(words)), key=lambda index: ranks[index]):
            word = words[index]
            blanked = (
                word[:at] + _ANY + word[at + 1 :] for at, c in enumerate(word) if c.isalpha()
            )
            for pattern in (word, *blanked):
                patterns.setdefault(pattern, index)
        self.table = string_table(patterns, missing=NO_WORD)
        self._ranks = np.array([np.inf, *ranks], np.float32)

    def correct(self, words: tf.Tensor) -> tf.Tensor:
        """Returns the index of the known word that each of string[words] meant, or NO_WORD."""
        words = tf.where(tf.strings.length(words, "UTF8_CHAR") <= _LONGEST, words, "")
        length = tf.strings.length(words, "UTF8_CHAR")[:, None]
        at = tf.range(_LONGEST + 1)[None]
        texts = tf.tile(words[:, None], [1, _LONGEST + 1])

        def piece(start: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
            start = tf.minimum(start, length)
            return tf.strings.substr(texts, start, size + 0 * start, "UTF8_CHAR")

        head, rest = piece(0 * at, at), piece(at + 2, tf.constant(_LONGEST))
        this, following = piece(at, tf.constant(1)), piece(at + 1, tf.constant(1))
        slips = [
            (1.0, [head, following, this, rest]),
            (1.0, [head, _ANY, this, following, rest]),
            (_LETTERS, [head, following, rest]),
            (_LETTERS, [head, _ANY, following, rest]),
        ]
        found = self.table.lookup(tf.concat([tf.strings.join(parts) for _, parts in slips], 1))
        rarity = np.repeat([rarity for rarity, _ in slips], _LONGEST + 1).astype(np.float32)
        best = tf.argmin(tf.gather(self._ranks, found + 1) * rarity, axis=1)
        return tf.where(length[:, 0] >= _SHORTEST, tf.gather(found, best, batch_dims=1), NO_WORD)
