"""Reads the states or actions that any system wrote, and cleans those that are wrapped.

An answer is cleaned only if it does not parse as written. Text that holds two different answers is
left as it is, and so counts as wrong.
"""

import contextlib
import functools
import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from worldstep.data.episode import NO_STATE, Prediction
from worldstep.data.errors import InputError
from worldstep.data.formats.fields import literal, typed
from worldstep.data.formats.gscan import baseline_tokens
from worldstep.data.predictions.answer_text import decoded, plain
from worldstep.data.utils.limits import MAX_ACTIONS, at_most
from worldstep.data.worlds.base import BaseWorld, World, with_rules
from worldstep.data.worlds.codecs.linearized import canonical_in_any_spelling, from_sentences
from worldstep.data.worlds.layout import Row

LONGEST_CLEANED = 2**20  # characters

_STATE_START = re.compile(r"(?<![\w,:])(?=1 ?:|grid:)", re.I)
_SLOT = re.compile(r"\d ?:|grid:", re.I)
# "Step 2:" or "The state is", before a state or at the end of a line.
_STATE_LABEL = re.compile(r"""^[a-z][^:]{0,80}?(?::|\bis) *["'\[(]?(?=1 ?:|grid:|$)""", re.I)
_ACTIONS_LABEL = re.compile(r"^[a-z][^:]{0,80}:", re.I)
_EMPTY_SLOTS = re.compile(r"(?:(?:^| )\d:(?:_{1,4}|-|none|empty)){1,99}$", re.I)


@dataclass(frozen=True)
class Unread:
    """Stands, in a prediction that is being scored, for what holds no answer."""

    text: Any
    cause: str = "there is no usable answer"
    failed: bool = False  # whether the request failed, so that the model never answered


class Cleaned(NamedTuple):
    prediction: Prediction
    changes: dict[int, tuple[Any, Any]]  # by turn, each answer that was changed: before and after


def read_state(world: BaseWorld, text: Any) -> str:
    """Returns the official spelling of a state. Raises `InputError` if the text is not one."""
    return canonical_in_any_spelling(world, typed(text, str, "a state"))


def read_actions(world: BaseWorld, names: Any) -> list[str]:
    """Returns the official names of a turn's actions, given as a list or joined by commas."""
    try:
        joined = names if isinstance(names, str) else ",".join(typed(names, list, "a turn"))
    except TypeError:
        raise InputError("an action is not text") from None
    at_most(MAX_ACTIONS, joined.count(",") + 1, "a turn has {} actions")
    return _split_at_commas(with_rules(world), joined)


READERS = {"states": read_state, "actions": read_actions}


def is_absent(answer: Any) -> bool:
    return answer is None or (isinstance(answer, str) and answer == NO_STATE)


def clean(world: World, turns: int, prediction: Prediction) -> Cleaned:
    """Returns the prediction with a list of answers, one for each turn where that can be told.

    States are preferred in a world that is scored by states, and actions in the others. What is
    given as one kind and only reads as the other is taken as the other.
    """
    kind = world.scored_by
    other = "actions" if kind == "states" else "states"
    answers, changes, readable = _clean_turns(world, kind, turns, getattr(prediction, kind))
    found: dict[str, Any] = {kind: answers, other: as_list(getattr(prediction, other))}
    if not readable:
        given = getattr(prediction, other if found[other] else kind)
        second, changes, readable = _clean_turns(world, other, turns, given)
        if found[other]:
            found[other] = second
        elif readable:
            found = {kind: [], other: second}
    return Cleaned(replace(prediction, **found), changes)


def as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _clean_turns(
    world: World, kind: str, turns: int, value: Any
) -> tuple[list[Any], dict[int, tuple[Any, Any]], bool]:
    """Returns the answers, the changes made to them, and whether any of them now parses."""
    answers, was_split = as_list(value), False
    if len(answers) == 1 and isinstance(answers[0], str):
        parts = _split_turns(world, kind, turns, answers[0])
        answers, was_split = parts or answers, bool(parts)
    if kind == "actions" and turns == 1 and answers and all(isinstance(a, str) for a in answers):
        answers = [answers]  # one turn's actions, without the list around them

    changes, readable = dict[int, tuple[Any, Any]](), False
    for turn, answer in enumerate(answers[:turns]):
        if is_absent(answer):
            continue
        changed = was_split
        try:
            result = READERS[kind](world, answer)
        except InputError:
            result, changed = clean_answer(world, kind, answer), True
        if result is not None:
            answers[turn], readable = result, True
            changes |= {turn: (value if was_split else answer, result)} if changed else {}
    return answers, changes, readable


def _split_turns(world: World, kind: str, turns: int, text: str) -> list[Any]:
    """Returns the answers in the text of a list, or in text with one for each turn. Else none."""
    if len(text) > LONGEST_CLEANED or (turns == 1 and "[" not in text and "{" not in text):
        return []
    value = literal(text := plain(text, _alphabet(world)))
    if isinstance(value, dict) and len(value) == 1:
        return as_list(*value.values())
    if isinstance(value, list):
        return value
    parts = _candidates(kind, text)
    return parts if len(parts) == turns > 1 else []


def clean_answer(world: World, kind: str, answer: Any) -> Any:
    """Returns the one answer that a wrapped text holds, or None."""
    if kind == "actions" and isinstance(answer, list) and all(isinstance(a, str) for a in answer):
        answer = " ".join(map(decoded, baseline_tokens(answer)))
    if not isinstance(answer, str) or len(answer) > LONGEST_CLEANED:
        return None
    with contextlib.suppress(InputError):
        # Only here may nothing be left: a tokenizer's marks can enclose an empty state.
        return READERS[kind](world, decoded(answer))
    read = _loose_state if kind == "states" else _loose_actions
    texts = _candidates(kind, plain(answer, _alphabet(world)))
    try:
        found: list[Any] = [read(world, text) for text in texts]
    except InputError:
        return None
    if kind == "actions" and world.max_actions > 1 and {len(each) for each in found} == {1}:
        return [action for (action,) in found]  # one action on each line
    return found[0] if found and found.count(found[0]) == len(found) else None


def _candidates(kind: str, text: str) -> list[str]:
    """Returns the stretches of text that each look like an answer, without their labels."""
    lines = [line.strip() for line in text.splitlines()]
    if kind == "actions":
        return [rest for line in lines if (rest := _ACTIONS_LABEL.sub("", line).strip())]
    lines = [decoded(from_sentences(_STATE_LABEL.sub("", line))) for line in lines]
    written = " ".join(line for line in lines if _SLOT.search(line))
    return [part for part in _STATE_START.split(written) if part.strip(" \"'[({")]


def _loose_state(world: World, text: str) -> str:
    text = _spaced(text, "|;\"'[](){}", _alphabet(world)).removesuffix(".")
    if not isinstance(world.layout, Row):
        return read_state(world, text.replace(", ", " "))
    text = re.sub(r"(?<=\d) ?: ?", ":", _spaced(text, ",", _alphabet(world)))
    return read_state(world, _EMPTY_SLOTS.sub("", text) if world.layout.omits_empty else text)


def _loose_actions(world: World, text: str) -> list[str]:
    text = text.replace("->", ",").removesuffix(".")
    text = _spaced(text, "_\"'[]", "".join(world.action_names))
    parts = [part.split() for part in re.split("[,;|]", text)]
    at_most(MAX_ACTIONS, sum(map(len, parts)), "a turn has {} words")
    actions = [name for words in parts for name in _segment(world, words)]
    if not actions and text:
        raise InputError("there is no action")
    return actions


def _segment(world: World, words: list[str]) -> list[str]:
    """Returns the actions that words spell, if there is exactly one way to divide them."""
    longest = max(name.count(" ") for name in world.action_names) + 1
    ways = [1] + [0] * len(words)  # to divide the words before each position
    starts = [0] * len(ways)  # of the last action in such a division
    for end in range(1, len(ways)):
        for start in range(max(0, end - longest), end):
            if ways[start] and _is_action(world, " ".join(words[start:end])):
                ways[end], starts[end] = ways[end] + ways[start], start
    if ways[-1] != 1:
        raise InputError("the words do not spell one sequence of actions")
    names, end = [], len(words)
    while end:
        names.append(" ".join(words[starts[end] : end]))
        end = starts[end]
    return read_actions(world, names[::-1])


def _spaced(text: str, marks: str, alphabet: str) -> str:
    """Replaces each of the marks with a space, unless answers are spelled with it."""
    table = {ord(mark): " " for mark in marks if mark not in alphabet}
    return " ".join(text.translate(table).split())


@functools.cache
def _alphabet(world: World) -> str:
    return "".join({char for word in (*world.layout.words, *world.action_names) for char in word})


@functools.lru_cache(maxsize=2**12)
def _is_action(world: World, name: str) -> bool:
    with contextlib.suppress(InputError):
        return bool(world.action_id(name))
    return False


@functools.lru_cache(maxsize=2**12)
def _split_at_commas(world: World, joined: str) -> list[str]:
    names = (name for name in joined.split(",") if name.strip())
    return [world.action_names[world.action_id(name)] for name in names]
