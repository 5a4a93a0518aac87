"""The trained part of the tracker. It reads its own last form, and scores every edit of it."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from worldstep.models.form.blocks import (
    MASKED,
    SlotBlock,
    WordBlock,
    dense,
    projected,
    split_heads,
    unit,
)
from worldstep.models.form.config import FormConfig
from worldstep.models.form.edits import Edits
from worldstep.models.form.features import Facts
from worldstep.models.form.slots import OLDEST, Slots
from worldstep.models.form.tables import Tables
from worldstep.models.form.window import WINDOW, Context, Mentions, Window
from worldstep.models.form.words import NO_KEY, NUMBER_WORDS, SHAPES, UNSET, USER

_RANKS = 6  # of a list's free slots
_CLIP = 5.0  # standard deviations
_WORD_DROPOUT, _OLD_VALUE_DROPOUT = 0.1, 0.25
_POINTERS, _SCALARS = 4, 8  # for each slot; `_scored` names them
_SAID = 2 * 3  # a known value or the old one, in each part of the window


class Head(keras.Model):
    """`features` and `embedding` are the widths of the encoder's output and of its embeddings."""

    def __init__(self, config: FormConfig, tables: Tables, features: int, embedding: int) -> None:
        super().__init__(name="head")
        self.tables, width, dropout = tables, config.width, config.dropout
        (values, slots), fields = tables.holds.shape, int(tables.field[-1]) + 1
        self.width, self._slots = width, slots

        def frozen(name: str, *shape: int, start: str = "zeros") -> keras.Variable:
            return self.add_weight(shape, start, trainable=False, name=name)

        def learned(name: str, *shape: int, scale: float = 0.0) -> keras.Variable:
            return self.add_weight(shape, keras.initializers.RandomNormal(0, scale), name=name)

        # These come from the encoder, or from dev.
        self.feature_mean = frozen("feature_mean", features)
        self.feature_scale = frozen("feature_scale", features, start="ones")
        self.field_names = frozen("field_names", fields, embedding)
        self.value_names = frozen("value_names", values, embedding)
        self.calibration = frozen("calibration", 2, 2)

        self.word_input = dense(features, width, "word_input")
        self.word_marks = learned("word_marks", 3 * fields + len(SHAPES) + 3, width, scale=0.3)
        self.word_blocks = [WordBlock(width, dropout, f"words_{n}") for n in range(config.layers)]
        self.word_values = dense(width, width, "word_values")
        self.word_ages = learned("word_ages", 2 * OLDEST + 1, 2 * width, scale=0.3)

        self.field_input = dense(embedding, width, "field_input")
        self.field_vectors = learned("field_vectors", fields, width, scale=0.5)
        self.value_input = dense(embedding, width, "value_input")
        self.value_vectors = learned("value_vectors", values, width)
        self.old_value = dense(width, width, "old_value")
        self.slot_marks = learned("slot_marks", OLDEST + 1 + _RANKS + _SAID, width, scale=0.3)
        self.slot_blocks = [
            SlotBlock(width, slots, 3, dropout, f"slots_{n}") for n in range(config.layers)
        ]
        self.pointers = dense(width, (_POINTERS + 2) * width, "pointers")
        self.scalars = dense(width, _SCALARS + len(tables.widths), "scalars", "zeros")
        self.offer_bias = learned("offer_bias", fields, tables.offered.shape[1])
        self.source_bias = learned("source_bias", fields, fields)
        self.input_dropout = layers.Dropout(dropout)
        self.word_dropout = layers.Dropout(_WORD_DROPOUT, noise_shape=(None, 1))
        self.seeds = keras.random.SeedGenerator()
        self.built = True

    def standardised(self, features: tf.Tensor) -> tf.Tensor:
        """Scales the encoder's output to [-1, 1], as `read` takes it."""
        scaled = (features - self.feature_mean) / (_CLIP * self.feature_scale)
        return tf.clip_by_value(scaled, -1, 1)

    def read(
        self, features: tf.Tensor, facts: Facts, mentions: Mentions, training: bool
    ) -> tf.Tensor:
        """Returns float[words, width]. A word's vector depends only on its own turn."""
        firsts = np.unique(self.tables.field, return_index=True)[1]
        marks = [tf.gather(x, firsts, axis=1) for x in mentions[1:]]
        marks += [tf.one_hot(facts.shape - 1, len(SHAPES)), tf.one_hot(facts.speaker, 2)]
        marks += [tf.cast(facts.keys[:, -NUMBER_WORDS, None] != NO_KEY, tf.float32)]  # a number
        words = self.input_dropout(projected(self.word_input, features) * _CLIP, training=training)
        # Without its own vector, a word must be judged by the words around it.
        words = 0.5 * self.word_dropout(words, training=training)
        words += tf.matmul(tf.concat(marks, 1), self.word_marks.value)
        for block in self.word_blocks:
            words = block(words, facts.step, training=training)
        return unit(words)

    def context(self, vectors: tf.Tensor, facts: Facts, mentions: Mentions) -> Context:
        both = tf.concat([vectors, projected(self.word_values, vectors)], 1)
        return Context(both, facts, mentions)

    def known_values(self) -> tf.Tensor:
        """Returns float[values, width]."""
        return 0.5 * projected(self.value_input, self.value_names.value) + self.value_vectors.value

    def edits(
        self, window: Window, old: Slots, values: tf.Tensor, holds: tf.Tensor, training: bool
    ) -> Edits:
        """Scores each slot's edits at each step. `values` is from `known_values`."""
        facts, mentions = window.facts, window.mentions
        age = 2 * tf.clip_by_value(facts.step, 0, OLDEST - 1) + facts.speaker
        place = tf.broadcast_to(tf.linspace(-2.0, 2.0, WINDOW), tf.shape(age))
        when = tf.concat([tf.one_hot(age, 2 * OLDEST), place[:, :, None]], 2)
        ages = tf.matmul(tf.reshape(when, [-1, when.shape[2]]), self.word_ages.value)
        words, word_values = tf.split(
            window.vectors + tf.reshape(ages, [-1, WINDOW, 2 * self.width]), 2, 2
        )
        repeats = tf.cast(window.spells(old.keys), tf.float32)  # where the old value is said
        slots = self._slot_inputs(window, old, repeats, values, training)

        now = tf.cast(facts.step == 0, tf.float32)[:, None]
        marks = tf.stack([mentions.within, repeats, now + tf.zeros_like(repeats)], 1)
        marks = tf.reshape(marks, [-1, 3, self._slots * WINDOW])
        blocked = tf.where(window.visible, 0.0, MASKED)[:, None]
        keys, word_values = split_heads(words), split_heads(word_values)
        for block in self.slot_blocks:
            slots = block(slots, keys, word_values, marks, blocked, training=training)
        return self._scored(unit(slots), words, window, old, repeats, values, holds)

    def _slot_inputs(
        self, window: Window, old: Slots, repeats: tf.Tensor, values: tf.Tensor, training: bool
    ) -> tf.Tensor:
        tables, facts, is_set = self.tables, window.facts, old.keys != UNSET
        numbers = tables.number_of(old.keys)
        if training:  # The old value may be a new one, or one that the caller put there.
            draws = keras.random.uniform(tf.shape(numbers), seed=self.seeds)
            numbers = tf.where(draws < _OLD_VALUE_DROPOUT, 0, numbers)
        held = tf.gather(projected(self.old_value, values), tf.reshape(numbers, [-1]))

        # A list's first free slot takes the first new item, and its second the next.
        earlier = np.triu(tables.siblings, 1).astype("float32")
        rank = tf.cast(tf.matmul(tf.cast(~is_set, tf.float32), earlier), tf.int32)
        # [steps, words, 3]: the assistant's new words, the user's, and the earlier ones.
        parts = tf.one_hot(tf.where(facts.step == 0, facts.speaker, USER + 1), 3)
        said = [tf.minimum(tf.matmul(x, parts), 1) for x in (window.mentions.resembles, repeats)]
        marks = [
            tf.one_hot(tf.where(is_set, old.ages, 0), OLDEST + 1),
            tf.one_hot(tf.where(is_set, -1, tf.minimum(rank, _RANKS - 1)), _RANKS),
            *said,
        ]
        flat = tf.reshape(tf.concat(marks, 2), [-1, self.slot_marks.shape[0]])
        own = 0.5 * projected(self.field_input, self.field_names.value) + self.field_vectors.value
        rest = 0.5 * held + tf.matmul(flat, self.slot_marks.value)
        slots = tf.reshape(rest, [-1, self._slots, self.width]) + tf.gather(own, tables.field)
        return tf.reshape(slots, [-1, self.width])

    def _scored(
        self,
        slots: tf.Tensor,
        words: tf.Tensor,
        window: Window,
        old: Slots,
        repeats: tf.Tensor,
        values: tf.Tensor,
        holds: tf.Tensor,
    ) -> Edits:
        tables, mentions, count, width = self.tables, window.mentions, self._slots, self.width
        queries = projected(self.pointers, slots) * (0.5 * width**-0.5)
        at_words, at_values, at_slots = tf.split(queries, [_POINTERS * width, width, width], 1)
        at_words = tf.reshape(at_words, [-1, count * _POINTERS, width])
        pointed = tf.matmul(at_words, words, transpose_b=True)
        start, near, end, inside = tf.unstack(
            tf.reshape(pointed, [-1, count, _POINTERS, WINDOW]), axis=2
        )
        scalars = tf.reshape(projected(self.scalars, slots), [-1, count, self.scalars.units])
        *weights, span_bias = tf.split(scalars, [*[1] * _SCALARS, -1], 2)
        keep, clear, any_value, named, repeated, similar, exact, known_end = weights

        offered = tf.gather(values, tables.offered)  # [slots, choices, width]
        at_values = tf.transpose(tf.reshape(at_values, [-1, count, width]), [1, 0, 2])
        offers = tf.transpose(tf.matmul(at_values, offered, transpose_b=True), [1, 0, 2])
        offers += any_value + tf.gather(self.offer_bias.value, tables.field)
        own_column = tf.gather(tf.transpose(holds), tables.offered, batch_dims=1)

        at_slots, slots = (tf.reshape(x, [-1, count, width]) for x in (at_slots, slots))
        bias = tf.gather(tf.gather(self.source_bias.value, tables.field), tables.field, axis=1)
        sources = tf.matmul(at_slots, slots, transpose_b=True) + 3 * bias
        known = tf.transpose(tf.gather(holds, tables.number_of(old.keys)), [0, 2, 1]) > 0
        takes = (known | tables.takes_from) & ~tables.siblings & (old.keys != UNSET)[:, None]

        start += (named + 2) * mentions.names + repeated * repeats
        near += (similar + 1) * 8 * (mentions.resembles - 1)
        near += (exact + 2) * tf.cast(mentions.resembles > 0.99, tf.float32)
        logits = [
            keep + 7 + np.log(count),  # Most slots are kept at most steps.
            clear,
            tf.where(own_column > 0, offers, MASKED),
            tf.where(takes, sources, MASKED),
            tf.where(mentions.resembles > 0, near, MASKED),
            tf.where(mentions.opens > 0, start, MASKED),
        ]
        log_probs = tf.nn.log_softmax(tf.concat(logits, 2))
        # A running sum, as a matrix product: that is the quicker op.
        through = tf.matmul(tf.reshape(inside, [-1, WINDOW]), np.tri(WINDOW, dtype="float32").T)
        spans = end + tf.reshape(through, [-1, count, WINDOW]), span_bias, known_end + 2
        return Edits(tables, holds, window, old.keys, log_probs, *spans)
