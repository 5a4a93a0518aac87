"""Limits on episodes, and range checks that name the setting that fails."""

import math

from worldstep.data.errors import InputError

MAX_TURNS = 10_000
MAX_WORDS = 2_000  # in an instruction
MAX_ACTIONS = 10_000  # in a turn


def at_most(bound: int, count: int, statement: str) -> None:
    if count > bound:
        raise InputError(f"{statement.format(f'{count:,}')}, and the limit is {bound:,}")


def at_least(bound: float, **settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and not bound <= value < math.inf:
            raise InputError(f"{name} must be at least {bound}, not {value}")


def fraction(**settings: float) -> None:
    for name, value in settings.items():
        if not 0 <= value < 1:
            raise InputError(f"{name} must be at least 0 and below 1, not {value}")
