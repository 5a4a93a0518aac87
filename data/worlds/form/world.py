"""A world whose state is a form, kept as JSON text. It has no actions, and so no simulator."""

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

    def drawing(self, text: str) -> Drawing:
        fields = forms.flatten(forms.loads(text or "{}"))
        return text_lines([f"{path}: {value}" for path, value in fields.items()])
