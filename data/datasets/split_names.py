"""The names of splits, and how a file's name gives its split, its world and its shard."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

# gSCAN's splits, with the letters that papers give them.
SPLIT_LETTERS = {
    "test": "A",
    "visual_easier": "B",
    "visual": "C",
    "situational_1": "D",
    "situational_2": "E",
    "contextual": "F",
    "adverb_1": "G",
    "adverb_2": "H",
    "target_lengths": "I",
}
RELATION_NUMERALS = {
    "test": "I",
    "visual": "II",
    "relation": "III",
    "referent": "IV",
    "relative_position_1": "V",
    "relative_position_2": "VI",
}
REASCAN_HELD_OUT = ("a1", "a2", "a3", "b1", "b2", "c1", "c2")
REASCAN_LETTERS = {"test": "random"} | {split: split.upper() for split in REASCAN_HELD_OUT}
SELECTING_SPLITS = ("train", "dev")  # the only ones that shape a model
IN_DISTRIBUTION = (*SELECTING_SPLITS, "test")
USUAL_SPLITS = (*SELECTING_SPLITS, *(SPLIT_LETTERS | RELATION_NUMERALS), *REASCAN_HELD_OUT)
REASCAN_FOLDER = "reascan-compositional"
SPLIT_NAME = re.compile(r"[a-z0-9][a-z0-9_]*")

_SYNONYMS = dict.fromkeys(("validation", "valid", "val", "validate", "development"), "dev") | {
    "training": "train"
}
_SHARD = re.compile(
    r"[-_.](\d+)[-_]of[-_](\d+)(?:-[0-9a-f]{8,})?"
    r"|[-_.](?:part|shard|chunk)[-_]?(\d+)"
    # `adverb_1` and `test_2` are splits, so after `_` a number needs zeros or to follow `train`.
    r"|(?:[-.]|_(?=0)|(?<=train)_)(\d+)(?=\.|$)"
)


class FileName(NamedTuple):
    """What a file's name says of its contents."""

    split: str
    world: str = ""
    shard: int | None = None
    shards: int | None = None  # how many there are, if the name says


def in_usual_order(splits: Iterable[str]) -> list[str]:
    names = set(splits)
    return [name for name in USUAL_SPLITS if name in names] + sorted(names - set(USUAL_SPLITS))


def usual_name(split: str) -> str:
    """Returns our name for a split, such as `dev` for `validation`."""
    return _SYNONYMS.get(split.lower(), split.lower())


def split_of_folder(path: str) -> str | None:
    """ReaSCAN calls each held-out split `test`, and names it only in its file's folder."""
    folder = os.path.basename(os.path.dirname(os.path.abspath(path))).lower()
    return next((s for s in REASCAN_HELD_OUT if folder == f"{REASCAN_FOLDER}-{s}"), None)


def exact_name(name: str, worlds: Iterable[str]) -> FileName | None:
    """Reads `SPLIT.*`, `WORLD-SPLIT.*` or `SPLIT_sequences.json`."""
    stem = name.lower().partition(".")[0].removesuffix("_sequences")
    world = next((world for world in worlds if stem.startswith(f"{world.lower()}-")), "")
    split = stem[len(world) + 1 :] if world else stem
    return FileName(split, world) if SPLIT_NAME.fullmatch(split) else None


def loose_name(name: str, worlds: Iterable[str]) -> FileName | None:
    """Also reads shards, synonyms, and the world's name with any separator and any prefix.

    A variant such as `alchemy-train-orig.tsv` gives None.
    """
    name, shard, shards = re.sub(r"^woz_([a-z]+)_en\.", r"\1.", name.lower()), None, None
    if numbered := _SHARD.search(name):
        shard = int(numbered[1] or numbered[3] or numbered[4])
        shards = int(numbered[2]) if numbered[2] else None
        name = name[: numbered.start()] + name[numbered.end() :]
    for world in worlds:
        word = re.escape(world.lower())
        before, after = rf"(?:[^.]*[-_])?{word}[-_.](\w+)", rf"(\w+)[-_]{word}"
        for pattern in (before, after):
            found = re.match(rf"{pattern}(\.|$)", name)
            split = usual_name(found[1].removesuffix("_sequences")) if found else ""
            if split in USUAL_SPLITS:
                return FileName(split, world, shard, shards)
    exact = exact_name(name, worlds)
    return exact and FileName(usual_name(exact.split), exact.world, shard, shards)
