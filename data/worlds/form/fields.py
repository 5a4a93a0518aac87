"""One field of a form: what kind of value it holds, and which values it accepts."""

import contextlib
import functools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

from worldstep.data.errors import InputError, excerpt
from worldstep.data.worlds.form import forms

Kind = Literal["enum", "text", "integer", "number", "boolean"]
Item = str | int | float | bool

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_INTEGER = re.compile(r"([+-]?[0-9]{1,18})(\.00?)?")  # "1.000" is a thousand in much of the world
_DECIMAL = re.compile(r"[+-]?[0-9]{0,18}\.[0-9]+")
_AMOUNT = re.compile(r"-?(0|[1-9][0-9]{0,14})\.[0-9]+")  # "007" and "+44" are codes
_SEPARATOR = re.compile("[,;|]")
_NOUNS = {
    "text": "text",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
}
_VALUES_SHOWN = 8
_OF_TYPE = ("type", "enum", "const", "anyOf", "oneOf")  # `expected` explains these keywords


@dataclass(frozen=True)
class FormField:
    """A field holds one item or, if `many`, a list of them.

    The limits are there for code that cannot call `accepts`, such as a graph. They describe the
    items of `kind`, and do not apply to `values`.
    """

    path: str
    kind: Kind
    many: bool = False
    values: tuple[Item, ...] = ()  # an enum's, or those that another kind also allows
    description: str = ""
    required: bool = False  # whatever else is set
    required_with: str | None = None  # or only once a field of this optional object is set
    minimum: float | None = None  # both bounds are inclusive
    maximum: float | None = None
    multiple_of: float | None = None
    pattern: str | None = None  # it may match anywhere in the text
    min_length: int | None = None
    max_length: int | None = None
    min_items: int | None = None
    max_items: int | None = None
    # JSON Schemas with no references, for the whole value and for one item. As text they hash.
    rules: str = field(default="{}", repr=False)
    item_rules: str = field(default="{}", repr=False)

    def accepts(self, item: object) -> bool:
        """Tells whether this may be the field's value or, if it is a list, one of its items."""
        return is_item(item) and not violation(self.item_rules, json.dumps(item))

    def check(self, value: Any) -> None:
        """Raises `InputError` unless a value that is set may be this field's."""
        items = value if self.many and isinstance(value, list) else [value]
        wrong = [item for item in items if not is_item(item)]
        cause = "" if wrong else violation(self.rules, json.dumps(value))
        if not wrong and not cause:
            return
        shown = excerpt(wrong[0] if wrong else value)
        if wrong or cause in _OF_TYPE:
            raise InputError(f"the field {self.path!r} must be {self.expected()}, and has {shown}")
        raise InputError(f"the field {self.path!r} has {shown}, which breaks the schema's {cause}")

    def conformed(self, value: Any) -> Any:
        """Returns the schema's own spelling of a value, or the value if there is no sure one."""
        if not self.many:
            return self._conformed_item(value)
        items = value if isinstance(value, list) else self._items_in(value)
        return value if items is None else [self._conformed_item(item) for item in items]

    def expected(self) -> str:
        """Says what the field holds, as in: an integer (at least 1) or "any"."""
        values = [json.dumps(value, ensure_ascii=False) for value in self.values[:_VALUES_SHOWN]]
        if len(self.values) > _VALUES_SHOWN:
            values.append(f"or {len(self.values) - _VALUES_SHOWN} more")
        if self.kind == "enum":
            item = f"one of {', '.join(values)}"
        else:
            item = " or ".join([_NOUNS[self.kind] + _in_brackets(self._item_limits()), *values])
        return f"a list{_in_brackets(self._list_limits())}, each {item}" if self.many else item

    def limits(self) -> list[str]:
        return self._item_limits() + self._list_limits()

    def _item_limits(self) -> list[str]:
        return _stated(
            ("at least {}", self.minimum),
            ("at most {}", self.maximum),
            ("a multiple of {}", self.multiple_of),
            ("at least {} characters", self.min_length),
            ("at most {} characters", self.max_length),
            ("matching {}", self.pattern),
        )

    def _list_limits(self) -> list[str]:
        return _stated(("at least {} items", self.min_items), ("at most {} items", self.max_items))

    @functools.cached_property
    def _values_by_spelling(self) -> dict[str, list[Item]]:
        found: dict[str, list[Item]] = {}
        for value in self.values:
            found.setdefault(forms.normalised(value), []).append(value)
        return found

    def _conformed_item(self, item: Any) -> Any:
        if not is_item(item):
            return item
        alike = self._values_by_spelling.get(forms.normalised(item), [])
        if self.accepts(item):
            whole = isinstance(item, float) and item.is_integer()
            return int(item) if whole and self.kind == "integer" else item
        if len(alike) == 1:
            return alike[0]
        text = forms.spelt(item).strip()
        if self.kind == "boolean":
            return _BOOLEANS.get(text.lower(), item)
        if self.kind == "text":
            return item if isinstance(item, str | bool) else text
        if whole_number := _INTEGER.fullmatch(text):
            number = int(whole_number[1])
            return number if self.kind != "enum" or self.accepts(number) else item
        return float(text) if self.kind == "number" and _DECIMAL.fullmatch(text) else item

    def _items_in(self, value: Any) -> list[Any] | None:
        """Reads a list from one value, such as a table's cell."""
        if not isinstance(value, str):
            return [value]
        if value.lstrip().startswith("["):
            with contextlib.suppress(InputError):
                return list(forms.loads(f'{{"items": {value}}}')["items"])
            return None
        if not _SEPARATOR.search(value) or forms.normalised(value) in self._values_by_spelling:
            return [value]
        # A comma may belong to the text, or mark a number's thousands or decimals.
        if self.kind == "text" or re.search("[0-9],[0-9]", value):
            return None
        return [part.strip() for part in _SEPARATOR.split(value) if part.strip()]


def spells(text: object, value: object) -> bool:
    """Tells whether text, such as a table's cell, writes this number or boolean."""
    if not isinstance(text, str) or not isinstance(value, int | float):
        return False
    text = text.strip().lower()
    if isinstance(value, bool):
        return _BOOLEANS.get(text) is value
    return bool(_AMOUNT.fullmatch(text)) and float(text) == value


def is_item(value: object) -> bool:
    if isinstance(value, str):
        return not forms.is_unset(value)
    return isinstance(value, int | float) and abs(value) < forms.TOO_LARGE


@functools.lru_cache(maxsize=2**13)  # a field keeps its value for many turns
def violation(rules: str, value: str) -> str:
    """Returns the keyword that a value breaks, or "". Both arguments are JSON text."""
    from jsonschema.exceptions import best_match

    error = best_match(_validator(rules).iter_errors(json.loads(value)))
    if error is None:
        return ""
    keyword = str(error.validator)
    if keyword in _OF_TYPE:
        return keyword
    return f"{keyword} of {excerpt(error.validator_value)}"


@functools.lru_cache(maxsize=2**11)
def _validator(rules: str) -> Any:
    import jsonschema  # it would slow the start of every command

    keywords = {"pattern": _pattern, "multipleOf": _multiple_of}
    extended = jsonschema.validators.extend(jsonschema.Draft202012Validator, keywords)
    return extended(json.loads(rules), format_checker=jsonschema.FormatChecker(["date"]))


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[Exception]:
    r"""Python's `re` lacks classes such as \p{L}, which JSON Schema and pydantic have."""
    import jsonschema
    import regex

    if isinstance(value, str) and not regex.search(pattern, value):
        yield jsonschema.ValidationError("no match")


def _multiple_of(validator: Any, step: float, value: Any, schema: Any) -> Iterator[Exception]:
    """Divides the numbers as they are written: in floating point, 0.01 does not divide 19.99."""
    import jsonschema

    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield jsonschema.ValidationError("not a multiple")


def _stated(*limits: tuple[str, object]) -> list[str]:
    return [words.format(limit) for words, limit in limits if limit is not None]


def _in_brackets(limits: list[str]) -> str:
    return f" ({', '.join(limits)})" if limits else ""
