"""Reads one split's episodes, from a file or a dataset's folder."""

import os
from collections.abc import Iterator, Sequence
from itertools import chain, groupby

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
    `every_split`, a file whose examples mark several splits needs no choice among them. `unused`
    is given the keys and columns that were not read, and `keep_unread` keeps them in the episodes.
    """
    paths, inner_split = _locate(path, split, world)
    reading = Reading(
        world, labels, unused=set() if unused is None else unused, keep_unread=keep_unread
    )
    episodes = stream_split(paths, inner_split, reading, every_split)
    episodes = chain([next(episodes)], episodes)  # the first episode settles the world
    assert reading.world is not None
    if not labels or (for_scoring and reading.world.scored_by == "actions"):
        yield from episodes
        return
    for has_actions, group in groupby(episodes, _has_actions):
        yield from with_states(reading.world, group) if has_actions else group  # noqa: B031


def _has_actions(episode: Episode) -> bool:
    return any(actions is not None for actions in episode.actions)


def _locate(
    path: str, split: str | None, world: BaseWorld | None
) -> tuple[Sequence[str], str | None]:
    """Returns the files to read, and the split to pick within them."""
    if not files.is_folder(path):
        return [path], split
    if split is None:
        raise InputError(f"{path}: this is a folder; name a file in it, or a split with --split")
    found = find_split_files(path, world).splits
    named = [each for each in found if each.split == split]
    named = named or [each for each in found if each.split in (usual_name(split), None)]
    if not named:
        raise located(path, unknown("split", split, {str(each.split) for each in found}))
    if len(named) > 1:
        one, other = named[0].paths[0], named[1].paths[0]
        raise InputError(f"{one} and {other} are both the {split} split; name one, or give --world")
    return named[0].paths, split if named[0].is_picked or not named[0].split else None
