"""Segment embeddings, which tell each input token where it stands.

T5 knows only relative positions. A small one would spend its few layers on finding out which
entry and which step a word belongs to, and whether the instruction names it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from worldstep.data.records.tokenizer import PAD, Tokenizer

_ORDERS = [f"<order{number + 1}>" for number in range(4)]
_OFFSETS = [f"<offset{number}>" for number in range(5)]
_MATCHES = [f"<match{number + 1}>" for number in range(7)]
TOKENS = (*_ORDERS, *_OFFSETS, *_MATCHES)  # They never stand in a text, but need embeddings.


class Markers(NamedTuple):
    """The tokens that give an input its structure. Those that it lacks are empty."""

    instruction: str
    sections: Sequence[str]  # with the instruction's
    steps: Sequence[str]
    slots: Sequence[str]  # each is a whole key
    key_end: str  # it follows a key that is written in words
    entry_end: str


def segments(inputs: tf.Tensor, tokenizer: Tokenizer, markers: Markers) -> list[tf.Tensor]:
    """Returns five more tokens for each of `inputs`, int32[batch, tokens], or PAD for none.

    They are the marker that it stands under, its step's place among the steps, its entry's key (the
    last word of that), its distance from that key, and its exact matches. Those are three bits:
    whether it stands both in the instruction and outside it, whether its key stands in the
    instruction, and whether its key stands in the first step shown.
    """
    position = tf.range(tf.shape(inputs)[1])

    def is_among(*words: str) -> tf.Tensor:
        return tf.gather(np.isin([*tokenizer.words, "<unknown>"], words), inputs)

    def latest(marked: tf.Tensor) -> tf.Tensor:
        earlier = marked[:, None, :] & (position[None, :] <= position[:, None])
        return tf.reduce_max(tf.where(earlier, position, 0), axis=2)

    def numbered(words: list[str], number: tf.Tensor) -> tf.Tensor:
        ids = [PAD, *(tokenizer.ids[word] for word in words)]
        return tf.gather(ids, tf.minimum(number, len(words)))

    def occurs(tokens: tf.Tensor, where: tf.Tensor) -> tf.Tensor:
        return tf.reduce_any(tokens[:, :, None] == tf.where(where, inputs, -1)[:, None, :], axis=2)

    section = latest(is_among(*markers.sections, *markers.steps))
    order = tf.cumsum(tf.cast(is_among(*markers.steps), tf.int32), axis=1)
    key_end = latest(is_among(*markers.slots, markers.key_end))
    in_value = key_end > tf.maximum(section, latest(is_among(markers.entry_end)))
    key = tf.gather(inputs, tf.maximum(key_end - bool(markers.key_end), 0), batch_dims=1)
    key, under = tf.where(in_value, key, PAD), tf.gather(inputs, section, batch_dims=1)
    said = under == tokenizer.ids[markers.instruction]
    real = inputs != PAD
    bits = (
        tf.where(said, occurs(inputs, real & ~said), occurs(inputs, said)),
        occurs(key, real & said),
        occurs(key, real & (order == 1)),
    )
    return [
        under,
        numbered(_ORDERS, order),
        key,
        numbered(_OFFSETS, tf.where(in_value, position - key_end + 1, 0)),
        numbered(_MATCHES, sum(2**bit * tf.cast(on, tf.int32) for bit, on in enumerate(bits))),
    ]
