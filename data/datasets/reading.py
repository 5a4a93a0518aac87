"""Reads one split's episodes, from a file or a dataset's folder."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, combinations, groupby

from worldstep.data.datasets.split_files import find_split_files
from worldstep.data.datasets.split_names import usual_name
from worldstep.data.episode import Episode
from worldstep.data.errors import InputError, located, unknown
from worldstep.data.formats.detect import stream_split
from worldstep.data.formats.fields import Reading
from worldstep.data.records.replay import with_states
from worldstep.data.utils import files
from worldstep.data.worlds.base import BaseWorld
from worldstep.data.worlds.registry import get_world


def read(
    path: str | os.PathLike[str], split: str | None = None, world: str | None = None
) -> list[Episode]:
    """Returns the episodes of a file in any supported format, in order.

    Args:
        path: A file, or a dataset's folder.
        split: The split to read from a folder, or from a file that holds several.
        world: `module:Class`, for episodes in a world of your own.

    Example:
        >>> turn = {"state": "1:0 2:1", "instructions": ["swap them"], "states": ["1:1 2:0"]}
        >>> _ = Path("dev.jsonl").write_text(json.dumps(turn))
        >>> (episode,) = worldstep.read("dev.jsonl")
        >>> episode.world, episode.instructions
        ('tangrams', ['swap them'])
    """
    return list(stream(os.fspath(path), split, get_world(world) if world else None))


def stream(
    path: str,
    split: str | None = None,
    world: BaseWorld | None = None,
    *,
    labels: bool = True,
    for_scoring: bool = False,
    every_split: bool = False,
    keep_unread: bool = False,
    unused: set[str] | None = None,
) -> Iterator[Episode]:
    """Yields one split's episodes in order, with the states that their actions imply.

    `for_scoring` saves the time of finding states in a world that is scored by its actions. With
    `every_split`, a folder, or a file whose examples mark several splits, is read whole.
    `unused` is given the keys and columns that were not read, and `keep_unread` keeps them in the
    episodes.
    """
    reading = Reading(
        world, labels, unused=set() if unused is None else unused, keep_unread=keep_unread
    )
    if files.is_folder(path):
        episodes = _in_folder(path, split, reading, every_split)
    else:
        episodes = stream_split([path], split, reading, every_split)
    episodes = chain([next(episodes)], episodes)  # the first episode settles the world
    assert reading.world is not None
    if not labels or (for_scoring and reading.world.scored_by == "actions"):
        yield from episodes
    else:
        yield from with_implied_states(reading.world, episodes)


def with_implied_states(world: BaseWorld, episodes: Iterable[Episode]) -> Iterator[Episode]:
    for has_actions, group in groupby(episodes, _has_actions):
        yield from with_states(world, group) if has_actions else group  # noqa: B031


def _has_actions(episode: Episode) -> bool:
    return any(actions is not None for actions in episode.actions)


def _in_folder(
    folder: str, split: str | None, reading: Reading, every_split: bool
) -> Iterator[Episode]:
    found = named = find_split_files(folder, reading.world).splits
    if split is not None:
        named = [each for each in found if each.split == split]
        named = named or [each for each in found if each.split in (usual_name(split), None)]
        if not named:
            raise located(folder, unknown("split", split, {str(each.split) for each in found}))
    elif not found or (len(found) > 1 and not every_split):
        raise InputError(f"{folder}: this is a folder; name a file in it, or a split with --split")
    for one, other in combinations(named, 2):
        if split is not None or one.split == other.split:
            both = f"{one.paths[0]} and {other.paths[0]} are both the {split or one.split} split"
            raise InputError(f"{both}; name one, or give --world")
    for paths, name, is_picked in named:
        episodes = stream_split(paths, name if is_picked else None if name else split, reading)
        yield from (replace(e, split=name or "") for e in episodes) if named[1:] else episodes
