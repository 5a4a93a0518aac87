"""The encoded conversations that the head trains on, which are kept on disk for every epoch."""

import os
from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf
from numpy.typing import NDArray

from worldstep.data.records import tfrecord
from worldstep.data.records.batches import Batch, Share
from worldstep.models.form.features import Facts
from worldstep.models.form.tables import Tables
from worldstep.models.form.words import STEP_WORDS

MOST_STEPS = 32  # A longer conversation makes several examples.
_WORDS_A_STEP = 40  # the room that a batch of fixed shape has, on average
LONGEST = MOST_STEPS * STEP_WORDS // _WORDS_A_STEP

_LEVELS = 127
_OPEN_SHARDS, _SHUFFLED = 64, 256


class Example(NamedTuple):
    features: NDArray[Any]  # int8[words, width]: the encoder's output
    facts: NDArray[Any]  # int32[words, columns]
    ends: NDArray[Any]  # int32[steps]: the words so far
    first: NDArray[Any]  # int32[slots]: the keys of the first form
    labels: NDArray[Any]  # int32[steps, slots, spellings]
    labelled: NDArray[Any]  # int32[steps]

    def serialized(self) -> bytes:
        sizes = {"words": [len(self.facts)], "steps": [len(self.ends)]}
        arrays = {name: [x.tobytes()] for name, x in self._asdict().items()}
        return tfrecord.serialize(sizes | arrays)


def quantised(features: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.round(features * _LEVELS), tf.int8)


def dequantised(features: tf.Tensor) -> tf.Tensor:
    return tf.cast(features, tf.float32) * (1 / _LEVELS)


def write_shard(root: str, split: str, number: int, examples: list[Example]) -> None:
    tf.io.gfile.makedirs(folder := tfrecord.split_folder(root, split))
    with tf.io.TFRecordWriter(os.path.join(folder, f"{number:06d}.tfrecord")) as file:
        for example in examples:
            file.write(example.serialized())


def read(root: str, split: str, seed: int, share: Share) -> tf.data.Dataset:
    """Returns batches of examples whose arrays are still bytes. Train is shuffled and endless."""
    paths = tfrecord.shards(root, split)
    files = tf.data.Dataset.from_tensor_slices(paths)
    if split == "train":
        files = files.shuffle(len(paths), seed)
    found = files.interleave(
        lambda path: tf.data.TFRecordDataset(path, buffer_size=2**16).shard(*share[::-1]),
        cycle_length=min(len(paths), _OPEN_SHARDS),
    )
    if split == "train":
        found = found.shuffle(_SHUFFLED, seed).repeat()
    spec = {name: tf.io.FixedLenFeature([], tf.string) for name in Example._fields}
    spec |= {name: tf.io.FixedLenFeature([], tf.int64) for name in ("words", "steps")}

    def parse(serialized: tf.Tensor) -> Batch:
        parsed = tf.io.parse_example(serialized, spec)
        words, steps = (tf.cast(parsed[name], tf.int32) for name in ("words", "steps"))
        length = tf.maximum(steps, -(-words // _WORDS_A_STEP))
        return dict(parsed, words=words, steps=steps, length=length, slots=tf.zeros_like(steps))

    return found.batch(8).map(tf.autograph.experimental.do_not_convert(parse))


@dataclass(frozen=True)
class Layout:
    """The sizes that an example's bytes do not record."""

    width: int
    tables: Tables
    spellings: int

    def collate(self, examples: Batch, length: tf.Tensor | None) -> Batch:
        """Pads the examples with zeros to a bucket's `length`, or else to the longest of them."""
        words, steps = (tf.reduce_max(examples[name]) for name in ("words", "steps"))
        if length is not None:
            words, steps = length * _WORDS_A_STEP, tf.minimum(length, MOST_STEPS)
        slots = len(self.tables.field)
        shapes = {
            "features": [words, self.width],
            "facts": [words, Facts.columns(self.tables)],
            "ends": [steps],
            "first": [slots],
            "labels": [steps, slots, self.spellings],
            "labelled": [steps],
        }

        def decoded(name: str, shape: list[Any]) -> tf.Tensor:
            kind = tf.int8 if name == "features" else tf.int32
            size = tf.reduce_prod(shape) * kind.size
            values = tf.io.decode_raw(examples[name], kind, fixed_length=size)
            return tf.reshape(values, [-1, *shape])

        return {name: decoded(name, shape) for name, shape in shapes.items()}
