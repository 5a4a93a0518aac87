"""Finds the examples of files or of a list in memory, and the split that each one names."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

import orjson

from worldstep.data.datasets.split_names import SPLIT_NAME, split_of_folder, usual_name
from worldstep.data.episode import Episode, Prediction
from worldstep.data.errors import InputError, excerpt, located
from worldstep.data.formats.fields import Reading
from worldstep.data.formats.json_items import is_json, json_items
from worldstep.data.formats.registry import table_examples
from worldstep.data.formats.scone_tsv import SconeRow
from worldstep.data.formats.text import open_text

_SPLIT_KEYS = ("split", "Split", "SPLIT", "data_split")


class Example(NamedTuple):
    """An example that is not yet parsed."""

    value: Any
    origin: str
    split: str | None = None
    is_marked: bool = False  # whether a key or column of its own gave the split


def examples_in(paths: Sequence[str], reading: Reading) -> Iterator[Example]:
    return _marked(_in_files(paths, reading), f"{paths[0]}: the file holds no episodes")


def examples_of(values: Iterable[Any], name: str) -> Iterator[Example]:
    examples = (Example(value, origin) for origin, value in as_json_values(values, name))
    return _marked(examples, "the data holds no episodes")


def as_json_values(values: Iterable[Any], name: str) -> Iterator[tuple[str, Any]]:
    """Yields each value's place in the list `name`, and the value as a file would hold it."""
    for index, value in enumerate(values):
        origin = f"{name}[{index}]"
        try:
            fields = value.to_json() if isinstance(value, Episode | Prediction) else value
            yield origin, orjson.loads(orjson.dumps(fields, default=_as_json))
        except (orjson.JSONEncodeError, InputError) as error:
            raise located(origin, f"this cannot be written as JSON ({error})") from None


def _in_files(paths: Sequence[str], reading: Reading) -> Iterator[Example]:
    for path in paths:
        with open_text(path) as file:
            if not is_json(file):
                rows = table_examples(file, reading)
                yield from (Example(value, file.at(line)) for line, value in rows)
                continue
            own = split_of_folder(path)
            for split, line, value in json_items(file):
                yield Example(value, file.at(line), own if own and split == "test" else split)


def _as_json(value: Any) -> Any:
    """Converts what notebooks hold: the values of pydantic, pandas and NumPy, and any mapping."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' gaps
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, Set):
        return sorted(value, key=str)
    return dict(value) if isinstance(value, Mapping) else value.tolist()


def _marked(examples: Iterator[Example], if_none: str) -> Iterator[Example]:
    """Either every example names its split or none does, as one left out might be a test's."""
    first = None
    for example in examples:
        if example.split is None and (split := _take_split(example)) is not None:
            example = example._replace(split=split, is_marked=True)
        first = first or example
        if example.is_marked != first.is_marked:
            marked, other = (example, first) if example.is_marked else (first, example)
            cause = f"this example has no 'split', but that of {marked.origin} is {marked.split!r}"
            raise located(other.origin, f"{cause}; give every example its split")
        yield example
    if first is None:
        raise InputError(if_none)


def _take_split(example: Example) -> str | None:
    value, given = example.value, None
    if isinstance(value, SconeRow):
        given = value.split
    elif isinstance(value, dict):
        given = next((value.pop(key) for key in _SPLIT_KEYS if key in value), None)
    if given is None or not str(given).strip():
        return None
    name = usual_name(re.sub(r"[\s-]+", "_", str(given).strip()))
    if isinstance(given, bool) or not SPLIT_NAME.fullmatch(name):
        cause = f"'split' must be a name such as train, dev or test, not {excerpt(given)}"
        raise located(example.origin, cause)
    return name
