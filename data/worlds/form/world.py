"""A world whose state is a form, kept as JSON text. It has no actions, and so no simulator."""

import json
from typing import Any

from worldstep.data.errors import InputError, excerpt
from worldstep.data.pictures.drawing import Drawing, text_lines
from worldstep.data.worlds.base import BaseWorld
from worldstep.data.worlds.form import forms


class FormWorld(BaseWorld):
    name = "form"
    example_state = "{}"

    def canonical(self, text: str) -> str:
        """Blank text is the empty form."""
        if not isinstance(text, str):
            raise InputError(f"a state must be text, not {excerpt(text)}")
        return forms.dumps(forms.loads(text.strip() or "{}"))

    def comparable(self, text: str) -> str:
        return forms.comparable(forms.loads(text or "{}"))

    def agreement(self, one: str, other: str) -> float:
        first, second = json.loads(one), json.loads(other)
        return len(first.items() & second.items()) / max(1, len(first | second))

    def drawing(self, text: str) -> Drawing:
        fields = forms.flatten(forms.loads(text or "{}"))
        return text_lines([f"{path}: {written(value)}" for path, value in fields.items()])


def written(value: Any) -> str:
    """Writes a field's value for people: text without quotation marks, and a list with commas."""
    if isinstance(value, list):
        return ", ".join(map(written, value))
    return (
        json.dumps(value, ensure_ascii=False)
        if isinstance(value, dict | None)
        else forms.spelt(value)
    )
