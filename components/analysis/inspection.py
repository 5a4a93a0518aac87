"""Describes a dataset: each split's counts and faults, and the overlap between splits."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from worldstep.components.analysis.split_stats import SplitStatistics
from worldstep.data.datasets.split_files import Found, SplitFiles, find_split_files, split_of_file
from worldstep.data.datasets.split_names import SELECTING_SPLITS, in_usual_order, usual_name
from worldstep.data.errors import InputError
from worldstep.data.formats.detect import stream_splits
from worldstep.data.utils import files
from worldstep.data.utils.progress import log
from worldstep.data.worlds.base import BaseWorld
from worldstep.data.worlds.registry import get_world


def inspect(path: str | os.PathLike[str], world: str | None = None) -> dict[str, Any]:
    """Describes a dataset, as `worldstep inspect --json` does.

    Args:
        path: A file, or a folder of splits.
        world: A world's name, or `module:Class` for your own. By default, every world is found.

    Returns:
        For each world, each split's counts, lengths and faults, and the overlap between splits.
        `unused` lists the keys and columns that were not read.

    Example:
        >>> turn = {"state": "1:0 2:1", "instructions": ["swap them"], "states": ["1:1 2:0"]}
        >>> _ = Path("dev.jsonl").write_text(json.dumps(turn))
        >>> worldstep.inspect("dev.jsonl")["worlds"]["tangrams"]["splits"]["dev"]["episodes"]
        1
    """
    path, wanted = os.fspath(path), get_world(world) if world else None
    taken, passed_over = _files(path, wanted)
    statistics: dict[str, dict[str, SplitStatistics]] = defaultdict(dict)
    holder: dict[tuple[str, str], str] = {}
    unused: set[str] = set()
    for paths, name, is_picked in taken:
        file, only = paths[0], name if is_picked else None
        log.info("Reading %s.", ", ".join(paths))
        for named, episode in stream_splits(paths, wanted, only=only, unused=unused):
            split, splits = usual_name(named) if named else str(name), statistics[episode.world]
            if (other := holder.setdefault((episode.world, split), file)) != file:
                raise InputError(f"{other} and {file} are both the {split} split; inspect one")
            if split not in splits:
                splits[split] = SplitStatistics(wanted or get_world(episode.world), split)
            splits[split].add(episode)
    worlds = {
        name: {
            "splits": {split: splits[split].results(splits) for split in in_usual_order(splits)},
            "overlap": list(_overlap(splits)),
        }
        for name, splits in statistics.items()
    }
    return {"worlds": worlds, "passed_over": passed_over, "unused": sorted(unused)}


def _files(path: str, world: BaseWorld | None) -> Found:
    """Returns the files to read, which are those that a run would take."""
    if not files.is_folder(path):
        split = split_of_file(path, world) or os.path.basename(path)
        return Found([SplitFiles((path,), split)], [])
    found = find_split_files(path, world)
    if not found.splits:
        raise InputError(f"{path}: no split here; expected files named SPLIT.* or WORLD-SPLIT.*")
    return found


def _overlap(splits: dict[str, SplitStatistics]) -> Iterator[dict[str, Any]]:
    """Counts the episodes of each split that are also in train, or in dev, in each sense."""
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
