"""Checks and tidies the values that every reader hands to an `Episode`."""

import ast
import contextlib
import re
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from itertools import accumulate
from numbers import Integral
from typing import Any, TypeVar

import orjson

from worldstep.data.episode import NO_STATE, Episode
from worldstep.data.errors import InputError, excerpt
from worldstep.data.utils.limits import (
    MAX_ACTIONS,
    MAX_NESTING,
    MAX_TURNS,
    MAX_WORDS,
    at_most,
    count_words,
    words_of,
)
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.registry import BUILT_IN, FORM, TEXT

T = TypeVar("T")

_KINDS: dict[type, str] = {str: "text", list: "a list", dict: "an object"}
# Text that starts so is taken for a mistyped state of another world, unless the world is named.
_SLOTS = re.compile(r"\s*(\d+:|grid:\d)", re.IGNORECASE)
_QUOTED = re.compile(r""" "(?:[^"\\]|\\.)*"? | '(?:[^'\\]|\\.)*'? """, re.VERBOSE)
_ORIGINALS = {"original_messages", "original_columns"}  # where `convert` keeps what was not read
_MOST_UNUSED = 100  # A file whose keys are data would otherwise list them all.


@dataclass
class Reading:
    """The context in which one file is parsed. Its first episode settles the world."""

    world: BaseWorld | None
    labels: bool  # False leaves gold states and actions unread
    origin: str = ""
    position: int = 0  # in the split: the id of an example that has none
    unused: set[str] = field(default_factory=set)  # keys, columns and whatever else was not read
    keep_unread: bool = False  # whether an episode holds its unused keys, to write them back
    is_trial: bool = False  # True if the example will be parsed again, so no warning is due

    def uses(self, fields: dict[str, Any], keys: Set[str], prefix: str = "") -> None:
        """Notes the object's other keys, unless they hold nothing."""
        if len(self.unused) < _MOST_UNUSED:
            others = fields.keys() - keys - _ORIGINALS
            self.unused.update(prefix + key for key in others if fields[key] not in (None, "", []))

    def unread(self, fields: dict[str, Any], keys: Set[str]) -> dict[str, Any]:
        """Notes an example's other keys, and returns those that its episode should keep."""
        self.uses(fields, keys)
        return {key: fields[key] for key in fields if key not in keys} if self.keep_unread else {}

    def world_of(self, states: Sequence[str]) -> BaseWorld:
        self.world = self.world or detect_world(states)
        return self.world

    def expect(self, world: BaseWorld) -> BaseWorld:
        if self.world is not None and self.world.name != world.name:
            cause = f"this is a {world.name} episode, where {self.world.name} is expected"
            is_a_form = world is FORM and self.world is TEXT
            raise InputError(
                f"{cause}; `worldstep run form` trains on forms" if is_a_form else cause
            )
        self.world = self.world or world
        return self.world

    def identifier(self, given: Any) -> str:
        return str(self.position) if given is None or given == "" else identifier(given)

    def episode(
        self,
        identifier: Any,
        state: str,
        instructions: Sequence[Any],
        states: Sequence[Any],
        actions: Sequence[Any] = (),
        tags: dict[str, Any] | None = None,
    ) -> Episode:
        """Checks the parts of an episode, and returns it in the canonical spelling."""
        at_most(MAX_TURNS, max(len(instructions), len(states)), "the episode has {} turns")
        if not self.labels:
            states, actions = (), ()
        world = self.world_of([state, *(text for text in states if isinstance(text, str))])
        if not instructions:
            raise InputError("the episode has no instructions")
        return Episode(
            self.identifier(identifier),
            world.name,
            self._first_state(world, state),
            [instruction(text, turn) for turn, text in enumerate(instructions)],
            [_gold_state(world, text) for text in states],
            [gold_actions(world, names) for names in actions],
            tags or {},
            self.origin,
        )

    def _first_state(self, world: BaseWorld, text: str) -> str:
        try:
            return world.canonical(text)
        except InputError:
            for other in BUILT_IN.values():
                if text.strip() and is_state(other, text):
                    self.expect(other)
            raise


def identifier(given: Any) -> str:
    """Returns an id as text. pandas turns whole numbers into floats, so those are turned back."""
    if isinstance(given, float) and given.is_integer() and abs(given) < 2**53:
        given = int(given)
    if not isinstance(given, str | Integral):
        raise InputError(f"the id must be text or a whole number, not {excerpt(given)}")
    return str(given).strip()


def is_state(world: BaseWorld, text: str) -> bool:
    try:
        world.canonical(text)
    except InputError:
        return False
    return True


def is_only_text(states: Sequence[str]) -> bool:
    return not any(map(_SLOTS.match, states))


def detect_world(states: Sequence[str]) -> BaseWorld:
    """Returns the built-in world in which most of these states parse."""
    written = [text for text in states if text.strip()] or states
    counts = {name: sum(is_state(w, text) for text in written) for name, w in BUILT_IN.items()}
    best = max(counts, key=lambda name: counts[name])
    if not counts[best]:
        raise InputError(f"{excerpt(states[0])} is not a state of {', '.join(BUILT_IN)}")
    return BUILT_IN[best]


def typed(value: Any, kind: type[T], name: str) -> T:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be {_KINDS[kind]}, not {excerpt(value)}")
    return value


def required(fields: dict[str, Any], key: str, kind: type[T]) -> T:
    if key not in fields:
        raise InputError(f"{key!r} is missing")
    return typed(fields[key], kind, repr(key))


def optional(fields: dict[str, Any], key: str, kind: type[T]) -> T:
    return kind() if fields.get(key) is None else typed(fields[key], kind, repr(key))


def instruction(text: Any, turn: int) -> str:
    """Checks the instruction of a turn, counted from 0, and returns it with single spaces."""
    check_instruction(text, turn)
    if not text.strip():
        raise InputError(f"instruction {turn + 1} is empty")
    return " ".join(text.split())


def check_instruction(text: Any, turn: int) -> None:
    whole_text(text, f"instruction {turn + 1}")
    if len(text) > MAX_WORDS or not text.isascii():
        at_most(MAX_WORDS, count_words(text), "an instruction has {} words")


def keyword(text: str) -> str:
    """Returns a role or an act without its case, spacing or punctuation."""
    return " ".join(words_of(text))


def whole_text(text: Any, name: str) -> str:
    """Refuses what is not text, and half a surrogate pair, which has no form in UTF-8."""
    try:
        typed(text, str, name).encode()
    except UnicodeEncodeError:
        raise InputError(f"{name} is not valid Unicode: {excerpt(text)}") from None
    return str(text)


def literal(text: str) -> Any:
    """Returns the list or object that a text spells in JSON or Python, or else the text itself.

    A trip through a CSV file leaves lists in this form.
    """
    if not text.lstrip().startswith(("[", "{")) or is_too_deep(text):
        return text
    with contextlib.suppress(ValueError):
        return orjson.loads(text)
    # NumPy prints no commas, and Python would join the neighbouring strings.
    source = re.sub(r"(?<=[^\s,\[]')\s+(?=b?')", ", ", text.strip())
    try:
        return orjson.loads(orjson.dumps(ast.literal_eval(source), default=bytes.decode))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text


def is_too_deep(text: str) -> bool:
    """Whether the brackets of JSON or Python text are nested past the limit."""
    if text.count("[") + text.count("{") <= MAX_NESTING:
        return False
    brackets = re.findall(r"[][{}]", _QUOTED.sub("", text))
    return any(
        depth > MAX_NESTING for depth in accumulate(1 if b in "[{" else -1 for b in brackets)
    )


def _gold_state(world: BaseWorld, text: Any) -> str | None:
    if text is None or typed(text, str, "a state").strip() == NO_STATE:
        return None
    return world.canonical(text)


def gold_actions(world: BaseWorld, names: Any) -> list[str] | None:
    if names is None or not isinstance(world, World):
        return None
    at_most(MAX_ACTIONS, len(typed(names, list, "a turn's actions")), "a turn has {} actions")
    ids = [world.action_id(typed(name, str, "an action")) for name in names]
    return [world.action_names[action] for action in ids]
