"""The probabilities of a slot's edits, and of the values that they lead to.

A slot is kept or cleared, or it takes a known value, another slot's value, the known value that
some words resemble, or a span of words. Several edits may give one value, and their probabilities
add up. So training needs no labels for spans, and no list of synonyms.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import tensorflow as tf

from worldstep.models.form.blocks import MASKED
from worldstep.models.form.tables import Tables
from worldstep.models.form.window import WINDOW, Window
from worldstep.models.form.words import NO_KEY, UNSET

_STARTS = 3  # A span's end is scored only for this many of its likeliest starts.
_FINALISTS = 6


@dataclass(frozen=True)
class Edits:
    """What the head makes of each slot at each step. Every tensor starts with [steps, slots]."""

    tables: Tables
    holds: tf.Tensor  # float[values, slots]
    window: Window
    old: tf.Tensor  # the keys of the values before the step
    log_probs: tf.Tensor  # [..., edits], in the order of the docstring; a span's are of its start
    end: tf.Tensor  # [..., words]: the score of a span that ends at each word, up to a constant
    span_bias: tf.Tensor  # [..., spans]
    known_bias: tf.Tensor  # [..., 1], for a span that spells a known value

    @property
    def keep(self) -> tf.Tensor:
        return self._parts[0][:, :, 0]

    def writing(self, targets: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the log-probability of writing any of `targets`, and whether the step says one.

        `targets` is int32[steps, slots, spellings], padded with `NO_KEY`.
        """
        each = tf.unstack(tf.where(targets == NO_KEY, NO_KEY - 1, targets), axis=2)
        spelt = tf.reduce_any([self.window.spells(keys) for keys in each], 0)
        log_probs, keys = self._outcomes(tf.where(spelt, self._starts, MASKED))
        right = tf.reduce_any([tf.equal(keys, wanted[:, :, None]) for wanted in each], 0)
        is_write = np.arange(keys.shape[2]) > 0
        written = tf.reduce_logsumexp(tf.where(right & is_write, log_probs, MASKED), 2)
        near = tf.reduce_any([self._resembling(wanted) for wanted in each], 0)
        said = tf.reduce_any((spelt | near) & (self.window.facts.step == 0)[:, None], 2)
        return written, said

    def best(self) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns the likeliest value's key and probability, and the old value's probability."""
        log_probs, keys = self._outcomes(self._starts)
        finalists = tf.gather(keys, tf.math.top_k(log_probs, _FINALISTS)[1], batch_dims=2)
        finalists = tf.concat([self.old[:, :, None], finalists], 2)
        same = tf.cast(tf.equal(finalists[..., None], keys[:, :, None]), tf.float32)
        totals = tf.matmul(same, tf.exp(log_probs)[..., None])[..., 0]
        # A list gains no item twice.
        others = self.tables.siblings & ~np.eye(len(self.tables.field), dtype=bool)
        winner = tf.gather(finalists, tf.argmax(totals, 2), batch_dims=2)
        held = tf.reduce_any((tf.equal(winner[:, :, None], self.old[:, None])) & others, 2)
        taken = tf.reduce_any((tf.equal(winner[:, :, None], winner[:, None])) & np.tril(others), 2)
        repeated = (held | taken) & (winner != UNSET)
        chance = tf.minimum(tf.reduce_max(totals, 2), 1)
        return tf.where(repeated, self.old, winner), chance, tf.minimum(totals[:, :, 0], 1)

    def evidence(self, keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Finds the words behind each slot's value: the first, how many, and which span it is.

        The count is 0 if there are none. The span is -1 if the words only resemble the value.
        """
        spelt = self.window.spells(keys)
        near = self._resembling(keys) & ~tf.reduce_any(spelt, 2, keepdims=True)
        likely = tf.maximum(self._starts, self.log_probs[:, :, -2 * WINDOW : -WINDOW])
        first = tf.argmax(tf.where(spelt | near, likely, 3 * MASKED), 2, tf.int32)
        facts = self.window.facts
        spans = tf.equal(tf.gather(facts.keys, first, batch_dims=1), keys[:, :, None])
        span = tf.argmax(tf.cast(spans, tf.int32), 2, tf.int32)
        span = tf.where(tf.reduce_any(spelt, 2), span, -1)
        near_width = tf.gather(facts.near_width, first, batch_dims=1)
        width = tf.where(span >= 0, tf.gather(self.tables.widths, tf.maximum(span, 0)), near_width)
        width = tf.where(tf.reduce_any(spelt | near, 2), width, 0)
        # A long turn's step may end within a span, and its first words alone are not the value.
        return first, tf.minimum(width, WINDOW - first), tf.where(width > WINDOW - first, -1, span)

    @cached_property
    def _parts(self) -> list[tf.Tensor]:
        """Splits off keeping and the spans. The gradient of a slice would be far slower."""
        return list(tf.split(self.log_probs, [1, self.log_probs.shape[2] - 1 - WINDOW, WINDOW], 2))

    @property
    def _starts(self) -> tf.Tensor:
        return self._parts[2]

    @cached_property
    def _near_keys(self) -> tf.Tensor:
        return self.tables.keys_of(self.window.facts.near)[:, None]

    def _resembling(self, keys: tf.Tensor) -> tf.Tensor:
        return (tf.equal(self._near_keys, keys[:, :, None])) & (self.window.mentions.resembles > 0)

    def _outcomes(self, starts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the log-probability and key of each edit, with the spans of the best `starts`."""
        tables, old, slots = self.tables, self.old, len(self.tables.field)
        first = tf.math.top_k(tf.stop_gradient(starts), _STARTS)[1]
        keys = tf.gather(self.window.facts.keys, first, batch_dims=1)  # [..., starts, spans]
        place = tables.number_of(keys) * slots + tf.range(slots)[:, None, None]
        known = tf.gather(tf.reshape(self.holds, [-1]), place)
        last = first[..., None] + (tables.widths - 1)
        allowed = (keys != NO_KEY) & (last < WINDOW) & ((known > 0) | tables.copies[:, None])
        ends = _picked(self.end, tf.minimum(last, WINDOW - 1))
        ends += self.span_bias[:, :, None] + self.known_bias[..., None] * known
        spans = tf.nn.log_softmax(tf.where(allowed, ends, MASKED))
        spans = tf.where(allowed, spans + _picked(starts, first)[..., None], MASKED)

        def each(values: tf.Tensor) -> tf.Tensor:
            return values + 0 * old[:, :, None]

        flat = [-1, slots, _STARTS * len(tables.widths)]
        offered = tables.keys_of(tf.constant(tables.offered))
        all_keys = old[:, :, None], each(UNSET), each(offered), each(old[:, None])
        return (
            tf.concat([*self._parts[:2], tf.reshape(spans, flat)], 2),
            tf.concat([*all_keys, each(self._near_keys), tf.reshape(keys, flat)], 2),
        )


def _picked(scores: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
    """Gathers from [steps, slots, words]. The gradient of a flat gather is the cheaper one."""
    rows = tf.range(tf.size(scores) // WINDOW) * WINDOW
    shape = [-1, words.shape[1], *[1] * (len(words.shape) - 2)]
    return tf.gather(tf.reshape(scores, [-1]), words + tf.reshape(rows, shape))
