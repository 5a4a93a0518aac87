"""Builds frozen settings from plain mappings, with errors that name the key."""

import dataclasses
import difflib
import types
from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from worldstep.data.errors import InputError, excerpt, unknown

T = TypeVar("T")

_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    type(None): "none",
}


class Typed(str):
    """A value as typed on the command line, to be read as whatever its setting needs."""


def build(cls: type[T], values: Mapping[str, Any], prefix: str = "") -> T:
    """A section that may be one of several dataclasses is chosen by its `kind`."""
    hints = get_type_hints(cls)
    for key in sorted(values.keys() - hints.keys()):
        raise _unknown_key(prefix + key, [prefix + name for name in _keys(cls, values)])
    fields = {key: _convert(hints[key], value, prefix + key) for key, value in values.items()}
    try:
        return cls(**fields)
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None


def _options(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)


def _section(hint: Any, values: Any, key: str) -> Any:
    """The dataclass that a setting's values belong to, or None for a plain setting."""
    classes: list[Any] = [option for option in _options(hint) if dataclasses.is_dataclass(option)]
    if not classes:
        return None
    if not isinstance(values, Mapping):
        raise InputError(f"{key} is a section; set its keys, as in {key}.KEY=VALUE")
    if "kind" not in values or len(classes) == 1:
        return classes[0]
    kinds = {option.kind: option for option in classes}
    if str(values["kind"]) not in kinds:
        raise unknown(f"{key}.kind", str(values["kind"]), kinds)
    return kinds[values["kind"]]


def _convert(hint: Any, value: Any, key: str) -> Any:
    if section := _section(hint, value, key):
        return build(section, value, f"{key}.")
    if get_origin(hint) is Literal:
        if value not in get_args(hint):
            raise unknown(key, str(value), get_args(hint))
        return str(value)
    kinds = _options(hint)
    for reading in _readings(value) if isinstance(value, Typed) else [value]:
        if type(reading) in kinds:
            return reading
        if type(reading) is int and float in kinds:
            return float(reading)
    wanted = " or ".join(_KINDS[kind] for kind in kinds)
    raise InputError(f"{key} must be {wanted}, not {excerpt(value)}")


def _readings(text: str) -> Iterator[Any]:
    words = {"true": True, "false": False, "none": None}
    if text.lower() in words:
        yield words[text.lower()]
    for number in (int, float):
        try:
            yield number(text)
        except ValueError:
            continue
    yield str(text)


def _keys(cls: type, values: Mapping[str, Any]) -> Iterator[str]:
    for name, hint in get_type_hints(cls).items():
        if section := _section(hint, values.get(name, {}), name):
            yield from (f"{name}.{key}" for key in _keys(section, values.get(name, {})))
        yield name


def _unknown_key(key: str, known: list[str]) -> InputError:
    # `learning_rate` is far from `train.learning_rate` as a string, so last parts are compared.
    by_leaf = {name.rpartition(".")[2]: name for name in reversed(known)}  # the first wins
    if nearest := difflib.get_close_matches(key.rpartition(".")[2], by_leaf, n=1):
        return InputError(f"unknown setting {excerpt(key)}; did you mean {by_leaf[nearest[0]]!r}?")
    return InputError(f"unknown setting {excerpt(key)}; choose from {', '.join(known)}")
