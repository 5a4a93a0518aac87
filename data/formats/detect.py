"""Streams the episodes of any supported file. Its contents, not its name, give the format."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from worldstep.data.datasets.split_names import split_of_folder, usual_name
from worldstep.data.episode import Episode
from worldstep.data.errors import InputError, located, unknown
from worldstep.data.formats.examples import Example, examples_in, examples_of
from worldstep.data.formats.fields import Reading
from worldstep.data.formats.json_items import holds_splits, is_json
from worldstep.data.formats.registry import parse
from worldstep.data.formats.tables import find_header
from worldstep.data.formats.text import open_text
from worldstep.data.utils import files
from worldstep.data.worlds.base import BaseWorld
from worldstep.data.worlds.registry import TEXT

_LOOKAHEAD = 10_000  # examples, for one that shows the world


def stream_split(
    paths: Sequence[str], split: str | None, reading: Reading, every_split: bool = False
) -> Iterator[Episode]:
    """Yields the episodes of a split's shards, or of the named split of a file that has several."""
    examples = _one_split(examples_in(paths, reading), paths, split, every_split)
    return (episode for _, episode in _parsed(examples, reading))


def stream_splits(
    paths: Sequence[str],
    world: BaseWorld | None,
    wanted: Callable[[int], bool] | None = None,
    *,
    only: str | None = None,
    unused: set[str] | None = None,
) -> Iterator[tuple[str | None, Episode]]:
    """Yields every episode as written, with its split if the file names one.

    Args:
        paths: Files, through which the positions in a split run on.
        world: The world to expect, if any.
        wanted: An episode at any other position is passed over without being parsed.
        only: Episodes of any other split are passed over too.
        unused: Is given the keys and columns that were not read.
    """
    reading = Reading(world, labels=True, unused=set() if unused is None else unused)
    examples = examples_in(paths, reading)
    return _parsed((x for x in examples if only in (None, x.split)), reading, wanted)


def parse_examples(
    values: Iterable[Any],
    world: BaseWorld | None = None,
    unused: set[str] | None = None,
    name: str = "data",
) -> Iterator[Episode]:
    """Reads episodes or dicts in memory, exactly as if each were a line of a file."""
    reading = Reading(world, labels=True, unused=set() if unused is None else unused)
    return (episode for _, episode in _parsed(examples_of(values, name), reading))


def is_bundle(path: str) -> bool:
    """Whether a file is an object of splits, as gSCAN's `dataset.txt` is."""
    with open_text(path) as file:
        return holds_splits(file)


def has_marks(path: str) -> bool:
    """Whether a file's examples have a `split` key or column."""
    with open_text(path) as file:
        # To read a table's first conversation takes a whole pass, so its header is tried first.
        if not (is_json(file) or find_header(file, lambda names: "split" in str(names).lower())):
            return False
    return next(examples_in([path], Reading(None, labels=False))).is_marked


def marked_splits(paths: Sequence[str]) -> list[str]:
    """Returns the splits that a `split` key or column names, which takes a pass over the files."""
    examples = examples_in(paths, Reading(None, labels=False)) if has_marks(paths[0]) else ()
    return list(dict.fromkeys(str(example.split) for example in examples))


def has_splits(path: str) -> bool:
    """Whether a file holds several splits."""
    return is_bundle(path) or len(marked_splits([path])) > 1


def _one_split(
    examples: Iterator[Example], paths: Sequence[str], split: str | None, every_split: bool
) -> Iterator[Example]:
    first, path = next(examples), paths[0]
    examples = chain([first], examples)
    if first.split is None or (first.is_marked and every_split and split is None):
        if split is not None:
            raise InputError(f"{path}: the file holds no named splits, so leave out the split")
        yield from examples
        return
    if first.is_marked and split is None:
        # A pipe can be read only once, so there a second split is refused when it comes.
        can_reopen = files.is_remote(path) or os.path.isfile(path)
        if can_reopen and len(names := marked_splits(paths)) > 1:
            raise _choose(path, names)
        for example in examples:
            if example.split != first.split:
                raise _choose(path, [first.split, str(example.split)])
            yield example
        return
    if first.is_marked:
        split = usual_name(str(split))
    elif split in (None, "test"):
        split = split_of_folder(path) or split
    seen: dict[str, None] = {}
    for example in examples:
        if example.split == split:
            yield example
        elif split in seen and not first.is_marked:
            return
        seen[str(example.split)] = None
    if split is None:
        raise _choose(path, seen)
    if split not in seen:
        raise located(path, unknown("or empty split", split, seen))


def _choose(path: str, splits: Iterable[str]) -> InputError:
    return InputError(f"{path}: choose one of its splits with --split: {', '.join(splits)}")


def _parsed(
    examples: Iterator[Example], reading: Reading, wanted: Callable[[int], bool] | None = None
) -> Iterator[tuple[str | None, Episode]]:
    counts: Counter[str | None] = Counter()
    for example in examples if reading.world else _with_world(examples, reading):
        reading.origin, reading.position = example.origin, counts[example.split]
        counts[example.split] += 1
        if wanted and not wanted(reading.position):
            continue
        try:
            episode = parse(example.value, reading)
        except InputError as error:
            raise located(reading.origin, error) from None
        yield (
            example.split,
            replace(episode, split=str(example.split)) if example.is_marked else episode,
        )


def _with_world(examples: Iterator[Example], reading: Reading) -> Iterator[Example]:
    """Empty states fit several worlds, so the first example that has another settles the world."""
    held = []
    for example in examples:
        held.append(example)
        trial = Reading(None, reading.labels, example.origin, is_trial=True)
        try:
            episode = parse(example.value, trial)
        except InputError as error:
            raise located(example.origin, error) from None
        if trial.world is not TEXT or episode.state or any(episode.states):
            reading.world = trial.world
            break
        if len(held) == _LOOKAHEAD:
            break
    return chain(held, examples)
