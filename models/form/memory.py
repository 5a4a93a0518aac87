"""What the tracker carries from turn to turn, and its form as text of a bounded size."""

import math
from typing import Any, NamedTuple

import tensorflow as tf

from worldstep.models.form.features import Facts
from worldstep.models.form.slots import Slots
from worldstep.models.form.tables import Tables
from worldstep.models.form.window import WINDOW

VECTOR_SCALE = 1024

_CHECKSUM = 19  # digits


class Heard(NamedTuple):
    """Words that the head has read. Each field starts with [words], or with [rows, words]."""

    vectors: tf.Tensor  # int16[..., width], in units of 1 / `VECTOR_SCALE`
    facts: tf.Tensor  # int32[..., columns], as `Facts.packed` gives them
    places: tf.Tensor  # int32[..., 3]: the turn, and the word's first and last character
    text: tf.Tensor


class Memory(NamedTuple):
    words: Heard  # the last `WINDOW`, whose steps count back from 0
    slots: Slots
    horizon: tf.Tensor  # int32[rows, slots]: how many of the words each slot may see
    turns: tf.Tensor  # int32[rows]


class MemoryCodec:
    """A checksum opens the text. `model` is part of it, so that another model's is refused."""

    def __init__(self, tables: Tables, width: int, model: str) -> None:
        def spec(dtype: tf.DType, *shape: int) -> tf.TensorSpec:
            return tf.TensorSpec(shape, dtype)

        slots, self._model = len(tables.field), model
        self._specs = [
            spec(tf.int16, WINDOW, width),
            spec(tf.int32, WINDOW, Facts.columns(tables)),
            spec(tf.int32, WINDOW, 3),
            *(spec(dtype, slots) for dtype in (tf.int32, tf.int32, tf.float32, tf.int32)),
            spec(tf.int32),
        ]
        self._sizes = [math.prod(each.shape) * each.dtype.size for each in self._specs]

    def encode(self, memory: Memory) -> tf.Tensor:
        rows, size = tf.size(memory.turns), sum(self._sizes)
        arrays = *memory.words[:3], *memory.slots, memory.horizon, memory.turns
        parts = zip(arrays, self._sizes, strict=True)
        raw = tf.concat([tf.reshape(tf.bitcast(x, tf.uint8), [rows, n]) for x, n in parts], 1)
        whole = tf.io.serialize_tensor(raw)  # which ends with the bytes themselves
        starts = tf.strings.length(whole) - size * tf.range(rows, 0, -1)
        numbers = tf.strings.substr(tf.fill([1], whole), starts, tf.fill([rows], size))
        words = tf.strings.reduce_join(memory.words.text, 1, separator="\n")
        body = tf.io.encode_base64(numbers + words)
        return self._checksum(body) + body

    def decode(self, text: tf.Tensor) -> tuple[Memory, tf.Tensor]:
        """Returns the memories, and whether each is valid. A blank or invalid one is empty."""
        size = sum(self._sizes)
        body = _after(text, _CHECKSUM)
        intact = tf.equal(self._checksum(body), tf.strings.substr(text, 0, _CHECKSUM))
        body = tf.io.decode_base64(tf.where(intact, body, ""))
        parts = tf.split(tf.io.decode_raw(body, tf.uint8, fixed_length=size), self._sizes, 1)
        arrays: list[Any] = [
            tf.bitcast(tf.reshape(part, [-1, *spec.shape, spec.dtype.size]), spec.dtype)
            for part, spec in zip(parts, self._specs, strict=True)
        ]
        words = tf.strings.split(_after(body, size), "\n").to_tensor("", shape=[None, WINDOW])
        memory = Memory(Heard._make([*arrays[:3], words]), Slots(*arrays[3:6]), *arrays[6:])
        return memory, intact | (text == "")

    def _checksum(self, body: tf.Tensor) -> tf.Tensor:
        digest = tf.strings.to_hash_bucket_fast(self._model + body, 2**63 - 1)
        return tf.as_string(digest, width=_CHECKSUM, fill="0")


def _after(text: tf.Tensor, start: int) -> tf.Tensor:
    sizes = tf.strings.length(text)
    return tf.strings.substr(text, tf.minimum(start, sizes), sizes)
