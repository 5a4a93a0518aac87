"""Stores episodes that were given in memory, so that workers can read them as any other file."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import orjson

from worldstep.data.errors import InputError, located
from worldstep.data.formats.detect import parse_examples
from worldstep.data.utils import files
from worldstep.data.utils.progress import log
from worldstep.data.worlds.base import BaseWorld

Examples = Iterable[Any] | Mapping[str, Iterable[Any]]


def write_examples(examples: Examples, world: BaseWorld, folder: str) -> str:
    """Returns the path of a file in `folder`. Its name follows its contents, so a run resumes."""
    unused: set[str] = set()
    lines = []
    for split, values in examples.items() if isinstance(examples, Mapping) else [("", examples)]:
        try:
            episodes = list(parse_examples(values, world, unused))
        except InputError as error:
            raise (located(f"the {split} split", error) if split else error) from None
        marked = (replace(episode, split=split) if split else episode for episode in episodes)
        lines += [orjson.dumps(episode.to_json()) + b"\n" for episode in marked]
    if unused:
        log.info("Not used: %s.", ", ".join(sorted(unused)))
    contents = b"".join(lines)
    path = os.path.join(folder, f"episodes-{hashlib.sha256(contents).hexdigest()[:12]}.jsonl")
    files.write_bytes(path, contents)
    return path
