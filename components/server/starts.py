"""Starting worlds for the playground, each with instructions to try."""

import contextlib
import functools
import os
import random

from worldstep.components.run import run_folder
from worldstep.data.datasets.registry import DATASETS, Start, generated
from worldstep.data.errors import InputError
from worldstep.data.generators.options import GeneratorOptions
from worldstep.data.utils.versioned_json import read_json
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.registry import get_world
from worldstep.models.saved.card import ModelCard
from worldstep.models.saved.shipped import shipped_models

_DRAWN, _WALK = 200, 12


def first_start(world: BaseWorld, card: ModelCard, folder: str) -> Start:
    """Returns the dataset's example, or else the world's. A run's own episodes may be private."""
    if (dataset := _dataset_of(card, folder)) and (start := DATASETS[dataset].start):
        return start
    return Start(world.example_state, list(world.example_instructions))


def random_start(world: BaseWorld, card: ModelCard, folder: str, rng: random.Random) -> Start:
    """Returns a generated episode's start or, without a generator, the end of a random walk."""
    if dataset := _generated_dataset(card, folder):
        return rng.choice(_generated_starts(dataset))
    first = first_start(world, card, folder)
    if not isinstance(world, World):
        return first
    state = world.parse(first.state)
    for _ in range(rng.randint(_WALK // 2, _WALK)):
        state = rng.choice(list(world.successors(state[None])[2]))
    return first._replace(state=world.format(state))


def has_random_starts(world: BaseWorld, card: ModelCard, folder: str) -> bool:
    return isinstance(world, World) or bool(_generated_dataset(card, folder))


def _generated_dataset(card: ModelCard, folder: str) -> str | None:
    dataset = _dataset_of(card, folder)
    return dataset if dataset and DATASETS[dataset].generator else None


def _dataset_of(card: ModelCard, folder: str) -> str | None:
    """Returns the dataset whose episodes the model can follow."""
    dataset = card.preset if card.preset in DATASETS else card.world
    is_own = folder in shipped_models().values()
    with contextlib.suppress(InputError):
        config = read_json(os.path.join(folder, run_folder.CONFIG))
        dataset, is_own = config["dataset"], config["data"]["path"] is None
    if dataset not in DATASETS or DATASETS[dataset].world != card.world:
        return None
    # Without rules in common, a dataset says nothing of a task in the user's files.
    return dataset if is_own or isinstance(get_world(card.world), World) else None


@functools.cache
def _generated_starts(dataset: str) -> list[Start]:
    source = generated(dataset, GeneratorOptions(train_limit=1, eval_limit=_DRAWN))
    return [Start(e.state, e.instructions, e.assistant) for e in source.episodes("dev", 0, _DRAWN)]
