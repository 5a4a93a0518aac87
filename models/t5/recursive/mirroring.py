"""Data augmentation that reverses a row of slots, and swaps words such as left and right."""

import re

import tensorflow as tf

from worldstep.data.records.batches import Batch
from worldstep.data.worlds.base import World

_ASIDE = "\x1e"  # stands for one word of a pair, while the other is replaced


def with_mirror_images(world: World, records: Batch, earlier_instructions: int) -> Batch:
    """Returns the `instructions` and `states` of the records, and then of their mirror images.

    `kept`, bool[records, turns], is false where a mirrored turn's input has a word such as "first".
    """
    said, packed = records["instructions"], records["states"]
    counts = tf.strings.regex_full_match(said, rf"(?is).*{_any_of(*world.order_words)}.*")
    counts &= bool(world.order_words)
    if earlier_instructions:
        counts = tf.cumsum(tf.cast(counts, tf.int32), axis=1) > 0

    swapped = said
    for one, other in world.mirror_words:
        for old, new in ((_any_of(one), _ASIDE), (_any_of(other), one), (_ASIDE, other)):
            swapped = tf.strings.regex_replace(swapped, f"(?i){old}", new)
    slots, fields = world.layout.slots_in(world.example_state), len(world.fields)
    # A record holds each field in one byte.
    each_byte = tf.strings.bytes_split(tf.reshape(packed, [-1])).to_tensor(
        "", shape=[None, slots * fields]
    )
    reversed_ = tf.strings.reduce_join(tf.reshape(each_byte, [-1, slots, fields])[:, ::-1], [2, 1])
    return {
        "instructions": tf.concat([said, swapped], 0),
        "states": tf.concat([packed, tf.reshape(reversed_, tf.shape(packed))], 0),
        "kept": tf.concat([tf.ones_like(counts), ~counts], 0),
    }


def _any_of(*words: str) -> str:
    return rf"\b({'|'.join(map(re.escape, words))})\b"
