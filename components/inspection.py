"""Describes a dataset: each split's counts and faults, and the overlap between splits."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from worldstep.components.analysis.census import Census
from worldstep.data import files
from worldstep.data.errors import InputError
from worldstep.data.formats.detect import has_splits, stream_splits
from worldstep.data.progress import log
from worldstep.data.sources import SELECTING_SPLITS, in_usual_order, is_split, split_in_name
from worldstep.data.worlds.base import World
from worldstep.data.worlds.registry import BUILT_IN, get_world


def inspect(path: str | os.PathLike[str], world: str | None = None) -> dict[str, Any]:
    """Counts, lengths, impossible transitions, duplicates and overlap, for each world found.

    `path` is a file or a folder of splits. `world` is a name, or `module:Class` for your own.
    """
    path, wanted = os.fspath(path), get_world(world) if world else None
    taken, passed_over = _files(path, wanted)
    censuses: dict[str, dict[str, Census]] = defaultdict(dict)
    holder: dict[tuple[str, str], str] = {}
    for file, name in taken:
        log.info("Reading %s.", file)
        for named, episode in stream_splits(file, wanted):
            split, splits = named or name, censuses[episode.world]
            if (other := holder.setdefault((episode.world, split), file)) != file:
                raise InputError(f"{other} and {file} are both the {split} split; inspect one")
            if split not in splits:
                splits[split] = Census(wanted or BUILT_IN[episode.world], split)
            splits[split].add(episode)
    worlds = {
        name: {
            "splits": {split: splits[split].results() for split in in_usual_order(splits)},
            "overlap": list(_overlap(splits)),
        }
        for name, splits in censuses.items()
    }
    return {"worlds": worlds, "passed_over": passed_over}


def _files(path: str, world: World | None) -> tuple[list[tuple[str, str]], list[str]]:
    """The files to read, each with its split, and the names of the rest. A run takes the same."""
    if not files.is_folder(path):
        name = os.path.basename(path)
        return [(path, _split(name, world) or name)], []
    names = [name for name in files.names_in(path) if not name.startswith(".")]
    found = [(os.path.join(path, name), _split(name, world)) for name in names]
    readable = [
        (file, split)
        for file, split in found
        if split and not files.is_folder(file) and is_split(file, split, world)
    ]
    plain = [(file, split) for file, split in readable if not has_splits(file)]
    taken = plain if any(split == "train" for _, split in plain) else readable
    if not taken:
        raise InputError(f"{path}: no split here; expected files named SPLIT.* or WORLD-SPLIT.*")
    used = {os.path.basename(file) for file, _ in taken}
    return taken, [name for name in names if name not in used]


def _split(name: str, world: World | None) -> str | None:
    worlds = [world.name] if world else BUILT_IN
    return next(filter(None, (split_in_name(name, each) for each in worlds)), None)


def _overlap(splits: dict[str, Census]) -> Iterator[dict[str, Any]]:
    """How many of each split's episodes are also in train, or in dev, in each sense."""
    order = in_usual_order(splits)
    hashes = {split: splits[split].hashes() for split in order}
    for index, seen in enumerate(order):
        for split in order[index + 1 :] if seen in SELECTING_SPLITS else ():
            senses = [name for name in hashes[split] if name != "id" and name in hashes[seen]]
            shared = {sense: np.isin(hashes[split][sense], hashes[seen][sense]) for sense in senses}
            yield {
                "split": split,
                "with": seen,
                **{f"same_{sense}": int(rows.sum()) for sense, rows in shared.items()},
                "findings": splits[split].naming(shared["episode"], f"is also in {seen}"),
            }
