"""Validates settings with pydantic, and words its errors so that they name the key."""

import dataclasses
import difflib
import functools
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, Field, StrictInt, TypeAdapter, ValidationError, model_validator

from worldstep.data.errors import InputError, excerpt, unknown
from worldstep.data.utils.limits import MAX_NESTING, TOO_DEEP

T = TypeVar("T")

Count = Annotated[StrictInt, Field(ge=0)]
Positive = Annotated[StrictInt, Field(ge=1)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Amount = Annotated[Number, Field(ge=0)]
Fraction = Annotated[Number, Field(ge=0, lt=1)]
Flag = Annotated[bool, Field(strict=True)]
Text = Annotated[str, Field(strict=True)]
Name = Annotated[Text, Field(min_length=1)]

_WORDS = {"true": True, "false": False, "none": None}
# What a value must be, by the type of pydantic's error.
_WANTED = {
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "string_type": "text",
    "greater_than_equal": "at least {ge:g}",
    "less_than": "below {lt:g}",
    "less_than_equal": "at most {le:,}",
}


class Typed(str):
    """A value as typed on the command line, to be read as whatever its setting needs."""

    def read(self, hint: Any) -> Any:
        kinds = get_args(hint) or (hint,)
        # Text may look like a number, as a folder named 2024 does.
        if str in kinds or get_origin(hint) is Literal:
            return None if self.lower() == "none" and type(None) in kinds else str(self)
        for number in (int, float):
            try:
                return number(self)
            except ValueError:
                continue
        return _WORDS.get(self.lower(), str(self))


class Section:
    """The base of a frozen dataclass of settings.

    `build` checks each field against its annotation. Rules that join several fields go in
    `__post_init__`, and raise `InputError`.
    """

    __pydantic_config__ = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _read_typed(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        hints = get_type_hints(cls)
        typed = {k: v.read(hints.get(k)) for k, v in values.items() if isinstance(v, Typed)}
        return values | typed


def build(cls: type[T], values: Mapping[str, Any]) -> T:
    """Makes a `Section` from nested mappings, or raises `InputError` for the first bad key."""
    try:
        return _adapter(cls).validate_python(values)  # type: ignore[arg-type, no-any-return]
    except ValidationError as error:
        raise _explained(error.errors()[0], cls, values) from None


def defaults(cls: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """Every dotted key with its default. `values` decide a section that has several kinds."""
    found: dict[str, Any] = {}
    for name, hint in get_type_hints(cls).items():
        sections: list[Any] = list(filter(dataclasses.is_dataclass, get_args(hint) or [hint]))
        if sections:
            kind = values.get(f"{name}.kind")
            section = next((s for s in sections if getattr(s, "kind", None) == kind), sections[0])
            found |= flatten(defaults(section, {}), f"{name}.")
        elif hasattr(cls, name):
            found[name] = getattr(cls, name)
    return found


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turns nested mappings into one mapping with dotted keys."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        nested = isinstance(value, Mapping) and value
        flat |= flatten(value, f"{prefix}{name}.") if nested else {prefix + name: value}
    return flat


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Turns dotted keys into nested mappings."""
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        *sections, name = key.split(".")
        if len(sections) > MAX_NESTING:
            raise InputError(f"the setting {excerpt(key)} is {TOO_DEEP}")
        values = nested
        for section in sections:
            values = values.setdefault(section, {})
            if not isinstance(values, dict):
                raise InputError(f"unknown setting {key!r}; {section!r} is not a section")
        values[name] = values.get(name, {}) if value == {} else value
    return nested


_adapter = functools.cache(TypeAdapter)


def _explained(error: Any, cls: type, values: Mapping[str, Any]) -> InputError:
    kind, context = error["type"], error.get("ctx", {})
    known, path = defaults(cls, flatten(values)), list(map(str, error["loc"]))
    if len(path) > 1 and known.get(f"{path[0]}.kind") == path[1]:
        del path[1]  # pydantic puts a section's kind after its name.
    key, value = ".".join(path), error["input"]
    if kind == "value_error":
        return InputError(".".join([*path, str(context["error"])]))
    if kind == "unexpected_keyword_argument":
        return unknown_key(key, list(known))
    if kind == "literal_error":
        return unknown(key, str(value), context["expected"].split("'")[1::2])
    if kind == "union_tag_invalid":
        return unknown(f"{key}.kind", context["tag"], context["expected_tags"].split("'")[1::2])
    if kind in ("dataclass_type", "model_attributes_type"):
        return InputError(f"{key} is a section; set its keys, as in {key}.KEY=VALUE")
    if kind == "string_too_short":
        return InputError(f"{key} is empty")
    if kind in _WANTED:
        return InputError(f"{key} must be {_WANTED[kind].format(**context)}, not {excerpt(value)}")
    return InputError(f"{key}: {error['msg']}")


def unknown_key(key: str, known: list[str]) -> InputError:
    # `learning_rate` is far from `train.learning_rate` as a string, so last parts are compared.
    # Of keys that end alike, one in the same section is preferred, and otherwise the first.
    section = key.rpartition(".")[0]
    known = [*known, *dict.fromkeys(name.partition(".")[0] for name in known if "." in name)]
    ranked = sorted(known, key=lambda name: name.rpartition(".")[0] != section)
    by_leaf = {name.rpartition(".")[2]: name for name in reversed(ranked)}
    if nearest := difflib.get_close_matches(key.rpartition(".")[2], by_leaf, n=1):
        return InputError(f"unknown setting {excerpt(key)}; did you mean {by_leaf[nearest[0]]!r}?")
    choices = [name for name in known if name.rpartition(".")[0] == section] or known
    return InputError(f"unknown setting {excerpt(key)}; choose from {', '.join(choices)}")
