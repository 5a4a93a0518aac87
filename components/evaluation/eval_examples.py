"""The evaluation data: gold episodes for our scorer, and one `tf.Example` a turn for TFMA."""

import gzip
import os
import zlib
from collections.abc import Iterator, Sequence

import orjson

from worldstep.data.episode import Episode
from worldstep.data.errors import InputError
from worldstep.data.records import tfrecord
from worldstep.data.records.manifest import PREPARE_AGAIN
from worldstep.data.utils import files
from worldstep.data.worlds.base import BaseWorld

EVAL_SPLIT = "eval"  # one TFX split holds them all; the `split` feature tells them apart


def answer(world: BaseWorld, episode: Episode, turn: int) -> str | None:
    """Returns the gold answer as one string, which is what TFMA's exact match needs."""
    if world.scored_by == "states":
        state = episode.states[turn]
        return None if state is None else world.comparable(state)
    actions = episode.actions[turn]
    return None if actions is None else ",".join(actions)


def turn_examples(
    world: BaseWorld, split: str, gold: Episode, budgeted: Episode
) -> Iterator[bytes]:
    """Yields a `tf.Example` for each labelled turn. Those with `blesses` decide what is pushed."""
    for turn in range(len(gold.instructions)):
        if (label := answer(world, gold, turn)) is not None:
            blesses = split == "dev" and answer(world, budgeted, turn) is not None
            yield tfrecord.serialize(
                {
                    "state": [gold.state],
                    "instructions": gold.instructions[: turn + 1],
                    "label": [label],
                    "split": [split],
                    "step": [turn + 1],
                    "blesses": [int(blesses)],
                }
            )


def write_gold(root: str, split: str, name: str, episodes: Sequence[Episode]) -> None:
    lines = b"".join(orjson.dumps(episode.to_json()) + b"\n" for episode in episodes)
    path = os.path.join(root, "gold", split, f"{name}.jsonl.gz")
    files.write_bytes(path, gzip.compress(lines, compresslevel=2, mtime=0))


def gold_splits(root: str) -> list[str]:
    return files.names_in(os.path.join(root, "gold"))


def read_gold(root: str, split: str) -> Iterator[list[Episode]]:
    """Yields a split's episodes in their original order, a shard at a time."""
    folder = os.path.join(root, "gold", split)
    for name in (name for name in files.names_in(folder) if name.endswith(".jsonl.gz")):
        with files.open_binary(path := os.path.join(folder, name)) as file:
            try:
                lines = gzip.decompress(file.read()).splitlines()
            except (EOFError, gzip.BadGzipFile, zlib.error):
                raise InputError(f"{path}: this file is damaged. {PREPARE_AGAIN}") from None
        yield [Episode(**orjson.loads(line)) for line in lines]
