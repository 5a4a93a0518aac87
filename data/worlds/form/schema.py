"""A form's schema: its fields, and the checks and corrections that follow from them."""

import functools
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from worldstep.data.errors import InputError, excerpt, located, printable, unknown
from worldstep.data.utils import files
from worldstep.data.worlds.form import forms, inference, json_schema
from worldstep.data.worlds.form.fields import FormField
from worldstep.data.worlds.form.forms import Form

__all__ = ["FormField", "Schema"]

MAX_FILE_BYTES = 2**22
_FIELDS_SHOWN = 40
_LINE_WIDTH = 120


@dataclass(frozen=True)
class Schema:
    fields: tuple[FormField, ...]
    _document: str = field(repr=False)  # the JSON Schema

    @classmethod
    def of(cls, source: "Schema | Mapping[str, Any] | str | os.PathLike[str] | type") -> "Schema":
        """Takes a schema, a JSON Schema, its file's path, or a class that pydantic can describe."""
        if isinstance(source, Schema):
            return source
        if isinstance(source, Mapping):
            return cls.from_json_schema(source)
        if isinstance(source, str | os.PathLike):
            return cls.read(os.fspath(source))
        if not isinstance(source, type):
            raise InputError(
                f"a schema is a JSON Schema, its path or a pydantic class, not {excerpt(source)}"
            )
        import pydantic

        try:
            document = pydantic.TypeAdapter(source).json_schema()
        except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as error:
            cause = error.message.splitlines()[0]
            raise InputError(f"pydantic cannot describe {source.__name__}: {cause}") from None
        return cls.from_json_schema(document)

    @classmethod
    def from_json_schema(cls, document: Mapping[str, Any]) -> "Schema":
        """Raises `InputError`, naming the field, for whatever a tracker cannot hold."""
        try:
            try:
                text = json.dumps(json_schema.unwrapped(document), ensure_ascii=False)
                text.encode()
            except (TypeError, ValueError) as error:
                raise InputError(f"the schema is not JSON ({error})") from None
            return cls(json_schema.fields_in(json.loads(text)), text)
        except RecursionError:
            raise InputError("the schema is nested too deeply") from None

    @classmethod
    def read(cls, path: str) -> "Schema":
        with files.open_binary(path) as file:
            contents = file.read(MAX_FILE_BYTES + 1)
        if len(contents) > MAX_FILE_BYTES:
            raise located(path, f"a schema may have at most {MAX_FILE_BYTES:,} bytes")
        try:
            document = json.loads(contents, object_pairs_hook=forms.without_repeats)
            return cls.from_json_schema(document)
        except json.JSONDecodeError as error:
            cause = f"a schema is one JSON object, and this is malformed ({error.msg})"
            raise located(f"{path}, line {error.lineno}", cause) from None
        except UnicodeDecodeError:
            raise located(path, "this is not UTF-8 text; save the schema as UTF-8 JSON") from None
        except RecursionError:
            raise located(path, "the schema is nested too deeply") from None
        except ValueError as error:
            raise located(path, error) from None

    @classmethod
    def infer(cls, examples: Iterable[Mapping[str, Any]]) -> "Schema":
        """Give each conversation's forms in order, so that a value which is kept counts once."""
        return cls.from_json_schema(inference.inferred(examples))

    def to_json_schema(self) -> dict[str, Any]:
        """Returns the JSON Schema as it was given, without any wrapper."""
        document: dict[str, Any] = json.loads(self._document)
        return document

    def strict_json_schema(self) -> dict[str, Any]:
        """Returns it as OpenAI's structured output needs it: every key required, or null."""
        return json_schema.strict(self.fields)

    @functools.cached_property
    def by_path(self) -> dict[str, FormField]:
        return {field.path: field for field in self.fields}

    def check(self, form: Mapping[str, Any], labels: bool = False) -> None:
        """Raises `InputError` if a field that is set breaks the schema.

        A key that the schema lacks passes, unless the form is one of the `labels`.
        """
        for path, value in forms.flatten(forms.cleaned(form)).items():
            if path in self.by_path:
                self.by_path[path].check(value)
                continue
            if any(_is_within(known, path) for known in self.by_path):
                raise InputError(f"the field {path!r} must be an object, and has {excerpt(value)}")
            for known in self.fields:
                if _is_within(path, known.path):
                    cause = f"must be {known.expected()}, and has an object"
                    raise InputError(f"the field {known.path!r} {cause}")
            if labels:
                raise unknown("field", path, self.by_path)

    def conformed(self, form: Mapping[str, Any]) -> Form:
        """Returns a copy in which each value that surely means one of the schema's is that value.

        "NORTH" becomes an enum's "north", "2" an integer and "yes" a boolean. A number in a text
        field becomes text, and a lone item a list. Anything else is left for `check` to refuse.
        """
        copy = forms.cleaned(form)
        for path, value in forms.flatten(copy).items():
            if path in self.by_path:
                *parents, last = forms.keys_of(path)
                holder = functools.reduce(dict.__getitem__, parents, copy)
                holder[last] = self.by_path[path].conformed(value)
        return copy

    def missing(self, form: Mapping[str, Any]) -> list[str]:
        """Lists the required fields that are unset, but none of an optional object that is too."""
        present = forms.flatten(form)

        def is_required(field: FormField) -> bool:
            if field.required_with is None:
                return field.required
            return any(_is_within(path, field.required_with) for path in present)

        return [f.path for f in self.fields if f.path not in present and is_required(f)]

    def describe(self) -> str:
        """Returns a table with a line for each field."""
        shown = self.fields[:_FIELDS_SHOWN]
        width = max(len(field.path) for field in shown)
        lines = []
        for entry in shown:
            need = " (required)" if entry.required else ""
            line = printable(f"{entry.path:<{width}}  {entry.expected()}")
            lines.append((line if len(line) <= _LINE_WIDTH else line[:_LINE_WIDTH] + "...") + need)
        if hidden := len(self.fields) - len(shown):
            lines.append(f"and {hidden} more fields")
        return "\n".join(lines)


def _is_within(path: str, parent: str) -> bool:
    return path.startswith(parent + ".")
