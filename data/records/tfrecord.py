"""The TFRecord of an episode, with every state in it. docs/development.md has the layout."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from worldstep.data.episode import NO_STATE, Episode
from worldstep.data.records.replay import Trace
from worldstep.data.utils import files
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.layout import State

UNKNOWN_COUNT = -1

_FEATURES = {
    "id": tf.io.FixedLenFeature([], tf.string),
    "slots": tf.io.FixedLenFeature([], tf.int64),
    "instructions": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
    "states": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
    "labelled": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True),
    "actions": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
    "action_counts": tf.io.FixedLenSequenceFeature([], tf.int64, True, UNKNOWN_COUNT),
    "steps": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
}


def serialize(features: Mapping[str, Sequence[Any]]) -> bytes:
    """Returns a `tf.Example` of non-empty lists, each of integers, text or bytes."""
    example = tf.train.Example()
    for name, values in features.items():
        feature = example.features.feature[name]
        if isinstance(values[0], int):
            feature.int64_list.value.extend(values)
        else:
            feature.bytes_list.value.extend(v.encode() if isinstance(v, str) else v for v in values)
    return bytes(example.SerializeToString(deterministic=True))


def encode(world: BaseWorld, trace: Trace) -> bytes:
    """Returns the record of a replayed episode."""
    names = world.action_names if isinstance(world, World) else ()
    return serialize(
        {
            "id": [trace.episode.id],
            "world": [world.name],
            "slots": [max(len(state) for state in trace.states if state is not None)],
            "instructions": trace.episode.instructions,
            "states": [_packed(state) for state in trace.states],
            "labelled": [int(state is not None) for state in trace.states[1:]],
            "actions": [",".join([names[a] for a in turn or ()]) for turn in trace.actions],
            "action_counts": [UNKNOWN_COUNT if t is None else len(t) for t in trace.actions],
            "steps": [_packed(steps) for steps in trace.steps],
        }
    )


def decode(world: World, serialized: bytes) -> Trace:
    """Reads a record back on the host. Of the episode, only its id and instructions return."""
    features = tf.train.Example.FromString(serialized).features.feature
    names, said, states, actions, steps = (
        features[name].bytes_list.value
        for name in ("id", "instructions", "states", "actions", "steps")
    )
    shape = -1, features["slots"].int64_list.value[0], len(world.fields)
    known = [count != UNKNOWN_COUNT for count in features["action_counts"].int64_list.value]

    def unpacked(packed: bytes) -> State:
        return np.frombuffer(packed, np.uint8).astype(np.int32).reshape(shape)

    def ids(joined: bytes) -> list[int]:
        return [world.action_id(name) for name in joined.decode().split(",") if name]

    return Trace(
        Episode(names[0].decode(), world.name, NO_STATE, [line.decode() for line in said]),
        [unpacked(state)[0] if state else None for state in states],
        [ids(turn) if given else None for turn, given in zip(actions, known, strict=True)],
        [unpacked(turn) if given else None for turn, given in zip(steps, known, strict=True)],
    )


def read_traces(world: World, root: str, split: str) -> Iterator[Trace]:
    for batch in tf.data.TFRecordDataset(shards(root, split), "GZIP").batch(256):
        yield from (decode(world, serialized) for serialized in batch.numpy())


def parse(serialized: tf.Tensor) -> dict[str, tf.Tensor]:
    """Parses records into [batch, turns] tensors. `states` has one more turn, and `slots` none."""
    features = tf.io.parse_example(serialized, _FEATURES)
    return {
        name: tf.cast(values, tf.int32) if values.dtype == tf.int64 else values
        for name, values in features.items()
    }


def unpack(packed: tf.Tensor, count: Any, slots: Any, fields: int) -> tf.Tensor:
    """Decodes string[batch] as int32[batch, count, slots, fields], cut or padded to `count`."""
    values = tf.io.decode_raw(packed, tf.uint8, fixed_length=count * slots * fields)
    return tf.cast(tf.reshape(values, [-1, count, slots, fields]), tf.int32)


def split_folder(root: str, split: str) -> str:
    """Returns a split's folder, named as a TFX Examples artifact names it."""
    return os.path.join(root, f"Split-{split}")


def write_shard(folder: str, name: str, records: Iterable[bytes]) -> str:
    """Writes a shard and returns its path. It is replaced whole, so a runner may retry."""
    tf.io.gfile.makedirs(folder)
    # Outside the split's folder, where every file is read as a shard.
    partial = f"{folder}.{name}.{os.urandom(4).hex()}.partial"
    path = os.path.join(folder, f"{name}.tfrecord.gz")
    options = tf.io.TFRecordOptions("GZIP", compression_level=2)
    try:
        with tf.io.TFRecordWriter(partial, options) as file:
            for record in records:
                file.write(record)
        tf.io.gfile.rename(partial, path, overwrite=True)
    finally:
        files.remove(partial)
    return path


def shards(root: str, split: str) -> list[str]:
    folder = split_folder(root, split)
    return [os.path.join(folder, name) for name in files.names_in(folder)]


def _packed(states: State | str | None) -> bytes:
    if isinstance(states, str):
        return states.encode()
    return b"" if states is None else states.astype(np.uint8).tobytes()
