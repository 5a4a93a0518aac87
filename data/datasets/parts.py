"""The parts of a dataset that workers read independently, each as chunks of episodes."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from worldstep.data.datasets.registry import dataset_spec, generated
from worldstep.data.datasets.split_names import SPLIT_NAME
from worldstep.data.episode import Episode
from worldstep.data.errors import excerpt, located
from worldstep.data.formats.detect import stream_splits
from worldstep.data.generators.options import GeneratorOptions
from worldstep.data.records.replay import chunked
from worldstep.data.records.supervision import stable_hash
from worldstep.data.utils.progress import log
from worldstep.data.worlds.layout import HEADINGS
from worldstep.data.worlds.registry import get_world

CHUNK_EPISODES = 4096
DEV_FOLD_PERCENT = 10
# Chunks that join train from elsewhere are numbered past any of its own.
SYNTHETIC_CHUNK, _SHOT_CHUNKS = 800_000, 900_000


class Chunk(NamedTuple):
    """Consecutive episodes of a split. Its number is the same however the work is shared out."""

    split: str
    number: int
    episodes: list[Episode]


@dataclass(frozen=True)
class FilePart:
    """The episodes of one file, or of one split's shards."""

    paths: tuple[str, ...]
    dataset: str
    world: str
    split: str  # for episodes whose file does not name one
    is_picked: bool = False  # if set, the files mark several splits, and only `split` is taken
    fold_seed: int | None = None  # if set, a dev fold is taken from train
    moved: int = 0  # episodes of the few-shot split that go to train instead
    shot_seed: int = 0
    without_shots: bool = False  # leaves out train's examples of the few-shot word
    heading_seed: int | None = None  # if set, the agent starts with a random heading
    train_episodes: int | None = None  # if set, the later episodes of train are left out
    reader: int = 0  # it takes every `readers`th chunk of each split, from this one
    readers: int = 1

    def chunks(self) -> Iterator[Chunk]:
        unused: set[str] = set()
        named = self.episodes(self._is_own, unused)
        pool, word = dataset_spec(self.dataset).few_shot or ("", "")
        seen: set[str] = set()
        for name, pairs in groupby(named, lambda pair: pair[0] or self.split):
            if not SPLIT_NAME.fullmatch(name) or name in seen:
                cause = f"split {excerpt(name)} is repeated, or has more than a-z, 0-9 and _"
                raise located(self.paths[0], cause)
            seen.add(name)
            shots = self._draw_shots(pool) if self.moved and name == pool else set()
            for index, episodes in enumerate(chunked((e for _, e in pairs), CHUNK_EPISODES)):
                number = self.reader + index * self.readers
                numbered = enumerate(episodes, number * CHUNK_EPISODES)
                placed = [(place, self._headed(e, name, place)) for place, e in numbered]
                if self.without_shots and name == "train":
                    placed = [(at, e) for at, e in placed if word not in e.instructions[0]]
                if moved := [episode for place, episode in placed if place in shots]:
                    yield Chunk("train", _SHOT_CHUNKS + number, moved)
                if kept := [episode for place, episode in placed if place not in shots]:
                    yield from self._shortened(self._folded(Chunk(name, number, kept)))
        if self.moved and pool not in seen and not self.reader:
            raise located(self.paths[0], f"data.shots needs an {pool} split to draw from")
        if unused and not self.reader:
            log.info("Not used in %s: %s.", " and ".join(sorted(seen)), ", ".join(sorted(unused)))

    def episodes(
        self, wanted: Callable[[int], bool] | None = None, unused: set[str] | None = None
    ) -> Iterator[tuple[str | None, Episode]]:
        only = self.split if self.is_picked else None
        return stream_splits(self.paths, get_world(self.world), wanted, only=only, unused=unused)

    def _headed(self, episode: Episode, split: str, place: int) -> Episode:
        set_heading = dataset_spec(self.dataset).set_heading
        if self.heading_seed is None or set_heading is None:
            return episode
        return set_heading(episode, stable_hash(self.heading_seed, split, place) % len(HEADINGS))

    def _is_own(self, position: int) -> bool:
        return position // CHUNK_EPISODES % self.readers == self.reader

    def _draw_shots(self, pool: str) -> set[int]:
        count = sum((split or self.split) == pool for split, _ in self.episodes())
        if self.moved >= count:
            cause = f"{pool} has {count:,} examples, too few for {self.moved + 1:,} shots"
            raise located(self.paths[0], cause)
        return set(random.Random(self.shot_seed).sample(range(count), self.moved))

    def _shortened(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            if self.train_episodes is None or chunk.split != "train":
                yield chunk
            elif (room := self.train_episodes - chunk.number * CHUNK_EPISODES) > 0:
                yield chunk._replace(episodes=chunk.episodes[:room])

    def _folded(self, chunk: Chunk) -> Iterator[Chunk]:
        if self.fold_seed is None or chunk.split != "train":
            yield chunk
            return
        # An id's hash decides, because episodes far apart in a file may share one.
        draws = {e.id: stable_hash(self.fold_seed, e.id) for e in chunk.episodes}
        if chunk.number == 0 and len(chunk.episodes) < CHUNK_EPISODES:
            # This is the whole split, and may be so small that chance would leave dev empty.
            count = min(len(draws) - 1, max(1, len(draws) * DEV_FOLD_PERCENT // 100))
            dev = set(sorted(draws, key=draws.__getitem__)[:count])
        else:
            dev = {name for name, draw in draws.items() if draw % 100 < DEV_FOLD_PERCENT}
        for split in ("train", "dev"):
            if episodes := [e for e in chunk.episodes if (e.id in dev) == (split == "dev")]:
                yield Chunk(split, chunk.number, episodes)


@dataclass(frozen=True)
class GeneratedPart:
    """One chunk of a generated split."""

    dataset: str
    options: GeneratorOptions
    split: str
    number: int
    numbered_from: int = 0

    def chunks(self) -> Iterator[Chunk]:
        start = self.number * CHUNK_EPISODES
        source = generated(self.dataset, self.options)
        episodes = list(source.episodes(self.split, start, start + CHUNK_EPISODES))
        yield Chunk(self.split, self.numbered_from + self.number, episodes)


Part = FilePart | GeneratedPart
