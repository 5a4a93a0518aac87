"""Templated episodes of any length. They are tagged synthetic, and are far easier than SCONE."""

import random
from collections.abc import Iterator

import orjson

from worldstep.data.episode import SYNTHETIC, Episode
from worldstep.data.generators.options import GeneratorOptions
from worldstep.data.generators.scone.alchemy import AlchemyNarrator
from worldstep.data.generators.scone.narrator import Narrator
from worldstep.data.generators.scone.paraphrases import PARAPHRASERS
from worldstep.data.generators.scone.scene import SceneNarrator
from worldstep.data.generators.scone.tangrams import TangramsNarrator
from worldstep.data.worlds.registry import BUILT_IN

SIZES = {"train": 4000, "dev": 250, "test": 1000}

_NARRATORS: dict[str, type[Narrator]] = {
    "alchemy": AlchemyNarrator,
    "scene": SceneNarrator,
    "tangrams": TangramsNarrator,
}


class SconeDataset:
    def __init__(self, world: str, options: GeneratorOptions) -> None:
        self._world = BUILT_IN[world]
        self._options = options
        # Episodes are independent draws, so the first few are a uniform sample.
        self.sizes = {name: min(size, options.limit(name) or size) for name, size in SIZES.items()}

    def episodes(self, split: str, start: int, stop: int) -> Iterator[Episode]:
        for position in range(start, min(stop, self.sizes[split])):
            yield self._episode(f"{SYNTHETIC}-{split}-{position}")

    def lines(self, split: str, start: int, stop: int) -> Iterator[bytes]:
        for episode in self.episodes(split, start, stop):
            yield orjson.dumps(episode.to_json(), option=orjson.OPT_APPEND_NEWLINE)

    def _episode(self, identifier: str) -> Episode:
        world = self._world
        rng = random.Random(f"{self._options.seed} {world.name} {identifier}")
        turns, narrating = self._options.turns, _NARRATORS[world.name]
        if self._options.varied:
            narrating = PARAPHRASERS[world.name]
            turns = rng.randint(turns, max(turns, narrating.most_turns))
        narrator = narrating(world, rng)
        first = world.format(narrator.state)
        instructions: list[str] = []
        states: list[str | None] = []
        actions: list[list[str] | None] = []
        for _ in range(turns):
            text, action = narrator.take_turn()
            instructions.append(text)
            states.append(world.format(narrator.state))
            actions.append([str(action)] if action in world.moves else [])
        tags = {"source": SYNTHETIC}
        return Episode(identifier, world.name, first, instructions, states, actions, tags)
