"""Reads any system's predictions, from JSON or a table, without judging them.

Answers are kept as they were written, since one that makes no sense is only a wrong answer.
"""

import contextlib
import functools
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import jmespath

from worldstep.data.datasets.split_names import usual_name
from worldstep.data.episode import Prediction
from worldstep.data.errors import InputError, excerpt, located
from worldstep.data.formats.fields import Reading, identifier, is_state, literal, typed
from worldstep.data.formats.gscan import baseline_tokens, parse_baseline_item, parse_example
from worldstep.data.formats.json_items import is_json, json_items
from worldstep.data.formats.known_layouts import describe_layout, pandas_orientation
from worldstep.data.formats.scone_columns import STATE_START
from worldstep.data.formats.tables import find_header, table_objects
from worldstep.data.formats.text import TextFile, open_text
from worldstep.data.predictions import harnesses
from worldstep.data.predictions.answers import READERS, Unread
from worldstep.data.worlds.base import BaseWorld
from worldstep.data.worlds.registry import FORM

_PREDICTION = re.compile(r"pred(ictions?|icted|s)?([_ ](states|actions))?", re.I)
_ID = re.compile(r"(\w+[_ ])?(id|idx|index)|[ug]u?id|unnamed: 0|", re.I)
_LANGUAGE_MODEL_KEYS = {"outcomes", "replies", "prompt_version"}
_NEEDS_AN_ANSWER = "a prediction needs 'states' or 'actions'"
_BASELINE = {"situation", "prediction"}
_READ = {*READERS, *_LANGUAGE_MODEL_KEYS, "confidence", "changes", "error", "errors", "split"}
# What else an episode or a prediction holds, and the usual names for the gold and for a system.
_NO_ANSWER = re.compile(
    r"world|state|instructions|assistant|spellings|tags|abstained|reasons|unknown_words|instance"
    r"|model|system|usage|settings|(gold|target|label|reference|expected|true)\w*",
    re.I,
)


class Keys(NamedTuple):
    """JMESPath expressions for where another program keeps the id and the answer."""

    id: str | None = None
    answer: str | None = None


class Entry(NamedTuple):
    """A prediction, with what its line says of the episode that it is for."""

    prediction: Prediction  # its id is its position, if it has none
    origin: str = ""
    has_id: bool = True
    input_hash: int | None = None  # a hash of the first state and the instructions
    split: str | None = None


@dataclass
class PredictionFile:
    path: str
    entries: list[Entry] = field(default_factory=list)
    layout: str = ""  # describes the first line, for messages
    rivals: list[str] = field(default_factory=list)  # unread keys that might hold the answers
    has_replies: bool = False  # whether a language model wrote the answers
    in_memory: bool = False
    doubts: list[str] = field(default_factory=list)  # about the keys that were chosen


class _Line(NamedTuple):
    origin: str
    values: dict[str, Any]  # of the keys that may be read, and None for each rival
    input_hash: int | None


def hash_input(state: str, instructions: list[str]) -> int:
    """Returns a hash of an episode's input, without case, spacing or padding turns."""
    said = (" ".join(text.casefold().split()) for text in instructions)
    return hash((state, *filter(None, said)))


def read_predictions(path: str, world: BaseWorld, keys: Keys) -> PredictionFile:
    """Returns a file's predictions, in order. Raises `InputError` if it holds no answers."""
    if path.endswith(".eval"):
        return _of_harness(path, harnesses.inspect_archive(path), world)
    with open_text(path) as file:
        return parse_predictions(path, _values(file), world, keys)


def parse_predictions(
    path: str, values: Iterable[tuple[str, Any]], world: BaseWorld, keys: Keys
) -> PredictionFile:
    """Reads the JSON values of a file or a list, each of which comes with its place."""
    objects = _objects(values)
    if (first := next(objects, None)) is None:
        return PredictionFile(path)
    (start, fields), objects = first, chain([first], objects)
    found = PredictionFile(path, layout=describe_layout(fields))
    if not any(keys) and harnesses.is_from_a_harness(fields):
        return _of_harness(path, objects, world)
    if not any(keys) and pandas_orientation(fields):
        raise located(start, found.layout)
    lines = [_line(each, keys, Reading(world, labels=False, origin=at)) for at, each in objects]

    # The keys are chosen once, from the whole file, so that no line falls back to another.
    names = {key for line in lines for key in line.values}
    chosen = _chosen_keys(path, lines, names, world, keys)
    if not chosen.answer and names.isdisjoint({*READERS, "error"}):
        raise located(start, f"{_NEEDS_AN_ANSWER}; {found.layout}")
    found.has_replies = names >= _LANGUAGE_MODEL_KEYS
    if not (chosen.answer or found.has_replies):
        told = {key for line in lines for key in ("error", "replies") if line.values.get(key)}
        found.rivals = sorted(key for key in names if key in told or _role(key) == "rival")
    for line in lines:
        try:
            if chosen.id and line.values.get(chosen.id) is None and not keys.id:
                raise InputError(f"this lacks the {chosen.id!r} of other lines; see --id-key")
            found.entries += _entries(line, chosen, found, world)
        except InputError as error:
            raise located(line.origin, error) from None

    if not found.entries:
        raise located(start, f"--id-key {keys.id!r} finds no id; {found.layout}")
    answers = (entry.prediction for entry in found.entries)
    if keys.answer and not any(answer.states or answer.actions for answer in answers):
        raise located(start, f"--answer-key {keys.answer!r} finds nothing; {found.layout}")
    if keys.id and (without_id := sum(line.values[keys.id] is None for line in lines)):
        found.doubts.append(f"passed over {without_id} lines in which --id-key finds no id.")
    if chosen.id not in (keys.id, "id"):
        found.doubts.append(f"{chosen.id!r} is taken as the id. To change that, give --id-key.")
    if chosen.answer != keys.answer and names & READERS.keys():
        cause = f"{chosen.answer!r} is scored, and not 'states' or 'actions'"
        found.doubts.append(f"{cause}. To change that, give --answer-key.")
    return found


def _chosen_keys(
    path: str, lines: list[_Line], names: set[str], world: BaseWorld, given: Keys
) -> Keys:
    by_input = all(line.input_hash is not None for line in lines)
    ids = [] if by_input else list(filter(_ID.fullmatch, names))
    answers = list(filter(_PREDICTION.fullmatch, names))
    answers = [key for key in answers if key.endswith(world.scored_by)] or answers
    return Keys(
        given.id or _only(path, names, "id", ids),
        given.answer or _only(path, names, "prediction", answers),
    )


def _of_harness(path: str, lines: harnesses.Lines, world: BaseWorld) -> PredictionFile:
    entries = [Entry(answer, origin) for origin, answer in harnesses.predictions(lines, world)]
    if not entries:
        raise InputError(f"{path}: this log holds no samples")
    return PredictionFile(path, entries, has_replies=True)


def _with_replies(values: dict[str, Any], kind: str) -> Any:
    """Returns the answers of `predict openai:`, with each null replaced by what was in its way."""
    try:
        errors = values.get("errors") or [None] * len(values[kind])
        turns = zip(values[kind], values["replies"], errors, strict=True)
        return [
            Unread("\n".join(said), str(why or Unread.cause), bool(why)) if x is None else x
            for x, said, why in turns
        ]
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{kind!r}, 'replies' and 'errors' need an entry for each turn") from None


def _values(file: TextFile) -> Iterator[tuple[str, Any]]:
    if is_json(file) or not file.head.strip():
        return ((file.at(item.line), item.value) for item in json_items(file))
    if header := find_header(file, _is_header):
        return ((file.at(line), fields) for line, fields in table_objects(file, header))
    raise located(file.at(1), "predictions must be JSON, or a table with a header")


def _is_header(names: list[str]) -> bool:
    if any(map(STATE_START.match, names)):
        return False
    return any(name.isidentifier() or _PREDICTION.fullmatch(name) for name in names[1:])


def _objects(values: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    for origin, value in values:
        if not isinstance(value, dict):
            raise located(origin, f"a prediction must be an object, not {excerpt(value)}")
        yield origin, value


def _line(fields: dict[str, Any], keys: Keys, reading: Reading) -> _Line:
    """Keeps only what may be read, as the rest of a line can be large."""
    inputs = fields["instance"] if isinstance(fields.get("instance"), dict) else fields  # Vertex's
    values: dict[str, Any] = {}
    for key, value in ({"id": inputs.get("id")} | fields).items():
        if (role := _role(key)) == "read":
            values[key] = _interned(value)
        elif role == "rival" and not isinstance(value, int | float):
            values[key] = None
        # Forks of the official baseline number their items in their own way.
        elif role == "id" and value not in (None, "") and not fields.keys() >= _BASELINE:
            values[key] = value
    values |= {key: _interned(_search(key, fields, reading.origin)) for key in keys if key}
    return _Line(reading.origin, values, _input_hash(inputs, reading))


@functools.lru_cache(maxsize=2**10)
def _role(key: str) -> str:
    if key in _READ or _PREDICTION.fullmatch(key):
        return "read"
    return "id" if _ID.fullmatch(key) else "" if _NO_ANSWER.fullmatch(key) else "rival"


def _only(path: str, names: set[str], documented: str, others: Iterable[str]) -> str | None:
    """Returns the documented key if any line has it, or else the one other candidate."""
    candidates = [documented] if documented in names else sorted(others)
    if len(candidates) > 1:
        what = "id" if documented == "id" else "answer"
        raise located(path, f"the {what} may be any of {candidates}; choose with --{what}-key")
    return next(iter(candidates), None)


def _entries(line: _Line, keys: Keys, file: PredictionFile, world: BaseWorld) -> Iterator[Entry]:
    values, split = line.values, line.values.get("split")
    given = len(file.entries) if keys.id is None else values.get(keys.id)
    if isinstance(given, list) and keys.answer:  # one document holds every prediction
        answers = typed(values.get(keys.answer), list, "with a list of ids, the answer")
        if len(answers) != len(given):
            raise InputError(f"the keys find {len(given):,} ids, but {len(answers):,} answers")
        for name, each in zip(given, answers, strict=True):
            yield Entry(_prediction(name, _by_kind(each, {}, world)), line.origin)
        return
    if keys.answer is not None:
        answer = _by_kind(values.get(keys.answer), values, world)
    elif values.keys() >= _LANGUAGE_MODEL_KEYS:
        answer = {world.scored_by: _with_replies(values, world.scored_by)}
    elif values.keys() & READERS.keys():
        answer = values
    elif "error" in values or (keys.id and values.keys().isdisjoint(file.rivals)):
        answer = _by_kind(None, values, world)
    else:
        raise InputError(f"{_NEEDS_AN_ANSWER}; {file.layout}")
    if given is not None:
        split = sys.intern(usual_name(split)) if isinstance(split, str) else None
        prediction = _prediction(given, answer)
        yield Entry(prediction, line.origin, keys.id is not None, line.input_hash, split)


def _search(expression: str, fields: dict[str, Any], origin: str) -> Any:
    for name in (expression, expression.lower()):  # a column's name may not be valid JMESPath
        if name in fields:
            return fields[name]
    try:
        return jmespath.search(expression, fields)
    except jmespath.exceptions.JMESPathError as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise located(origin, f"the JMESPath {excerpt(expression)} fails ({cause})") from None


def _by_kind(answer: Any, beside: dict[str, Any], world: BaseWorld) -> dict[str, Any]:
    """Returns an object with the answer under `states` or `actions`, as it may already be."""
    if isinstance(answer, dict) and _holds_turns(answer, world):
        return answer
    turns = [[]] if answer == [] and world.scored_by == "actions" else baseline_tokens(answer)
    return beside | dict.fromkeys(READERS) | {world.scored_by: turns}


def _holds_turns(answer: dict[str, Any], world: BaseWorld) -> bool:
    if world is not FORM:
        return bool(answer.keys() & READERS.keys())
    # A form may itself have a field named `states` or `actions`.
    states = answer.get("states")
    return isinstance(states, list) and any(each is None or "{" in str(each) for each in states)


def _prediction(name: Any, answer: dict[str, Any]) -> Prediction:
    states, actions, sure, changes = map(answer.get, (*READERS, "confidence", "changes"))
    states = [] if states is None else states
    return Prediction(identifier(name), states, actions, sure, changes=changes)


def _interned(value: Any) -> Any:
    """A million predictions spell the same few actions, which need be held only once."""
    if not isinstance(value, list):
        return value
    try:
        return list(map(sys.intern, value))
    except TypeError:
        return [_interned(inner) for inner in value]


def _input_hash(fields: dict[str, Any], reading: Reading) -> int | None:
    """Returns the hash of the input that a line repeats, if it repeats one that can be read."""
    assert reading.world is not None
    if "situation" in fields:
        parse = parse_example if "command" in fields else parse_baseline_item
        with contextlib.suppress(InputError):
            episode = parse(fields, reading)
            return hash_input(episode.state, episode.instructions)
    state, said = fields.get("state"), fields.get("instructions")
    said = literal(said) if isinstance(said, str) else said
    if isinstance(said, list) and is_state(reading.world, str(state)):
        return hash_input(reading.world.canonical(str(state)), list(map(str, said)))
    return None
