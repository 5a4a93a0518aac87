"""What a caller sends a tracker, and what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from worldstep.data.worlds.form import forms
from worldstep.data.worlds.form.forms import Form

Change = dict[str, Any]  # `field`, `value`, `confidence` and `evidence`


@dataclass(frozen=True)
class Request:
    """New turns, as (assistant, user) pairs, with the `state` and `memory` of the last update."""

    turns: Sequence[tuple[str, str]]
    state: Form = field(default_factory=dict)
    memory: str = ""


@dataclass(frozen=True)
class Update:
    """A form after one or more turns.

    Attributes:
        state: The whole form.
        changes: The `field`, `value`, `confidence` and `evidence` of each change, in order.
        confidence: The chance that the whole form is right.
        missing: The required fields that are still unset.
        memory: What the next turn needs to know of this conversation.
        withheld: The changes that were not made, as they were too unsure or broke the schema.
    """

    state: Form
    changes: list[Change]
    confidence: float
    missing: list[str]
    memory: str = field(repr=False)
    withheld: list[Change] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value or name != "withheld"}


def with_value(form: Form, path: str, value: Any) -> Form:
    """Returns a copy in which one field is set or, if `value` is None, left out."""

    def within(holder: Any, keys: list[str]) -> Any:
        if not keys:
            return value
        copy = dict(holder) if isinstance(holder, dict) else {}
        copy[keys[0]] = within(copy.get(keys[0]), keys[1:])
        if copy[keys[0]] in (None, {}):
            del copy[keys[0]]
        return copy

    edited: Form = within(form, forms.keys_of(path))
    return edited
