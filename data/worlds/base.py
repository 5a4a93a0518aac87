"""What every world can do with a state, and what a world with rules adds to that."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeGuard

import numpy as np

from worldstep.data.errors import InputError, excerpt
from worldstep.data.pictures import glyphs
from worldstep.data.pictures.drawing import Drawing, Glyph
from worldstep.data.pictures.picture import Picture
from worldstep.data.worlds.arrays import Array, either, namespace, pick
from worldstep.data.worlds.layout import Grid, Row, State

END = 0  # the action that ends a turn


@dataclass(frozen=True)
class Field:
    """One of the integers that every slot holds. 0 means nothing, and `n` means `values[n - 1]`.

    Attributes:
        name: The field's name, such as "shirt".
        values: The name of each value.
        visible: Whether policies may see the field.
        ordered: Whether the values run from least to most, as sizes do.
        spoken: Other names for the values, for states that are written in words.
    """

    name: str
    values: tuple[str, ...]
    visible: bool = True
    ordered: bool = False
    spoken: tuple[str, ...] = ()


@dataclass(frozen=True)
class Action:
    """One thing that can be done in a world. As text, its slots count from 1: `drain 2 1`.

    Attributes:
        verb: The kind of action.
        slots: Up to two slots that it acts on, counted from 0.
        value: A count or, if `field` is given, one of that field's values.
        value_text: How the value is written.
        field: The name of the field that `value` belongs to.
    """

    verb: str
    slots: tuple[int, ...] = ()
    value: int = 0
    value_text: str = ""
    field: str | None = None

    def __str__(self) -> str:
        return " ".join([self.verb, *(str(s + 1) for s in self.slots), self.value_text]).strip()


class Moves(NamedTuple):
    """Several actions as parallel integer arrays, which is how the rules receive them.

    `first` and `second` are the slots, and are 0 where an action has no such slot.
    """

    verbs: tuple[str, ...]
    verb: Array
    first: Array
    second: Array
    value: Array

    def are(self, verb: str) -> Array:
        """Returns a boolean array that marks the actions with this verb."""
        return self.verb == self.verbs.index(verb)


class BaseWorld(abc.ABC):
    """The states of a task, as text: how to spell, compare and draw one. It has no rules.

    Attributes:
        name: The name that its episodes give as their `world`.
        example_state: Any valid state, as text.
        scored_by: Whether predictions are judged by their states or by their actions.
        phrases: Sequences of words that count as one token.
        word_kinds: Named groups of words, by which scores are sliced.
        description: A few sentences on the states and the rules, for a language model's prompt.
        example_instructions: Instructions that can be given in turn from `example_state`.
    """

    name: str
    example_state: str
    scored_by: Literal["states", "actions"] = "states"
    phrases: tuple[str, ...] = ()
    word_kinds: tuple[tuple[str, tuple[str, ...]], ...] = ()
    description: str = ""
    example_instructions: tuple[str, ...] = ()

    @abc.abstractmethod
    def canonical(self, text: str) -> str:
        """Returns the standard way of writing a state. Bad text raises `InputError`."""

    def comparable(self, text: str) -> str:
        """Returns what scoring compares, for a state that is already in its canonical spelling."""
        return text

    @abc.abstractmethod
    def agreement(self, one: str, other: str) -> float:
        """Returns the share of their parts in which two `comparable` texts agree."""

    @abc.abstractmethod
    def drawing(self, text: str) -> Drawing:
        """Returns a state as rows of cells of glyphs, for a terminal."""

    def picture(self, text: str) -> Picture:
        """Returns a state's picture, for a web page or a notebook."""
        return glyphs.lines(self.drawing(text))

    def svg(self, text: str) -> str:
        return self.picture(text).svg(text or "empty")

    def _repr_html_(self) -> str:
        return self.svg(self.example_state)


class World(BaseWorld):
    """The states, actions and rules of a task.

    A subclass sets `name`, `example_state`, `fields`, `layout` and `moves`, and implements
    `transition`. It also implements `allows` if some actions can be illegal. The rules work on
    batches of states, `int32[batch, slots, fields]`. They take their functions from
    `namespace(state)`, so that the same code runs on NumPy arrays, in a graph and under XLA.

    Attributes:
        fields: What each slot holds.
        layout: How the slots are arranged, and how a state is written as text.
        moves: Every action except the one that ends a turn.
        max_actions: The most actions that one turn may take.
        symmetries: Groups of values that can be permuted, in states and instructions together.
        mirror_words: Pairs of words that swap when the row is reversed, such as left and right.
        order_words: Words that count from one end. An instruction with one is never mirrored.

    Example:
        >>> from worldstep import Action, Field, Row, World, pick, put
        >>> class Switches(World):
        ...     name, example_state = "switches", "1:off 2:on"
        ...     fields = (Field("switch", ("on",)),)
        ...     layout = Row({"off": (0,), "on": (1,)}, slots=2)
        ...     moves = (Action("flip", (0,)), Action("flip", (1,)))
        ...
        ...     def transition(self, state, move):
        ...         return put(state, move.first, 1 - pick(state, move.first))
        >>> world = Switches()
        >>> states = world.play(world.parse("1:off 2:on"), ["flip 1"])
        >>> world.format(states[-1])
        '1:on 2:on'
    """

    fields: tuple[Field, ...]
    layout: Row | Grid
    moves: tuple[Action, ...]
    max_actions: int = 1
    symmetries: tuple[tuple[str, ...], ...] = ()
    mirror_words: tuple[tuple[str, str], ...] = ()
    order_words: tuple[str, ...] = ()

    def __init_subclass__(cls) -> None:
        # An inherited picture would be wrong for a world that draws or holds something else.
        if vars(cls).keys() & {"draw", "fields"} and "illustrate" not in vars(cls):
            cls.illustrate = World.illustrate  # type: ignore[method-assign]

    @abc.abstractmethod
    def transition(self, state: Array, move: Moves) -> Array:
        """Returns the states after applying one move to each row. `move`'s arrays are [batch].

        The result is discarded for rows whose move is illegal, so those need no special case.
        """

    def allows(self, state: Array, moves: Moves) -> Array:
        """Returns bool[batch, moves]: which moves are legal in each state. By default, all are."""
        xp = namespace(state)
        return (xp.zeros_like(state[:, 0, :1]) + moves.verb[None, :]) >= 0

    def valid(self, state: Array) -> Array:
        """Returns bool[batch]: whether each state meets the conditions that span several slots."""
        return state[:, 0, 0] >= 0

    def draw(self, state: State) -> Drawing:
        """Returns a picture of one state, [slots, fields], as rows of cells of glyphs."""
        return [[[Glyph(item)] for item in self.format(state).split()]]

    def illustrate(self, state: State, earlier: Sequence[State] = ()) -> Picture:
        """Returns one state's picture. The turn's `earlier` states may show how it came about."""
        return glyphs.cells(self.draw(state))

    def legal(self, state: Array) -> Array:
        """Returns the legal action mask, bool[batch, actions]. Ending the turn is always legal."""
        xp = namespace(state)
        ids = xp.arange(len(self.actions))
        return self.allows(state, self._moves(state, ids)) | (ids == END)[None, :]

    def apply(self, state: Array, action: Array) -> Array:
        """Returns the states after `action`, int32[batch]. END and illegal actions do nothing."""
        xp = namespace(state)
        acts = pick(self.legal(state), action) & (action != END)
        after = self.transition(state, self._moves(state, action))
        after = either(acts, after, state)
        return after.astype(state.dtype, copy=False) if xp is np else after

    def play(self, state: State, actions: Sequence[str]) -> list[State]:
        """Returns one state and the state after each action. An illegal one raises `InputError`."""
        states = [state]
        for name in actions:
            action = self.action_id(name)
            if not self.legal(states[-1][None])[0, action]:
                raise InputError(f"{name!r} is not legal in {excerpt(self.format(states[-1]))}")
            states.append(self.apply(states[-1][None], np.array([action], np.int32))[0])
        return states

    def successors(self, state: State) -> tuple[State, State, State]:
        """Tries every legal action of NumPy states. Returns the rows, actions and next states."""
        rows, actions = (index.astype(np.int32) for index in np.nonzero(self.legal(state)))
        after = self.transition(state[rows], self._moves(state, actions))
        return rows, actions, np.where((actions == END)[:, None, None], state[rows], after)

    @cached_property
    def actions(self) -> tuple[Action, ...]:
        """Every action, indexed by its id. Action 0 ends the turn, and `moves` follow."""
        return (Action("end"), *self.moves)

    @cached_property
    def action_names(self) -> tuple[str, ...]:
        return tuple(str(action) for action in self.actions)

    def action_id(self, text: str) -> int:
        """Returns the id of an action that is given as text, or raises `InputError`."""
        found = self._action_ids.get(text) or self._action_ids.get(" ".join(text.lower().split()))
        if found is None:
            like = self.action_names[1]
            raise InputError(f"{excerpt(text)} is not a {self.name} action, such as {like!r}")
        return found

    def parse(self, text: str) -> State:
        """Returns the state, int32[slots, fields], of a text. Bad text raises `InputError`."""
        if not isinstance(text, str):
            raise InputError(f"a state must be text, not {excerpt(text)}")
        try:
            state = self.layout.parse(text)
            if not self.valid(state[None])[0]:
                raise InputError("the world's rules do not allow it")
        except InputError as error:
            raise InputError(f"bad {self.name} state {excerpt(text)}: {error}") from None
        return state

    def format(self, state: State) -> str:
        """Returns one state, int32[slots, fields], as text."""
        return self.layout.format(state)

    def canonical(self, text: str) -> str:
        return self.format(self.parse(text))

    def agreement(self, one: str, other: str) -> float:
        first, second = self.parse(one), self.parse(other)
        return float((first == second).all(axis=1).mean()) if first.shape == second.shape else 0.0

    def drawing(self, text: str) -> Drawing:
        return self.draw(self.parse(text))

    def picture(self, text: str) -> Picture:
        return self.illustrate(self.parse(text))

    def svg_after(self, states: Sequence[State]) -> str:
        """Returns the picture of the last of a turn's states."""
        return self.illustrate(states[-1], states[:-1]).svg(self.format(states[-1]) or "empty")

    def learned_variables(self) -> list[Any]:
        """Returns the TensorFlow variables that the rules read, which an export must store."""
        return []

    @cached_property
    def _action_ids(self) -> dict[str, int]:
        # Where only one order of two slots is listed, the other means the same: `swap 5 1`.
        numbered = list(enumerate(self.moves, start=1))
        mirrored = {
            str(Action(a.verb, a.slots[::-1], a.value, a.value_text)): i for i, a in numbered
        }
        # A value may be named by any word that the layout has for it: `insert 1 e`.
        renamed = {
            str(Action(action.verb, action.slots, action.value, word)): index
            for index, action in numbered
            if action.field and self.layout.width == 1
            for word, contents in self.layout.words.items()
            if contents == (action.value,)
        }
        return renamed | mirrored | {str(action): i for i, action in numbered}

    @cached_property
    def _verbs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(action.verb for action in self.actions))

    @cached_property
    def _table(self) -> State:
        rows = [(self._verbs.index(a.verb), *(*a.slots, 0, 0)[:2], a.value) for a in self.actions]
        return np.array(rows, np.int32)

    def _moves(self, state: Array, ids: Array) -> Moves:
        rows = namespace(state).take(self._table, ids, axis=0)
        return Moves(self._verbs, rows[:, 0], rows[:, 1], rows[:, 2], rows[:, 3])


def with_rules(world: BaseWorld) -> World:
    """Returns the world, or raises `InputError` if it has only states."""
    if not isinstance(world, World):
        raise InputError(f"{world.name} has no actions, and so no simulator")
    return world


def acts_once(world: BaseWorld) -> TypeGuard[World]:
    """Returns whether a turn is at most one action, which its two states then give away."""
    return isinstance(world, World) and world.max_actions == 1


def slots_in(world: BaseWorld, text: str) -> int:
    """Returns a state's size, for bounding a batch: its slots, or its length if it has none."""
    return world.layout.slots_in(text) if isinstance(world, World) else max(1, len(text))
