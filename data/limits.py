"""Range checks for settings, named after the setting that fails."""

import math

from worldstep.data.errors import InputError


def at_least(bound: float, **settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and not bound <= value < math.inf:
            raise InputError(f"{name} must be at least {bound}, not {value}")


def fraction(**settings: float) -> None:
    for name, value in settings.items():
        if not 0 <= value < 1:
            raise InputError(f"{name} must be at least 0 and below 1, not {value}")
