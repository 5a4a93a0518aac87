"""Finds the examples of files or of a list in memory, and the split that each one names."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import orjson

from worldstep.data.datasets.split_names import SPLIT_NAME, split_of_folder, usual_name
from worldstep.data.episode import Episode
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


def examples_of(values: Iterable[Any]) -> Iterator[Example]:
    return _marked(_in_memory(values), "the data holds no episodes")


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


def _in_memory(values: Iterable[Any]) -> Iterator[Example]:
    for index, value in enumerate(values):
        origin = f"data[{index}]"
        try:
            fields = value.to_json() if isinstance(value, Episode) else value
            yield Example(orjson.loads(orjson.dumps(fields, default=_as_json)), origin)
        except (orjson.JSONEncodeError, InputError) as error:
            raise located(origin, f"this cannot be written as JSON ({error})") from None


def _as_json(value: Any) -> Any:
    """Converts what notebooks hold: pydantic's models, NumPy's values, and mappings of any kind."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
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
