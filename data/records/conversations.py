"""The TFRecord of a conversation, with the form after each turn."""

from collections.abc import Iterator
from typing import Any

import orjson
import tensorflow as tf

from worldstep.data.episode import FORM_WORLD, Episode
from worldstep.data.records import tfrecord


def encode(episode: Episode) -> bytes:
    """Forms are JSON text, and one without a label is blank."""
    turns = len(episode.instructions)
    return tfrecord.serialize(
        {
            "id": [episode.id],
            "world": [FORM_WORLD],
            "assistant": episode.assistant or [""] * turns,
            "instructions": episode.instructions,
            "states": [state or "" for state in (episode.state, *episode.states)],
            "labelled": [int(state is not None) for state in episode.states],
            "spellings": list(map(orjson.dumps, _labelled_spellings(episode))),
        }
    )


def decode(serialized: bytes) -> Episode:
    features = tf.train.Example.FromString(serialized).features.feature
    names, assistant, instructions, (first, *states), spellings = (
        [value.decode() for value in features[name].bytes_list.value]
        for name in ("id", "assistant", "instructions", "states", "spellings")
    )
    return Episode(
        names[0],
        FORM_WORLD,
        first,
        instructions,
        [state or None for state in states],
        assistant=assistant,
        spellings=list(map(orjson.loads, spellings)),
    )


def read(root: str, split: str) -> Iterator[Episode]:
    for batch in tf.data.TFRecordDataset(tfrecord.shards(root, split), "GZIP").batch(64):
        yield from map(decode, batch.numpy())


def _labelled_spellings(episode: Episode) -> list[dict[str, Any]]:
    """A withheld form's spellings would give it away."""
    spellings = episode.spellings or [{}] * len(episode.states)
    return [{} if s is None else own for s, own in zip(episode.states, spellings, strict=True)]
