"""Reads any supported file. The format and the world come from the contents, not the name."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from worldstep.data.datasets.split_names import split_of_folder
from worldstep.data.episode import Episode
from worldstep.data.errors import InputError, excerpt, located, unknown
from worldstep.data.formats.episodes import parse_episode
from worldstep.data.formats.fields import Reading, typed
from worldstep.data.formats.gscan import parse_baseline_item, parse_example
from worldstep.data.formats.json_items import Item, holds_splits, is_json, json_items
from worldstep.data.formats.known_layouts import pandas_orientation
from worldstep.data.formats.scone_json import parse_sequence
from worldstep.data.formats.scone_tsv import SconeRow, parse_row, scone_rows
from worldstep.data.formats.tables import column_names, table_objects
from worldstep.data.formats.text import TextFile, open_text
from worldstep.data.worlds.base import BaseWorld

_PARSERS = (
    ({"situation", "command"}, parse_example),
    ({"utterances", "initial_env"}, parse_sequence),
    ({"instructions", "state"}, parse_episode),
)
_NESTED_COLUMNS = {"situation", "utterances", "instructions"}  # a table's cells that hold lists


def stream_split(paths: Sequence[str], split: str | None, reading: Reading) -> Iterator[Episode]:
    """Yields the episodes of a split's shards, or of the named split of a file that has several."""
    counts: Counter[str | None] = Counter()
    for path in paths:
        with open_text(path) as file:
            for _, episode in _parsed(_one_split(file, split), file, reading, counts):
                yield episode
    _require_episodes(paths, counts)


def stream_splits(
    paths: Sequence[str], world: BaseWorld | None, wanted: Callable[[int], bool] | None = None
) -> Iterator[tuple[str | None, Episode]]:
    """Yields every episode as written, with its split if the file names one.

    Positions run on from one file to the next. An episode whose position is not `wanted` is passed
    over without being parsed.
    """
    reading = Reading(world, labels=True)
    counts: Counter[str | None] = Counter()
    for path in paths:
        with open_text(path) as file:
            yield from _parsed(_items(file), file, reading, counts, wanted)
    _require_episodes(paths, counts)


def has_splits(path: str) -> bool:
    with open_text(path) as file:
        return holds_splits(file)


def _items(file: TextFile) -> Iterator[Item]:
    if is_json(file):
        own = split_of_folder(file.path)
        return (x._replace(split=own) if own and x.split == "test" else x for x in json_items(file))
    nested = _NESTED_COLUMNS.intersection(column_names(file)) and re.search(r"[\[{]", file.head)
    rows = table_objects(file) if nested else scone_rows(file)
    return (Item(None, line, row) for line, row in rows)


def _one_split(file: TextFile, split: str | None) -> Iterator[Item]:
    if not holds_splits(file):
        if split is not None:
            raise InputError(f"{file.path}: the file holds no named splits, so leave out the split")
        yield from _items(file)
        return
    if split in (None, "test"):
        split = split_of_folder(file.path) or split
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
    counts: Counter[str | None],
    wanted: Callable[[int], bool] | None = None,
) -> Iterator[tuple[str | None, Episode]]:
    for split, line, value in items:
        reading.origin, reading.position = file.at(line), counts[split]
        counts[split] += 1
        if wanted and not wanted(reading.position):
            continue
        try:
            episode = _parse(value, reading)
        except InputError as error:
            raise located(reading.origin, error) from None
        yield split, episode


def _require_episodes(paths: Sequence[str], counts: Counter[str | None]) -> None:
    if not counts:
        raise InputError(f"{paths[0]}: the file holds no episodes")


def _parse(value: Any, reading: Reading) -> Episode:
    if isinstance(value, SconeRow):
        return parse_row(value, reading)
    fields = typed(value, dict, "an example")
    try:
        return _parse_object(fields, reading)
    except InputError as error:
        raise InputError(pandas_orientation(fields) or str(error)) from None


def _parse_object(fields: dict[str, Any], reading: Reading) -> Episode:
    if "input" in fields and "situation" in fields and "command" not in fields:
        return parse_baseline_item(fields, reading)
    for keys, parse in _PARSERS:
        if not keys.isdisjoint(fields):
            return parse(fields, reading)
    needed = "'instructions', 'utterances' or 'command'"
    raise InputError(f"an example needs {needed}; this has {excerpt([*fields], 200)}")
