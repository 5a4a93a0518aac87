"""The latest words of a conversation, which are all that a step can see and copy."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from worldstep.models.form.blocks import shifted
from worldstep.models.form.features import Facts
from worldstep.models.form.near_matches import LONGEST_MATCH
from worldstep.models.form.tables import Tables
from worldstep.models.form.words import NO_KEY

WINDOW = 128  # words


class Mentions(NamedTuple):
    """How each word bears on each slot. Every field is float[words, slots]."""

    opens: tf.Tensor  # 1 if a span that the slot may take starts here
    names: tf.Tensor  # 1 if one of its known values does
    resembles: tf.Tensor  # the similarity of a near match of one, which starts here
    within: tf.Tensor  # the same, for every word of the match


def find_mentions(facts: Facts, tables: Tables, holds: tf.Tensor) -> Mentions:
    """`holds` is `tables.holds` as floats, less any values that training hides."""
    names = tf.reduce_max(tf.gather(holds, tables.number_of(facts.keys)), 1)
    spans = tf.cast(facts.keys != NO_KEY, tf.float32)
    opens = tf.minimum(names + tf.matmul(spans, tables.copies.T.astype("float32")), 1)
    similarity = tf.cast(facts.similarity, tf.float32) / 100
    resembles = tf.gather(holds, facts.near) * similarity[:, None]
    reaching = [
        shifted(resembles * tf.cast(facts.near_width > offset, tf.float32)[:, None], -offset)
        for offset in range(LONGEST_MATCH)
    ]
    return Mentions(opens, names, resembles, tf.reduce_max(reaching, 0))


class Context(NamedTuple):
    """The words that the head has read, of any number of conversations, end to end."""

    vectors: tf.Tensor  # [words, 2 * width]: a key for attention and for pointing, and a value
    facts: Facts
    mentions: Mentions


class Window(NamedTuple):
    """The last `WINDOW` words of each step. The fields of `Context` gain an axis for the steps."""

    vectors: tf.Tensor  # [steps, words, 2 * width]
    facts: Facts  # in which `step` counts back from the present one
    mentions: Mentions  # each [steps, slots, words]
    visible: tf.Tensor  # bool[steps, slots, words]

    def spells(self, keys: tf.Tensor) -> tf.Tensor:
        """Takes int32[steps, slots]. Marks the words at which a span with that key starts."""
        spans = tf.transpose(self.facts.keys, [0, 2, 1])  # [steps, spans, words]
        wanted = tf.where(keys == NO_KEY, NO_KEY - 1, keys)[:, :, None, None]
        return tf.reduce_any(tf.equal(spans[:, None], wanted), 2) & self.visible


def window_of(context: Context, ends: tf.Tensor, horizon: tf.Tensor) -> Window:
    """`ends`, [steps], is where each step's words end. A slot sees the last `horizon` of them."""
    back = np.arange(WINDOW, 0, -1, np.int32)
    places = tf.maximum(ends[:, None] - back, 0)
    vectors, facts, mentions = tf.nest.map_structure(lambda x: tf.gather(x, places), context)
    facts = facts._replace(step=facts.step[:, -1:] - facts.step)
    visible = horizon[:, :, None] >= back
    seen = tf.cast(visible, tf.float32)
    mentions = Mentions(*(tf.transpose(x, [0, 2, 1]) * seen for x in mentions))
    return Window(vectors, facts, mentions, visible)
