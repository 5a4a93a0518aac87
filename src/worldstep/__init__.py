"""Train, evaluate and serve models that follow instructions and track a world's state.

The names in `__all__` are the public API. Each is imported when first used, so that reading and
scoring files never waits for TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from worldstep.components.analysis.inspection import inspect
    from worldstep.components.evaluation.scoring import score
    from worldstep.data.datasets.download import download
    from worldstep.data.datasets.reading import read
    from worldstep.data.episode import Episode, Prediction
    from worldstep.data.errors import InputError, WorldstepError
    from worldstep.data.pictures.drawing import Glyph
    from worldstep.data.worlds.arrays import namespace, pick, put
    from worldstep.data.worlds.base import Action, Field, Moves, World
    from worldstep.data.worlds.check import check_world
    from worldstep.data.worlds.layout import Grid, Row
    from worldstep.data.worlds.registry import get_world
    from worldstep.models.form.tracker import Tracker
    from worldstep.models.saved.follower import Follower, load
    from worldstep.pipeline.runners.start import run

__version__ = "0.2.0"

_MODULES = {
    "components.analysis.inspection": ("inspect",),
    "data.datasets.download": ("download",),
    "data.worlds.check": ("check_world",),
    "data.pictures.drawing": ("Glyph",),
    "components.evaluation.scoring": ("score",),
    "data.episode": ("Episode", "Prediction"),
    "data.errors": ("InputError", "WorldstepError"),
    "data.datasets.reading": ("read",),
    "data.worlds.arrays": ("namespace", "pick", "put"),
    "data.worlds.base": ("Action", "Field", "Moves", "World"),
    "data.worlds.registry": ("get_world",),
    "data.worlds.layout": ("Grid", "Row"),
    "models.form.tracker": ("Tracker",),
    "models.saved.follower": ("Follower", "load"),
    "pipeline.runners.start": ("run",),
}

__all__ = [
    "Action",
    "Episode",
    "Field",
    "Follower",
    "Glyph",
    "Grid",
    "InputError",
    "Moves",
    "Prediction",
    "Row",
    "Tracker",
    "World",
    "WorldstepError",
    "check_world",
    "download",
    "get_world",
    "inspect",
    "load",
    "namespace",
    "pick",
    "put",
    "read",
    "run",
    "score",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
