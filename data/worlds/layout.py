"""The layouts of a state, which parse and write it on the host: a row or a grid.

The codecs that do so inside a TensorFlow graph are built from the same declarations.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worldstep.data.errors import InputError, excerpt

State = NDArray[np.int32]  # [slots, fields]
Contents = tuple[int, ...]

MAX_GRID_SIDE = 64
HEADINGS = ("east", "south", "west", "north")
ROW_STEP, COLUMN_STEP = (0, 1, 0, -1), (1, 0, -1, 0)  # by heading
ORDINALS = (
    *("first", "second", "third", "fourth", "fifth"),
    *("sixth", "seventh", "eighth", "ninth", "tenth"),
)
SHORT_ORDINALS = ("1st", "2nd", "3rd", *(f"{number}th" for number in range(4, 11)))


@dataclass(frozen=True, eq=False)
class _Words:
    words: Mapping[str, Contents]  # lower case; the first word for some contents is the one written

    @cached_property
    def word_for(self) -> dict[Contents, str]:
        return {contents: word for word, contents in reversed(list(self.words.items()))}

    @cached_property
    def width(self) -> int:
        return len(next(iter(self.words.values())))

    def _contents(self, word: str, item: str) -> Contents:
        try:
            return self.words[word]
        except KeyError:
            raise InputError(f"{excerpt(item)} is not something that this world holds") from None


@dataclass(frozen=True, eq=False)
class Row(_Words):
    """A fixed row of slots, written `1:word 2:word ...`.

    Args:
        words: Maps each lower-case word to the field values of a slot that is written so. If no
            word stands for all zeros, empty slots must come last, and are left out of the text.
        slots: The number of slots.
    """

    slots: int = field(kw_only=True)

    @cached_property
    def omits_empty(self) -> bool:
        return (0,) * self.width not in self.word_for

    def extent(self, slots: Any) -> tuple[Any, Any]:
        """Returns the numbers of rows and columns."""
        return 1, self.slots

    def slots_in(self, text: str) -> int:
        return self.slots

    def parse(self, text: str) -> State:
        items = text.lower().split()
        if len(items) > self.slots or (len(items) < self.slots and not self.omits_empty):
            bound = "at most " if self.omits_empty else ""
            raise InputError(f"it has {len(items)} places, not {bound}{self.slots}")
        state = np.zeros((self.slots, self.width), np.int32)
        for slot, item in enumerate(items):
            number, _, word = item.partition(":")
            if number != str(slot + 1):
                raise InputError(f"{excerpt(item)} should start with '{slot + 1}:'")
            state[slot] = self._contents(word, item)
        return state

    def format(self, state: State) -> str:
        return " ".join(
            f"{slot + 1}:{self.word_for[tuple(contents)]}"
            for slot, contents in enumerate(state.tolist())
            if any(contents) or not self.omits_empty
        )


@dataclass(frozen=True, eq=False)
class Grid(_Words):
    """A square grid of any size with one agent: `grid:6 agent:0,2,east 1,5:word ...`.

    Slots are cells in row order. The last two fields are the agent's: 1 where it stands, and 1 plus
    the index of its heading.

    Args:
        words: Maps each lower-case word to the values of a cell's other fields.
        layers: The most objects in a cell. Those fields then form this many equal groups, and a
            word fills one of them. The agent handles the objects of the first layer.
    """

    layers: int = field(default=1, kw_only=True)

    HEAD = r"grid:([0-9]{1,4}) agent:([0-9]{1,4}),([0-9]{1,4}),([a-z]+)"
    CELL = r"([0-9]{1,4}),([0-9]{1,4}):([^ ]+)"

    def extent(self, slots: Any) -> tuple[Any, Any]:
        """Returns the numbers of rows and columns. `slots` is an integer or a tensor."""
        if isinstance(slots, int):
            return (math.isqrt(slots),) * 2
        import tensorflow as tf

        return (tf.cast(tf.round(tf.sqrt(tf.cast(slots, tf.float32))), tf.int32),) * 2

    def slots_in(self, text: str) -> int:
        """Returns the number of cells that the text's start declares, or 1 if that is malformed."""
        side = _SIDE.match(text)
        return max(1, int(side[1])) ** 2 if side else 1

    def parse(self, text: str) -> State:
        items = text.lower().split()
        head = _HEAD.fullmatch(" ".join(items[:2]))
        if not head or head[4] not in HEADINGS:
            raise InputError("it should start like 'grid:6 agent:0,2,east'")
        side = int(head[1])
        if not 1 <= side <= MAX_GRID_SIDE:
            raise InputError(f"the grid's side must be from 1 to {MAX_GRID_SIDE}, not {side}")
        cells: dict[int, Contents] = {}
        for item in items[2:]:
            slot, word = _cell(item, side)
            contents = self._contents(word, item)
            if slot in cells:
                if self.layers == 1 or any(map(min, contents, cells[slot])):
                    raise InputError(f"cell {slot // side},{slot % side} holds two objects")
                contents = tuple(map(max, contents, cells[slot]))
            cells[slot] = contents
        state = np.zeros((side * side, self.width + 2), np.int32)
        if cells:
            state[list(cells), :-2] = list(cells.values())
        state[_slot(head[2], head[3], side), -2:] = 1, 1 + HEADINGS.index(head[4])
        return state

    def format(self, state: State) -> str:
        side = math.isqrt(len(state))
        agent = int(state[:, -2].argmax())
        layers = []
        for objects in state[:, :-2] * self.layer_masks[:, None]:
            filled = np.flatnonzero(objects.any(axis=1))
            words = [self.word_for[tuple(contents)] for contents in objects[filled].tolist()]
            layers.append(dict(zip(filled.tolist(), words, strict=True)))
        return self.write(side, agent, int(state[agent, -1]) - 1, *layers)

    @staticmethod
    def write(
        side: int, agent: int, heading: int, cells: Mapping[int, str], *layers: Mapping[int, str]
    ) -> str:
        """Returns a state's text, for callers that have each cell's word and not an array."""
        head = f"grid:{side} agent:{agent // side},{agent % side},{HEADINGS[heading]}"
        objects = sorted(chain(cells.items(), *(x.items() for x in layers)), key=itemgetter(0))
        return head + "".join([f" {slot // side},{slot % side}:{word}" for slot, word in objects])

    @cached_property
    def layer_masks(self) -> State:
        """int32[layers, fields], which is 1 where a field belongs to a layer."""
        return np.eye(self.layers, dtype=np.int32).repeat(self.width // self.layers, axis=1)


_SIDE = re.compile(r"\s*grid:([0-9]{1,4})", re.IGNORECASE)
_HEAD = re.compile(Grid.HEAD)
_CELL = re.compile(Grid.CELL)


@lru_cache(maxsize=2**14)
def _cell(item: str, side: int) -> tuple[int, str]:
    cell = _CELL.fullmatch(item)
    if not cell:
        raise InputError(f"{excerpt(item)} should read row,column:object")
    return _slot(cell[1], cell[2], side), cell[3]


def _slot(row: str, column: str, side: int) -> int:
    down, across = int(row), int(column)
    if down >= side or across >= side:
        raise InputError(f"cell {row},{column} is outside the {side} by {side} grid")
    return down * side + across
