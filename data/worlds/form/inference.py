"""Infers a JSON Schema from forms, in one pass and in bounded memory."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from worldstep.data.errors import InputError, excerpt
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.form.references import Node, refusal

MAX_FIELDS = 500

# An enum can never take a new value, while a text field still learns the values that it has seen.
# So a field is an enum only if it passes every one of these tests.
_MAX_VALUES = 8
_MIN_WRITES = 100  # times that the field took a value
_COMMON = 20  # writes of one value
_RARE_SHARE = 0.005  # of the writes go to other values; this estimates the chance of a new one
_CATEGORY = re.compile(r"\D{1,24}")  # a value with digits is one of a series
_OPEN_KEY = re.compile(
    "(name|title|address|street|city|town|country|location|place|destination|origin|departure|"
    "date|day|month|time|email|phone|note|comment|movie|film|product|item|brand)s?$"
)
_MAX_SPELLINGS = 4 * _MAX_VALUES
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}


def inferred(examples: Iterable[Mapping[str, Any]]) -> Node:
    """Returns a schema that every one of the forms satisfies, with no field required."""
    seen: dict[str, _Seen] = {}
    before: dict[str, Any] = {}
    for form in examples:
        values = forms.flatten(forms.cleaned(form))
        for path, value in values.items():
            if path not in seen:
                if len(seen) == MAX_FIELDS:
                    raise InputError(
                        f"the forms have more than {MAX_FIELDS} fields, which is the limit, by "
                        f"{excerpt(path)}; if their keys are not fixed, train them as `text`"
                    )
                seen[path] = _Seen(tuple(forms.keys_of(path)))
            seen[path].add(value, before.get(path))
        before = values
    if not seen:
        raise InputError("no form has a field that is set, so there is no schema to infer")
    for field in seen.values():
        for depth in range(1, len(field.keys)):
            if forms.path_of(field.keys[:depth]) in seen:
                raise refusal(field.keys[:depth], "is an object in some forms and not in others")
    return _object(forms.unflatten(seen))


def _object(tree: dict[str, Any]) -> Node:
    properties = {
        key: _object(inner) if isinstance(inner, dict) else inner.schema()
        for key, inner in tree.items()
    }
    return {"type": "object", "properties": properties}


class _Seen:
    """What one field has held."""

    def __init__(self, keys: tuple[str, ...]) -> None:
        self.keys = keys
        self._in_list: set[bool] = set()
        self._types: set[str] = set()
        self._writes: Counter[str] = Counter()  # of each string, until there are too many

    def add(self, value: Any, before: Any) -> None:
        """A value that the last form had too is not counted, as a form keeps it for many turns."""
        self._in_list.add(isinstance(value, list))
        for item in _items(value):
            if isinstance(item, dict | list):
                raise refusal(
                    self.keys,
                    f"is a list of {'lists' if isinstance(item, list) else 'objects'}, which a "
                    "tracker cannot hold; use a list of plain values, or a nested object for each "
                    "entry",
                )
            if forms.is_unset(item):
                raise refusal(self.keys, f"has a null or blank item, in {excerpt(value)}")
            whole = isinstance(item, float) and item.is_integer()  # as pandas writes an integer
            python_type = next(kind for kind in _JSON_TYPES if isinstance(item, kind))
            self._types.add("integer" if whole else _JSON_TYPES[python_type])
            if isinstance(item, str) and len(self._writes) <= _MAX_SPELLINGS:
                self._writes[item] += item not in _items(before)

    def schema(self) -> Node:
        item = self._item_schema()
        if True not in self._in_list:
            return item
        array = {"type": "array", "items": item}
        return {"anyOf": [array, item]} if False in self._in_list else array

    def _item_schema(self) -> Node:
        types = sorted(self._types - ({"integer"} if "number" in self._types else set()))
        spellings = {"type": "string", "enum": [text for text, _ in self._writes.most_common()]}
        if types == ["string"]:
            return spellings if self._is_enum() else {"type": "string"}
        if len(self._writes) == 1 and _CATEGORY.fullmatch(min(self._writes)):  # as "dontcare" is
            return {"anyOf": [*({"type": kind} for kind in types if kind != "string"), spellings]}
        return {"type": types if types[1:] else types[0]}

    def _is_enum(self) -> bool:
        if len(self._writes) > _MAX_SPELLINGS or _OPEN_KEY.search(self.keys[-1].lower()):
            return False
        counts: Counter[str] = Counter()
        for text, count in self._writes.items():
            counts[forms.normalised(text)] += count
        common = [count for count in counts.values() if count >= _COMMON]
        names = sum(count for text, count in self._writes.items() if _is_capitalised(text))
        total = counts.total()
        return (
            len(counts) <= _MAX_VALUES
            and total >= _MIN_WRITES
            and len(common) > 1
            and total - sum(common) <= _RARE_SHARE * total
            and names < total / 2
            and all(map(_CATEGORY.fullmatch, self._writes))
        )


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _is_capitalised(text: str) -> bool:
    """Names are, and however few the data has, there are more."""
    return text[0].isupper() and not text.isupper()
