"""Word tokens, made by the same tensorflow-text ops for counting, training and serving."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import tensorflow as tf
import tensorflow_text as text

from worldstep.data.worlds.codecs.graph import string_table

PAD, START, STOP = range(3)
_SPECIAL = ("<pad>", "<start>", "<stop>")


def split_words(sentences: tf.Tensor, phrases: Sequence[str]) -> tf.RaggedTensor:
    """Adds a ragged axis of words, without case or punctuation. A phrase becomes one word."""
    spaced = _normalize(sentences)
    for phrase in phrases:
        pattern = r"\b" + " ".join(map(re.escape, phrase.split())) + r"\b"
        spaced = tf.strings.regex_replace(spaced, pattern, phrase.replace(" ", "_"))
    return text.WhitespaceTokenizer().tokenize(spaced)


def word_counts(sentences: tf.Tensor) -> tf.Tensor:
    """Counts each sentence's words, int32[batch], without the memory that splitting them takes."""
    spaced = tf.strings.strip(_normalize(sentences))
    spaces = tf.strings.length(spaced) - tf.strings.length(
        tf.strings.regex_replace(spaced, " ", "")
    )
    return tf.where(spaced == "", 0, spaces + 1)


def _normalize(sentences: tf.Tensor) -> tf.Tensor:
    """Folds case, and turns whatever parts two words into one space."""
    folded = text.case_fold_utf8(text.coerce_to_structurally_valid_utf8(sentences))
    return tf.strings.regex_replace(folded, r"[^\pL\pM\pN]+", " ")


def host_words(sentences: Sequence[str], phrases: Sequence[str]) -> dict[str, list[str]]:
    """Each distinct sentence's words."""
    distinct = list(dict.fromkeys(sentences))
    rows = split_words(tf.constant(distinct, tf.string), phrases).to_list()
    return {line: [w.decode() for w in row] for line, row in zip(distinct, rows, strict=True)}


class Tokenizer:
    """Ids are the special tokens, `reserved`, the words seen often enough, and last `unknown`."""

    def __init__(
        self,
        counts: Mapping[str, int],
        phrases: Sequence[str] = (),
        reserved: Sequence[str] = (),
        min_count: int = 1,
    ) -> None:
        ranked = Counter(dict(sorted(counts.items()))).most_common()
        common = [word for word, count in ranked if count >= min_count]
        self.words = list(dict.fromkeys([*_SPECIAL, *reserved, *common]))
        self.ids = {word: index for index, word in enumerate(self.words)}
        self.unknown = len(self.words)
        self.table = string_table(self.ids, missing=self.unknown)
        self._phrases = phrases

    def tokenize(self, sentences: tf.Tensor) -> tf.RaggedTensor:
        return tf.ragged.map_flat_values(self.table.lookup, split_words(sentences, self._phrases))
