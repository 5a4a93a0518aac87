"""Importing this registers a Gymnasium environment, `worldstep/NAME-v0`, for each dataset.

`worldstep/custom-v0` takes a world of your own, as `world="module:Class"`, with its `data`.
"""

import gymnasium

from worldstep.components.environment import WorldEnv
from worldstep.data.datasets.registry import DATASETS
from worldstep.data.worlds.base import World
from worldstep.data.worlds.registry import get_world

__all__ = ["WorldEnv"]

_ENTRY_POINT = f"{__name__}:WorldEnv"

gymnasium.register("worldstep/custom-v0", _ENTRY_POINT)
for _name, _spec in DATASETS.items():
    if isinstance(get_world(_spec.world), World):
        gymnasium.register(f"worldstep/{_name}-v0", _ENTRY_POINT, kwargs={"dataset": _name})
