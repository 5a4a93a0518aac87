r"""Reads, writes and compares forms, which are JSON objects.

A field is named by its path: the keys that lead to it, joined with ".". A "." or a "\" within a
key has a "\" before it. A field is unset if it is absent, null, blank text or an empty list.
"""

import enum
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import orjson

from worldstep.data.errors import InputError, excerpt
from worldstep.data.utils.limits import at_most
from worldstep.data.worlds import entries

Form = dict[str, Any]

MAX_DEPTH = 16  # of objects and lists within one another
MAX_FORM_BYTES = 65_536
TOO_LARGE = 2**63  # a larger whole number may have been rounded by whatever parsed it
_TOO_DEEP = f"the form is nested more than {MAX_DEPTH} levels deep"
_SURROGATE = re.compile("[\ud800-\udfff]")
_KEY = re.compile(r"((?:[^.\\]|\\.?)*)\.", re.DOTALL)
_ESCAPE = re.compile(r"\\([.\\])")


def loads(text: str) -> Form:
    """Parses a form, without its nulls."""
    at_most(MAX_FORM_BYTES, len(text), "the form has {} characters")
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f'a form is a JSON object, such as {{"food": "thai"}}, and {excerpt(text)} is not '
            f"valid JSON ({error.msg})"
        ) from None
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    return cleaned(value)


def dumps(form: Mapping[str, Any]) -> str:
    """Writes a form on one line, with its own text, types and key order, and without nulls."""
    text = json.dumps(cleaned(form), ensure_ascii=False)
    at_most(MAX_FORM_BYTES, len(text.encode()), "the form has {} bytes")
    return text


def cleaned(form: object) -> Form:
    """Copies a form into plain JSON types, without nulls. Raises `InputError` if it has others."""
    if not isinstance(form, Mapping):
        raise InputError(
            f'a form is a JSON object, such as {{"food": "thai"}}, not {excerpt(form)}'
        )
    copy: Form = _plain(form, (), 0)
    return copy


def path_of(keys: Iterable[str]) -> str:
    return ".".join(key.replace("\\", "\\\\").replace(".", "\\.") for key in keys)


def keys_of(path: str) -> list[str]:
    if "\\" not in path:
        return path.split(".")
    return [_ESCAPE.sub(r"\1", key) for key in _KEY.findall(path + ".")]


def is_unset(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, list) and not value)


def items_of(value: Any) -> list[Any]:
    """Returns a list's items that are set. Any other value is one item."""
    return [item for item in (value if isinstance(value, list) else [value]) if not is_unset(item)]


def flatten(form: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the value of each field that is set, by its path. A list is one value."""
    return dict(_set_fields(form, "", 0))


def unflatten(values: Mapping[str, Any]) -> Form:
    """The inverse of `flatten`. A path whose value is `None` is left out."""
    form: Form = {}
    for path, value in values.items():
        if value is None:
            continue
        *parents, last = keys_of(path)
        holder: Any = form
        for key in parents:
            holder = holder.setdefault(key, {}) if isinstance(holder, dict) else None
        if not isinstance(holder, dict) or last in holder:
            raise InputError(
                f"the field {excerpt(path)} would put a value and an object in one key"
            )
        holder[last] = value
    return form


def normalised(value: Any) -> str:
    """Returns what scoring compares, which is "" for an unset value.

    Text is folded in case and typography, and loses all its white space. A list is its items in
    sorted order, with a space between them.
    """
    if isinstance(value, str):
        folded = entries.normalised(entries.normalised(value).casefold())
        return "".join(folded.split())
    if isinstance(value, list):
        items = (f"[{normalised(v)}]" if isinstance(v, list) else normalised(v) for v in value)
        return " ".join(sorted(filter(None, items)))
    if isinstance(value, Mapping):
        return comparable(value)
    return "" if value is None else spelt(value)


def spelt(item: str | float) -> str:
    """Writes a string, number or boolean as text. A whole number has no ".0"."""
    if isinstance(item, bool):
        return "true" if item else "false"
    return str(int(item) if isinstance(item, float) and item.is_integer() else item)


def comparable(form: Mapping[str, Any]) -> str:
    """Returns text that two forms share exactly when scoring counts them as the same."""
    values = {path: normalised(value) for path, value in flatten(form).items()}
    return orjson.dumps(
        {p: v for p, v in values.items() if v}, option=orjson.OPT_SORT_KEYS
    ).decode()


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the new value of each field that changed, and `None` for each that was cleared."""
    old, new = flatten(before), flatten(after)
    return {
        path: new.get(path)
        for path in new | old
        if normalised(old.get(path)) != normalised(new.get(path))
    }


def _set_fields(form: Mapping[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if depth >= MAX_DEPTH:
        raise InputError(_TOO_DEEP)
    for key, value in form.items():
        path = prefix + path_of([key])
        if isinstance(value, dict):
            yield from _set_fields(value, path + ".", depth + 1)
        elif not is_unset(value):
            yield path, value


def _plain(value: Any, keys: tuple[str, ...], depth: int) -> Any:
    if isinstance(value, enum.Enum):
        value = value.value
    if isinstance(value, np.generic | np.ndarray):  # as from pandas
        value = value.tolist()
    if isinstance(value, str):
        if not value.isascii() and _SURROGATE.search(value):
            raise _refusal(keys, f"has half of a Unicode surrogate pair, in {excerpt(value)}")
        return value
    if isinstance(value, int | float):
        if not abs(value) < TOO_LARGE:  # also true of NaN
            raise _refusal(keys, "is NaN, infinite or too large; write null, or write it as text")
        return value
    if value is None:
        return None
    if depth >= MAX_DEPTH:
        raise InputError(_TOO_DEEP)
    if isinstance(value, list | tuple):
        return [_plain(item, keys, depth + 1) for item in value]
    if not isinstance(value, Mapping):
        raise _refusal(keys, f"holds a {type(value).__name__}, which JSON lacks; write it as text")
    for key in value:
        if not isinstance(key, str) or (not key.isascii() and _SURROGATE.search(key)):
            raise InputError(f"a form's keys are text, and {excerpt(key)} is not")
    return {k: _plain(v, (*keys, k), depth + 1) for k, v in value.items() if v is not None}


def _refusal(keys: tuple[str, ...], cause: str) -> InputError:
    return InputError(f"the field {excerpt(path_of(keys))} {cause}")


def without_repeats(pairs: list[tuple[str, Any]]) -> Form:
    """For `object_pairs_hook`. Left alone, the parser would keep the last of a repeated key."""
    form = dict(pairs)
    if len(form) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"the key {excerpt(key)} appears twice in one object")
    return form


def _whole_number(digits: str) -> int:
    """Python refuses to parse thousands of digits, so `_plain` is left to name the field."""
    return int(digits) if len(digits) <= len(str(-TOO_LARGE)) else TOO_LARGE


_DECODER = json.JSONDecoder(object_pairs_hook=without_repeats, parse_int=_whole_number)
