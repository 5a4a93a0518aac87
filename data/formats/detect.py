"""Reads any supported file. The format and the world come from the contents, not the name."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from worldstep.data.episode import Episode
from worldstep.data.errors import InputError, excerpt, located, unknown
from worldstep.data.formats.episodes import parse_episode
from worldstep.data.formats.fields import Reading, typed
from worldstep.data.formats.gscan import parse_baseline_item, parse_example
from worldstep.data.formats.json_items import Item, holds_splits, is_json, json_items
from worldstep.data.formats.scone_json import parse_sequence
from worldstep.data.formats.scone_tsv import parse_row, table_rows
from worldstep.data.formats.text import TextFile, open_text
from worldstep.data.replay import chunked, replay, spelled
from worldstep.data.worlds.base import World
from worldstep.data.worlds.registry import get_world

_PARSERS = (
    ({"situation", "command"}, parse_example),
    ({"utterances", "initial_env"}, parse_sequence),
    ({"instructions", "state"}, parse_episode),
)
_REPLAY_CHUNK = 1024


def read(
    path: str | os.PathLike[str], split: str | None = None, world: str | None = None
) -> list[Episode]:
    """The episodes of a SCONE, gSCAN or worldstep file.

    `split` picks one from a file that holds several. `world` is `module:Class` for your own.
    """
    return list(stream(os.fspath(path), split, get_world(world) if world else None))


def stream(
    path: str,
    split: str | None = None,
    world: World | None = None,
    *,
    labels: bool = True,
    for_scoring: bool = False,
) -> Iterator[Episode]:
    """One split's episodes in order, with the states that their actions imply.

    `for_scoring` saves the time of finding states in a world that is scored by its actions.
    """
    reading = Reading(world, labels)
    with open_text(path) as file:
        episodes = (episode for _, episode in _parsed(_one_split(file, split), file, reading))
        for chunk in chunked(episodes, _REPLAY_CHUNK):
            wanted = reading.world and not (for_scoring and reading.world.scored_by == "actions")
            if reading.world and wanted and any(a is not None for e in chunk for a in e.actions):
                yield from (spelled(reading.world, trace) for trace in replay(reading.world, chunk))
            else:
                yield from chunk


def stream_splits(
    path: str, world: World | None, wanted: Callable[[int], bool] | None = None
) -> Iterator[tuple[str | None, Episode]]:
    """Every episode as written, with its split if the file names one.

    Those whose position in their split is not `wanted` are passed over without being parsed.
    """
    with open_text(path) as file:
        yield from _parsed(_items(file), file, Reading(world, labels=True), wanted)


def has_splits(path: str) -> bool:
    with open_text(path) as file:
        return holds_splits(file)


def _items(file: TextFile) -> Iterator[Item]:
    if is_json(file):
        return json_items(file)
    return (Item(None, line, cells) for line, cells in table_rows(file))


def _one_split(file: TextFile, split: str | None) -> Iterator[Item]:
    if not holds_splits(file):
        if split is not None:
            raise InputError(f"{file.path}: the file holds no named splits, so leave out the split")
        yield from _items(file)
        return
    seen: dict[str, None] = {}
    for item in _items(file):
        if item.split == split:
            yield item
        elif split in seen:
            return
        seen[str(item.split)] = None
    if split is None:
        raise InputError(f"{file.path}: choose one of its splits with --split: {', '.join(seen)}")
    if split not in seen:
        raise located(file.path, unknown("or empty split", split, seen))


def _parsed(
    items: Iterator[Item],
    file: TextFile,
    reading: Reading,
    wanted: Callable[[int], bool] | None = None,
) -> Iterator[tuple[str | None, Episode]]:
    parse = _parse_object if is_json(file) else parse_row
    counts: Counter[str | None] = Counter()
    for split, line, value in items:
        reading.origin, reading.position = file.at(line), counts[split]
        counts[split] += 1
        if wanted and not wanted(reading.position):
            continue
        try:
            episode = parse(value, reading)
        except InputError as error:
            raise located(reading.origin, error) from None
        yield split, episode
    if not counts:
        raise InputError(f"{file.path}: the file holds no episodes")


def _parse_object(value: Any, reading: Reading) -> Episode:
    fields = typed(value, dict, "an example")
    if "input" in fields and "situation" in fields and "command" not in fields:
        return parse_baseline_item(fields, reading)
    for keys, parse in _PARSERS:
        if not keys.isdisjoint(fields):
            return parse(fields, reading)
    raise InputError(
        f"an example needs 'instructions', 'utterances' or 'command'; this has {excerpt([*fields])}"
    )
