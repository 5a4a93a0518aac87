"""Finds the files that hold each split of a dataset's folder."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from worldstep.data.datasets.split_names import (
    REASCAN_FOLDER,
    USUAL_SPLITS,
    FileName,
    exact_name,
    loose_name,
    split_of_folder,
    usual_name,
)
from worldstep.data.errors import InputError
from worldstep.data.formats.detect import has_marks, is_bundle, marked_splits, stream_splits
from worldstep.data.utils import files
from worldstep.data.utils.progress import log
from worldstep.data.worlds.base import BaseWorld
from worldstep.data.worlds.registry import BUILT_IN

_DATA_SUFFIXES = (".tsv", ".csv", ".json", ".jsonl", ".gz")
_NEVER_DATA = (".py", ".sh", ".log", ".md", ".bak", ".orig", "~", ".lock", ".md5", ".sha256")
_DESCRIPTIONS = ("schema.json", "dialog_acts.json", "ontology.json")  # they lie beside the data
_DIALOGUES = re.compile(r"dialogues_\d+\.json(\.gz)?")  # as SGD names a split's shards
_DEEPEST = 2  # folders below the one that was named


class SplitFiles(NamedTuple):
    """The files of one split, in order, or one file that holds several splits."""

    paths: tuple[str, ...]
    split: str | None  # None if the file names its own splits
    is_picked: bool = False  # whether a `split` key or column picks it out of the files


class Found(NamedTuple):
    splits: list[SplitFiles]
    passed_over: list[str]  # relative to the folder


def find_split_files(folder: str, world: BaseWorld | None, prefer: Sequence[str] = ()) -> Found:
    """Returns the splits in a folder or, if it has none, those in its subfolders.

    With a `world`, other worlds' files and folders are passed over. If subfolders have one of the
    names in `prefer`, only those are looked in.
    """
    splits = _search(folder, world, prefer, _DEEPEST)
    used = [os.path.relpath(path, folder) for found in splits for path in found.paths]
    unused = set(_names(folder)) - {path.split(os.sep)[0] for path in used}
    return Found(splits, sorted(unused))


def by_marks(found: SplitFiles) -> list[SplitFiles]:
    """A `split` key or column defines the splits of its files, whatever their names say."""
    marked = marked_splits(found.paths)
    return [SplitFiles(found.paths, split, is_picked=True) for split in marked] or [found]


def split_of_file(path: str, world: BaseWorld | None) -> str | None:
    """Returns the split that a file's name gives, if any."""
    name = loose_name(os.path.basename(path), _world_names(world))
    return split_of_folder(path) or (name.split if name else None)


def _search(
    folder: str, world: BaseWorld | None, prefer: Sequence[str], depth: int
) -> list[SplitFiles]:
    here = _splits_in(folder, world)
    if not depth or any(found.split in (None, *USUAL_SPLITS) for found in here):
        return here
    others = set(BUILT_IN) - {world.name} if world else set()
    inner = [name for name in _names(folder) if files.is_folder(os.path.join(folder, name))]
    inner = [name for name in inner if name.lower() not in others]
    preferred = [name for name in inner if name.lower() in prefer]
    if official := [name for name in inner if name.lower() == REASCAN_FOLDER]:
        # Its other folders, such as -p1, are separate datasets that hold nothing out.
        preferred = official + [n for n in inner if split_of_folder(os.path.join(folder, n, "_"))]
    paths = [os.path.join(folder, name) for name in preferred or inner]
    return [found for path in paths for found in _search(path, world, prefer, depth - 1)] or here


def _splits_in(folder: str, world: BaseWorld | None) -> list[SplitFiles]:
    paths = _data_files(folder)
    if shards := [path for path in paths if _DIALOGUES.fullmatch(os.path.basename(path))]:
        split = usual_name(os.path.basename(os.path.abspath(folder)))
        ordered = tuple(sorted(shards, key=_by_number))
        return by_marks(SplitFiles(ordered, split if split in USUAL_SPLITS else "train"))
    bundles = [path for path in paths if _is_bundle(path, world)]
    groups = _by_name([path for path in paths if path not in bundles], world)
    for name in _names(folder):  # a split may be a folder of shards
        inner, key = os.path.join(folder, name), ("", usual_name(name))
        named = any(split == key[1] for _, split in groups)
        if key[1] in USUAL_SPLITS and not named and files.is_folder(inner):
            shards = [path for path in _data_files(inner) if not _is_marker(path)]
            groups[key] = [tuple(sorted(shards, key=_by_number))] if shards else []

    found = []
    for (_, split), rivals in groups.items():
        # Passing over a broken train or test file would hide it, so reading it must fail later.
        needed = split in USUAL_SPLITS and not bundles
        if chosen := _choose(split, rivals, world, needed):
            taken = SplitFiles(chosen, split)
            found += by_marks(taken) if _is_marked(chosen[0]) else [taken]
    if bundles and not any(files_of.split == "train" for files_of in found):
        held = [x for path in bundles for x in by_marks(SplitFiles((path,), split_of_folder(path)))]
        return held + found if all(each.is_picked for each in held) else held
    return sorted(found)


def _choose(
    split: str, rivals: list[tuple[str, ...]], world: BaseWorld | None, needed: bool
) -> tuple[str, ...] | None:
    """Returns the one list of files that begins with an episode or, if `needed`, a broken one."""
    if needed and len(rivals) == 1:
        return rivals[0]
    faults = {paths: _fault(paths[0], world) for paths in rivals}
    readable = [paths for paths in rivals if faults[paths] is None]
    if len(readable) > 1:
        one, other = readable[0][0], readable[1][0]
        raise InputError(f"{one} and {other} are both the {split} split; keep one")
    if needed and rivals and not readable:
        return rivals[0]
    for paths, fault in faults.items():
        if fault and paths[0].lower().endswith(_DATA_SUFFIXES):
            log.warning("Not taken as a split: %s", fault)
    return readable[0] if readable else None


def _by_name(
    paths: list[str], world: BaseWorld | None
) -> dict[tuple[str, str], list[tuple[str, ...]]]:
    """For each world and split, the lists of files whose names claim it."""
    worlds = [*_world_names(world), *BUILT_IN]

    def key_of(name: FileName) -> tuple[str, str]:
        return "" if world and name.world == world.name else name.world, name.split

    loose = {path: loose_name(os.path.basename(path), worlds) for path in paths}
    exact = {path: exact_name(os.path.basename(path), worlds) for path in paths}
    # A split that some file names exactly is that file's alone.
    claimed = {key_of(name) for path, name in exact.items() if name and name == loose[path]}
    shards: dict[tuple[str, str], list[tuple[FileName, str]]] = defaultdict(list)
    groups: dict[tuple[str, str], list[tuple[str, ...]]] = defaultdict(list)
    for path, name in loose.items():
        if name and key_of(name) in claimed and name != exact[path]:
            name = exact[path]
            if name and key_of(name) in claimed:
                continue
        if name is None or (world and key_of(name)[0]):
            continue
        key = key_of(name)
        if name.shard is None:
            groups[key].append((path,))
        else:
            shards[key].append((name, path))
    for key, numbered in shards.items():
        groups[key] += _in_order(numbered)
    return groups


def _in_order(numbered: list[tuple[FileName, str]]) -> list[tuple[str, ...]]:
    """Returns one split's shards, or nothing if their numbers are something else, such as years."""
    names, paths = zip(*sorted(numbered, key=lambda pair: pair[0].shard or 0), strict=True)
    numbers = [name.shard for name in names]
    consecutive = numbers in (list(range(len(names))), list(range(1, len(names) + 1)))
    if names[0].shards and not (consecutive and {name.shards for name in names} == {len(names)}):
        cause = f"it is one of {names[0].shards} shards, but the folder has {numbers}"
        raise InputError(f"{paths[0]}: {cause}; a shard is missing or repeated")
    if not consecutive and names[0].split in USUAL_SPLITS:
        log.warning("%s: not taken as a shard, as the numbers are %s.", paths[0], numbers)
    return [paths] if consecutive else []


def _names(folder: str) -> list[str]:
    return [name for name in files.names_in(folder) if not name.startswith(".")]


def _data_files(folder: str) -> list[str]:
    paths = [os.path.join(folder, name) for name in _names(folder) if name not in _DESCRIPTIONS]
    return [p for p in paths if not files.is_folder(p) and not p.lower().endswith(_NEVER_DATA)]


def _is_marker(path: str) -> bool:
    """Spark, for one, leaves `_SUCCESS` beside its shards."""
    return os.path.basename(path).startswith("_")


def _by_number(path: str) -> str:
    """A sort key that puts `part-2` before `part-10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path)


def _world_names(world: BaseWorld | None) -> list[str]:
    return [world.name] if world else list(BUILT_IN)


def _is_bundle(path: str, world: BaseWorld | None) -> bool:
    """Whether a file holds splits that its name does not give, as `all.jsonl` may."""
    try:
        if is_bundle(path):
            return True
    except InputError:
        return False
    name = split_of_file(path, world)
    if name in USUAL_SPLITS or not _is_marked(path) or _fault(path, world):
        return False
    return marked_splits([path]) != [name]


def _is_marked(path: str) -> bool:
    try:
        return has_marks(path)
    except InputError:
        return False  # The fault is reported when the file is read.


def _fault(path: str, world: BaseWorld | None) -> InputError | None:
    try:
        next(stream_splits([path], world))
    except InputError as fault:
        return fault
    return None
