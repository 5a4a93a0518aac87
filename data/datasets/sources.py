"""Turns a folder, a file or a generator into parts that workers can read independently."""

from dataclasses import asdict, dataclass, field, fields, replace
from itertools import islice
from typing import NamedTuple

from worldstep.data.datasets.fixed_keys import fixed_keys
from worldstep.data.datasets.parts import (
    CHUNK_EPISODES,
    SYNTHETIC_CHUNK,
    FilePart,
    GeneratedPart,
    Part,
)
from worldstep.data.datasets.registry import dataset_spec, generated
from worldstep.data.datasets.split_files import Found, SplitFiles, by_marks, find_split_files
from worldstep.data.episode import SYNTHETIC
from worldstep.data.errors import InputError, excerpt
from worldstep.data.formats.detect import is_bundle
from worldstep.data.generators.options import GeneratorOptions
from worldstep.data.records.supervision import stable_hash
from worldstep.data.utils import files
from worldstep.data.utils.progress import log
from worldstep.data.utils.settings import Count, Name, Positive
from worldstep.data.worlds.registry import TEXT, get_world

_SAMPLED_FOR_KEYS = 500


@dataclass(frozen=True)
class DataConfig(GeneratorOptions):
    """The data is read from the files at `path`, or generated if there is no path.

    With files, `seed` draws the dev fold, the shots, the headings and the synthetic episodes.
    """

    path: Name | None = None
    eval_limit: Positive | None = 2000
    synthetic: Count = 0  # generated episodes that are added to the files' train split
    train_episodes: Positive | None = None  # only so many of the files' train split, the first

    @property
    def generator_options(self) -> GeneratorOptions:
        """Those of a wholly generated dataset. `varied` is only for the `synthetic` episodes."""
        names = (field.name for field in fields(GeneratorOptions) if field.name != "varied")
        return GeneratorOptions(**{name: getattr(self, name) for name in names})


class Fingerprints(NamedTuple):
    """Digests of the data's contents, which do not depend on its location."""

    selecting: str  # of train and dev; a model is compared only with those that share it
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
            replace(part, reader=reader, readers=readers, train_episodes=self.config.train_episodes)
            for part in self.taken
            for reader in range(readers)
        ]
        if read and self.config.synthetic:
            options = GeneratorOptions(
                self.config.seed, train_limit=self.config.synthetic, varied=self.config.varied
            )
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
            episodes = (episode for _, episode in part.episodes())
            if part.world != TEXT.name or part.split != "train":
                next(episodes)
            elif keys := fixed_keys(islice(episodes, _SAMPLED_FOR_KEYS)):
                log.warning(
                    "The states keep to the same keys, such as %s. If their values are said in "
                    "the instructions, `worldstep run form` suits them better, and reads the same "
                    "files.",
                    ", ".join(map(excerpt, keys[:3])),
                )

    def with_dev_fold(self) -> "Source":
        return replace(self, taken=[replace(p, fold_seed=self.config.seed) for p in self.taken])

    def fingerprints(self) -> Fingerprints:
        if not self.taken:
            options = asdict(self.config.generator_options)
            del options["varied"]  # It is always false, and stored fingerprints lack it.
            return Fingerprints(*[_digest(self.dataset, options)] * 2)
        contents = {part.split: "".join(map(files.digest, part.paths)) for part in self.taken}
        # Without a dev file, the seed may decide what dev is.
        selecting = _digest(contents["train"], contents.get("dev", self.config.seed))
        if self.config.shots != 1 or self.config.synthetic:
            few_shot = dataset_spec(self.dataset).few_shot
            pool = contents.get(few_shot.split) if few_shot else None
            drawn = self.config.shots, self.config.synthetic, self.config.seed, pool
            selecting = _digest(selecting, drawn)
        if self.config.synthetic and self.config.varied:
            selecting = _digest(selecting, "varied")
        if self.config.train_episodes:
            selecting = _digest(selecting, "first", self.config.train_episodes)
        if self.config.random_headings:
            selecting = _digest(selecting, "random headings", self.config.seed)
        return Fingerprints(selecting, _digest(selecting, contents))


def find_source(dataset: str, world: str, config: DataConfig) -> Source:
    """Finds the files of each split, and applies the settings that alter what is read."""
    source, spec = _find_files(dataset, world, config), dataset_spec(dataset)
    if not source.taken:
        return source
    if config.synthetic and _is_synthetic(source):  # more could repeat the episodes of a dev fold
        source = replace(source, config=replace(config, synthetic=0))
    if config.random_headings:
        if not (spec.set_heading and world == spec.world):
            raise InputError(f"data.random_headings does not apply to {world}")
        source = replace(source, taken=[replace(p, heading_seed=config.seed) for p in source.taken])
    if spec.few_shot is None and config.shots > 1:
        raise InputError(f"data.shots needs a few-shot split to draw from, and {dataset} has none")
    if spec.few_shot is None or config.shots == 1:
        return source
    if config.shots == 0:
        return replace(source, taken=[replace(part, without_shots=True) for part in source.taken])
    pool = spec.few_shot.split
    holders = [p for p in source.taken if p.split == pool or is_bundle(p.paths[0])]
    if not holders:
        raise InputError(f"{config.path}: data.shots needs an {pool} split to draw from")
    drawing = {p: replace(p, moved=config.shots - 1, shot_seed=config.seed) for p in holders}
    return replace(source, taken=[drawing.get(part, part) for part in source.taken])


def _is_synthetic(source: Source) -> bool:
    train = next(part for part in source.taken if part.split == "train")
    _, first = next(train.episodes())
    return first.tags.get("source") == SYNTHETIC


def _find_files(dataset: str, world: str, config: DataConfig) -> Source:
    path = config.path
    if path is None:
        return Source(dataset, config)
    name, spec = get_world(world).name, dataset_spec(dataset)
    prefer = spec.folder_names if name == spec.world else (name,)
    if is_folder := files.is_folder(path):
        found = find_split_files(path, get_world(world), prefer)
    else:
        found = Found(by_marks(SplitFiles((path,), None if is_bundle(path) else "train")), [])
    parts = [
        FilePart(each.paths, dataset, world, each.split or "train", each.is_picked)
        for each in found.splits
    ]
    holders: dict[str, str] = {}
    for part in parts:
        if (other := holders.setdefault(part.split, part.paths[0])) != part.paths[0]:
            both = f"{other} and {part.paths[0]} are both the {part.split} split"
            raise InputError(f"{both}; give the file or the folder that you mean")
    if "train" not in holders and not is_folder:
        raise InputError(f"{path}: no example's split is train; it has {', '.join(holders)}")
    if "train" not in holders:
        expected = f"train.*, {name}-train.* or train_sequences.json"
        raise InputError(f"{path}: no train split here; expected a file named {expected}")
    source = Source(dataset, config, parts, found.passed_over)
    may_have_dev = any(each.split in ("dev", None) for each in found.splits)
    return source if may_have_dev else source.with_dev_fold()


def _digest(*parts: object) -> str:
    return f"{stable_hash(*parts):016x}"
