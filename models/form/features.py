"""Everything that the head is given about the words of a turn."""

from typing import NamedTuple

import tensorflow as tf

from worldstep.models.form.near_matches import NearMatcher
from worldstep.models.form.tables import Tables
from worldstep.models.form.words import NUMBER_WORDS, SpanKeys, Words, shapes_of


class Facts(NamedTuple):
    """The integers that describe each word. Every field is int32[words], but for `keys`."""

    step: tf.Tensor
    speaker: tf.Tensor
    shape: tf.Tensor
    near: tf.Tensor  # This and the next two are the fields of `NearMatches`.
    near_width: tf.Tensor
    similarity: tf.Tensor
    keys: tf.Tensor  # [words, spans]

    def packed(self) -> tf.Tensor:
        """Returns int32[words, columns]."""
        return tf.concat([tf.stack(self[:-1], -1), self.keys], -1)

    @staticmethod
    def unpack(packed: tf.Tensor) -> "Facts":
        single = len(Facts._fields) - 1
        return Facts._make([*tf.unstack(packed[..., :single], single, -1), packed[..., single:]])

    @staticmethod
    def columns(tables: Tables) -> int:
        return len(Facts._fields) - 1 + len(tables.widths)


class FactFinder:
    def __init__(self, tables: Tables) -> None:
        self.span_keys = SpanKeys(len(tables.widths) - NUMBER_WORDS)
        self._near = NearMatcher(tables.texts)

    def __call__(self, words: Words) -> Facts:
        return Facts(
            words.step, words.speaker, shapes_of(words), *self._near(words), self.span_keys(words)
        )
