"""Reads any system's predictions, from JSON or a table, without judging them.

Answers are kept as they were written, since one that makes no sense is only a wrong answer.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NamedTuple

import jmespath

from worldstep.data.datasets.split_names import usual_name
from worldstep.data.episode import Episode, Prediction
from worldstep.data.errors import InputError, excerpt, located
from worldstep.data.formats.fields import Reading, identifier, is_state, literal, typed
from worldstep.data.formats.gscan import baseline_tokens, parse_baseline_item, parse_example
from worldstep.data.formats.json_items import is_json, json_items
from worldstep.data.formats.known_layouts import describe_layout, pandas_orientation
from worldstep.data.formats.tables import column_names, table_objects
from worldstep.data.formats.text import TextFile, open_text
from worldstep.data.predictions.answers import READERS, answers_every_turn
from worldstep.data.predictions.harnesses import (
    Lines,
    harness_predictions,
    inspect_archive,
    is_from_a_harness,
)
from worldstep.data.predictions.replies import failed, unread
from worldstep.data.utils.progress import log
from worldstep.data.worlds.base import BaseWorld

_LINES_SAMPLED = 100  # to choose the key that holds the answers
_PREDICTION_KEY = re.compile(r"pred(ictions?|icted|s)?(_(states|actions))?")
_OWN_KEYS = {
    "id",
    "states",
    "actions",
    "confidence",
    "abstained",
    "reasons",
    "unknown_words",
    "split",
}
_LANGUAGE_MODEL_KEYS = {"outcomes", "replies", "prompt_version"}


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
    unread_keys: list[str] = field(default_factory=list)  # beside `states` or `actions`
    has_replies: bool = False  # whether a language model wrote the answers


def hash_input(state: str, instructions: list[str]) -> int:
    """Returns a hash of an episode's input, without case, spacing or padding turns."""
    said = (" ".join(text.casefold().split()) for text in instructions)
    return hash((state, *filter(None, said)))


def read_predictions(path: str, world: BaseWorld, keys: Keys) -> PredictionFile:
    """Returns a file's predictions, in order. Raises `InputError` if it holds no answers."""
    found = PredictionFile(path)
    if path.endswith(".eval"):
        return _of_harness(path, inspect_archive(path), world)
    with open_text(path) as file:
        lines = _objects(file)
        sample = list(islice(lines, _LINES_SAMPLED))
        if not sample:
            return found
        first_origin, first = sample[0]
        if is_from_a_harness(first) and not any(keys):
            return _of_harness(path, chain(sample, lines), world)
        found.layout, found.has_replies = (
            describe_layout(first),
            first.keys() >= _LANGUAGE_MODEL_KEYS,
        )
        answer_key = keys.answer or _find_answer_key(sample, world)
        if not (answer_key or found.has_replies):
            found.unread_keys = [key for key in first if key not in _OWN_KEYS]
        elif answer_key and not keys.answer and first.keys() & READERS.keys():
            log.warning("%s: %r is scored, and not 'states' or 'actions'.", path, answer_key)

        without_id = 0
        for origin, fields in chain(sample, lines):
            reading = Reading(world, labels=False, origin=origin, position=len(found.entries))
            try:
                entries = list(_entries(fields, Keys(keys.id, answer_key), reading))
            except InputError as error:
                raise located(origin, pandas_orientation(fields) or error) from None
            found.entries += entries
            without_id += not entries

    if not found.entries:
        raise located(first_origin, f"--id-key {keys.id!r} finds no id; {found.layout}")
    answers = (entry.prediction for entry in found.entries)
    if keys.answer and not any(answer.states or answer.actions for answer in answers):
        raise located(first_origin, f"--answer-key {keys.answer!r} finds nothing; {found.layout}")
    if without_id:
        log.warning("%s: passed over %d lines in which --id-key finds no id.", path, without_id)
    return found


def _of_harness(path: str, lines: Lines, world: BaseWorld) -> PredictionFile:
    entries = [Entry(answer, origin) for origin, answer in harness_predictions(lines, world)]
    if not entries:
        raise InputError(f"{path}: this log holds no samples")
    return PredictionFile(path, entries, has_replies=True)


def _with_replies(fields: dict[str, Any], kind: str) -> Any:
    """Returns the answers of `predict openai:`, with each null replaced by what was in its way."""
    try:
        errors = fields.get("errors") or [None] * len(fields[kind])
        return [
            answer if answer is not None else failed(error) if error else unread("\n".join(replies))
            for answer, replies, error in zip(fields[kind], fields["replies"], errors, strict=True)
        ]
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"{kind!r}, 'replies' and any 'errors' need an entry for each turn"
        ) from None


def _objects(file: TextFile) -> Iterator[tuple[str, dict[str, Any]]]:
    rows: Iterator[tuple[int, Any]]
    if is_json(file) or not file.head.strip():
        rows = ((item.line, item.value) for item in json_items(file))
    elif any(name.isidentifier() for name in column_names(file)[1:]):
        rows = table_objects(file)
    else:
        raise located(file.at(1), "predictions must be JSON, or a table with a header")
    for line, value in rows:
        if not isinstance(value, dict):
            raise located(file.at(line), f"a prediction must be an object, not {excerpt(value)}")
        yield file.at(line), value


def _find_answer_key(sample: list[tuple[str, dict[str, Any]]], world: BaseWorld) -> str | None:
    """Returns a key such as `prediction`, or None if `states` and `actions` hold the answers.

    Scripts often add their prediction to a copy of the episode, whose `states` are then the gold.
    """
    origin, lines = sample[0][0], [fields for _, fields in sample]
    names = {key for fields in lines for key in fields}
    named = sorted(filter(_PREDICTION_KEY.fullmatch, names))
    if names & READERS.keys():
        named = [key for key in named if any(_is_answer(line, key, world) for line in lines)]
    elif not named and names not in ({"id"}, {"id", "error"}):
        cause = "a prediction needs 'states' or 'actions'"
        raise located(origin, f"{cause}; {describe_layout(lines[0])}")
    for key in ("prediction", *(key for key in named if key.endswith(world.scored_by))):
        if key in named:
            return key
    if len(named) > 1:
        raise located(origin, f"the answer may be any of {named}; choose with --answer-key")
    return named[0] if named else None


def _is_answer(fields: dict[str, Any], key: str, world: BaseWorld) -> bool:
    """A list is one. Text may be only the raw output from which `states` were taken."""
    value, turns = fields.get(key), fields.get("states") or fields.get("actions")
    if isinstance(value, list | dict):
        return True
    return answers_every_turn(world, len(turns) if isinstance(turns, list) else 1, value)


def _entries(fields: dict[str, Any], keys: Keys, reading: Reading) -> Iterator[Entry]:
    assert reading.world is not None
    inputs = fields["instance"] if isinstance(fields.get("instance"), dict) else fields  # Vertex's
    given = _search(keys.id, fields) if keys.id else fields.get("id", inputs.get("id"))
    answer: Any = _search(keys.answer, fields) if keys.answer else None
    if keys.id and isinstance(given, list):  # one document holds every prediction
        if len(typed(answer, list, "with a list of ids, the answer")) != len(given):
            raise InputError(f"the keys find {len(given):,} ids, but {len(answer):,} answers")
        for name, each in zip(given, answer, strict=True):
            yield Entry(_prediction(identifier(name), each, reading.world), reading.origin)
        return
    if keys.id and given is None:
        return

    has_id = given not in (None, "")
    if not (keys.answer or has_id or fields.keys() & READERS.keys()):
        raise InputError(f"a prediction needs 'states' or 'actions'; {describe_layout(fields)}")
    if not keys.answer:
        answer = {key: fields.get(key) for key in (*READERS, "confidence")}
        if fields.keys() >= _LANGUAGE_MODEL_KEYS:
            answer = {reading.world.scored_by: _with_replies(fields, reading.world.scored_by)}
    split = fields.get("split")
    yield Entry(
        _prediction(reading.identifier(given), answer, reading.world),
        reading.origin,
        # Forks of the official baseline number their items in their own way.
        has_id and not ("situation" in fields and keys == Keys(None, "prediction")),
        _input_hash(inputs, reading),
        sys.intern(usual_name(split)) if isinstance(split, str) else None,
    )


def _search(expression: str, fields: dict[str, Any]) -> Any:
    for name in (expression, expression.lower()):  # a column's name may not be valid JMESPath
        if name in fields:
            return fields[name]
    try:
        return jmespath.search(expression, fields)
    except jmespath.exceptions.JMESPathError as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise InputError(f"the JMESPath {excerpt(expression)} fails ({cause})") from None


def _prediction(name: str, answer: Any, world: BaseWorld) -> Prediction:
    if not (isinstance(answer, dict) and answer.keys() & READERS.keys()):
        no_action = answer == [] and world.scored_by == "actions"
        answer = {world.scored_by: [[]] if no_action else baseline_tokens(answer)}
    states, actions, confidence = (answer.get(key) for key in (*READERS, "confidence"))
    return Prediction(name, [] if states is None else states, _interned(actions), confidence)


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
        try:
            episode: Episode = parse(fields, reading)
        except InputError:
            return None
        return hash_input(episode.state, episode.instructions)
    state, said = fields.get("state"), fields.get("instructions")
    said = literal(said) if isinstance(said, str) else said
    if isinstance(said, list) and is_state(reading.world, str(state)):
        return hash_input(reading.world.canonical(str(state)), list(map(str, said)))
    return None
