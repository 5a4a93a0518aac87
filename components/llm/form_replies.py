"""Asks for a form as structured output, and holds the reply to its schema."""

from typing import Any

from worldstep.components.llm.exchange import Body
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.form.schema import Schema


def response_format(schema: Schema | None) -> Body:
    if schema is None:
        return {"type": "json_object"}
    wanted = {"name": "form", "strict": True, "schema": schema.strict_json_schema()}
    return {"type": "json_schema", "json_schema": wanted}


def checked_form(schema: Schema, answer: str, first_state: str) -> str:
    """Raises `InputError` if the answer breaks the schema. A first key that it lacks is kept."""
    first = forms.flatten(forms.loads(first_state))
    kept = {path: value for path, value in first.items() if path not in schema.by_path}
    given = {p: v for p, v in forms.flatten(forms.loads(answer)).items() if p not in kept}
    schema.check(forms.unflatten(given), labels=True)
    return forms.dumps(forms.unflatten(kept | given))


def with_every_field(schema: Schema, form: str) -> dict[str, Any]:
    """Returns a form as structured output writes it, with null for each field that is unset."""
    values = forms.flatten(forms.loads(form))
    whole: dict[str, Any] = {}
    for path in schema.by_path:
        *parents, last = forms.keys_of(path)
        holder = whole
        for key in parents:
            holder = holder.setdefault(key, {})
        holder[last] = values.get(path)
    return whole
