"""Turns a folder, a file or a generator into parts that workers can read independently."""

import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields, replace
from typing import NamedTuple

from worldstep.data import files
from worldstep.data.episode import SYNTHETIC
from worldstep.data.errors import InputError
from worldstep.data.formats.detect import has_splits, stream_splits
from worldstep.data.generators.catalog import generated
from worldstep.data.generators.options import GeneratorOptions
from worldstep.data.generators.scone.dataset import SIZES
from worldstep.data.parts import (
    CHUNK_EPISODES,
    SHOT_SPLIT,
    SPLIT_NAME,
    SYNTHETIC_CHUNK,
    FilePart,
    GeneratedPart,
    Part,
)
from worldstep.data.progress import log
from worldstep.data.supervision import stable_hash
from worldstep.data.worlds.base import World
from worldstep.data.worlds.registry import get_world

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
SELECTING_SPLITS = ("train", "dev")  # the only ones that shape a model
USUAL_SPLITS = (*SELECTING_SPLITS, *SPLIT_LETTERS)
_DATA_SUFFIXES = (".tsv", ".csv", ".json", ".jsonl", ".gz")


@dataclass(frozen=True)
class DataConfig(GeneratorOptions):
    """Files at `path` or, without it, a generated dataset. `seed` also draws folds and the like."""

    path: str | None = None
    eval_limit: int | None = 2000
    synthetic: int = 0  # generated SCONE-style episodes that join the files' train split

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.path == "":
            raise InputError("path is empty")
        if not 0 <= self.synthetic <= SIZES["train"]:
            raise InputError(f"synthetic must be from 0 to {SIZES['train']}, not {self.synthetic}")

    @property
    def generator_options(self) -> GeneratorOptions:
        return GeneratorOptions(**{f.name: getattr(self, f.name) for f in fields(GeneratorOptions)})


class Fingerprints(NamedTuple):
    """These change with the data's contents, and not with where they lie."""

    selecting: str  # train and dev: models that share it compete to be served
    everything: str


@dataclass(frozen=True)
class Source:
    """Where a run's episodes come from."""

    dataset: str
    config: DataConfig
    taken: list[FilePart] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)

    def parts(self, readers: int = 1) -> list[Part]:
        read: list[Part] = [
            replace(part, reader=reader, readers=readers)
            for part in self.taken
            for reader in range(readers)
        ]
        if read and self.config.synthetic:
            options = GeneratorOptions(self.config.seed, train_limit=self.config.synthetic)
            return [*read, GeneratedPart(self.dataset, options, "train", 0, SYNTHETIC_CHUNK)]
        if read:
            return read
        options = self.config.generator_options
        return [
            GeneratedPart(self.dataset, options, split, number)
            for split, size in generated(self.dataset, options).sizes.items()
            for number in range(-(-size // CHUNK_EPISODES))
        ]

    def check_beginnings(self) -> None:
        """Reads each file's first episode, so that a wrong file is refused at once."""
        for part in self.taken:
            next(stream_splits(part.path, get_world(part.world)))

    def with_dev_fold(self) -> "Source":
        return replace(self, taken=[replace(p, fold_seed=self.config.seed) for p in self.taken])

    def fingerprints(self) -> Fingerprints:
        if not self.taken:
            return Fingerprints(*[_digest(self.dataset, asdict(self.config.generator_options))] * 2)
        contents = {part.split: files.digest(part.path) for part in self.taken}
        # Without a dev file, the seed may decide what dev is.
        selecting = _digest(contents["train"], contents.get("dev", self.config.seed))
        if self.config.shots > 1 or self.config.synthetic:
            drawn = (
                self.config.shots,
                self.config.synthetic,
                self.config.seed,
                contents.get(SHOT_SPLIT),
            )
            selecting = _digest(selecting, drawn)
        if self.config.random_headings:
            selecting = _digest(selecting, "random headings", self.config.seed)
        return Fingerprints(selecting, _digest(selecting, contents))


def find_source(dataset: str, world: str, config: DataConfig) -> Source:
    source = _find_files(dataset, world, config)
    if not source.taken:
        return source
    if config.synthetic and _is_synthetic(source):  # more could repeat the episodes of a dev fold
        source = replace(source, config=replace(config, synthetic=0))
    if config.random_headings:
        if world != "gscan":
            raise InputError(f"data.random_headings is for gSCAN, not {world}")
        source = replace(source, taken=[replace(p, heading_seed=config.seed) for p in source.taken])
    if config.shots <= 1:
        return source
    holders = [p for p in source.taken if p.split == SHOT_SPLIT or has_splits(p.path)]
    if not holders:
        raise InputError(f"{config.path}: data.shots needs an {SHOT_SPLIT} split to draw from")
    drawing = {p: replace(p, moved=config.shots - 1, shot_seed=config.seed) for p in holders}
    return replace(source, taken=[drawing.get(part, part) for part in source.taken])


def _is_synthetic(source: Source) -> bool:
    train = next(part for part in source.taken if part.split == "train")
    _, first = next(stream_splits(train.path, get_world(train.world)))
    return first.tags.get("source") == SYNTHETIC


def _find_files(dataset: str, world: str, config: DataConfig) -> Source:
    path = config.path
    if path is None:
        return Source(dataset, config)
    if not files.is_folder(path):
        lone = Source(dataset, config, [FilePart(path, world, "train")])
        return lone if has_splits(path) else lone.with_dev_fold()

    names = [name for name in files.names_in(path) if not name.startswith(".")]
    taken: dict[str, FilePart] = {}
    bundles: list[FilePart] = []
    for name in names:
        file = os.path.join(path, name)
        split = split_in_name(name, get_world(world).name)
        if split is None or files.is_folder(file):
            continue
        if not is_split(file, split, get_world(world)):
            continue
        if has_splits(file):
            bundles.append(FilePart(file, world, "train"))
        elif split in taken:
            raise InputError(f"{taken[split].path} and {file} are both the {split} split; keep one")
        else:
            taken[split] = FilePart(file, world, split)

    bundled = "train" not in taken
    if bundled and len(bundles) != 1:
        expected = f"train.*, {get_world(world).name}-train.* or train_sequences.json"
        raise InputError(f"{path}: no train split here; expected a file named {expected}")
    parts = bundles if bundled else list(taken.values())
    used = {os.path.basename(part.path) for part in parts}
    source = Source(dataset, config, parts, [name for name in names if name not in used])
    return source if bundled or "dev" in taken else source.with_dev_fold()


def in_usual_order(splits: Iterable[str]) -> list[str]:
    names = set(splits)
    return [name for name in USUAL_SPLITS if name in names] + sorted(names - set(USUAL_SPLITS))


def _digest(*parts: object) -> str:
    return f"{stable_hash(*parts):016x}"


def split_in_name(name: str, world: str) -> str | None:
    """None for another world's file, and for a variant such as `WORLD-train-orig`."""
    stem = name.lower().partition(".")[0].removeprefix(f"{world.lower()}-")
    stem = stem.removesuffix("_sequences")
    return stem if SPLIT_NAME.fullmatch(stem) else None


def is_split(path: str, split: str, world: World | None) -> bool:
    """A file with an unusual name is a split only if it begins like one."""
    if split in USUAL_SPLITS:
        return True
    try:
        next(stream_splits(path, world))
    except InputError as fault:
        if path.lower().endswith(_DATA_SUFFIXES):
            log.warning("Not taken as a split: %s", fault)
        return False
    return True
