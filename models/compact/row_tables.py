"""What a row world declares, as the arrays that the pointer indexes."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from worldstep.data.worlds.base import World

NONE = -1


class RowTables:
    """Values are numbered from 1 across all fields, so a red hat and a red shirt share one."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.slots = len(world.parse(world.example_state))
        self.visible = [index for index, field in enumerate(world.fields) if field.visible]
        self.names = list(dict.fromkeys(v for i in self.visible for v in world.fields[i].values))
        self._number = {name: number for number, name in enumerate(self.names, start=1)}
        self.values = len(self.names) + 1

        verbs = list(dict.fromkeys(action.verb for action in world.actions))
        self.verbs = len(verbs)
        # Each is int32[actions], with NONE where an action has no such part.
        self.verb = _column([verbs.index(action.verb) for action in world.actions])
        self.first = _column([(*action.slots, NONE)[0] for action in world.actions])
        self.second = _column([(*action.slots, NONE, NONE)[1] for action in world.actions])
        self.offset = np.where(self.second == NONE, NONE, self.second - self.first + self.slots - 1)
        self.count = _column([NONE if a.field else a.value - 1 for a in world.actions])
        self.counts = max(1, int(self.count.max()) + 1)
        fields = {field.name: field.values for field in world.fields}
        placed = [fields[a.field][a.value - 1] if a.field else "" for a in world.actions]
        self.value = _column([self._number.get(name, NONE) for name in placed])

    @cached_property
    def numbers(self) -> list[NDArray[np.int32]]:
        """For each visible field, the number of each of its values."""
        fields = [self.world.fields[index] for index in self.visible]
        return [_column([0, *(self._number[name] for name in field.values)]) for field in fields]

    @cached_property
    def kinds(self) -> NDArray[np.float32]:
        """[values, kinds], one-hot. Values that the world calls interchangeable are one kind."""
        kinds = [self.stand_in(name) for name in self.names]
        distinct = list(dict.fromkeys(kinds))
        return np.array([[kind == other for other in distinct] for kind in ["", *kinds]], "float32")

    def stand_in(self, name: str) -> str:
        return next((group[0] for group in self.world.symmetries if name in group), name)

    @cached_property
    def likenesses(self) -> NDArray[np.float32]:
        """[earlier action, likeness, action]: the ways in which one action can echo another."""

        def same(earlier: NDArray[np.int32], later: NDArray[np.int32]) -> NDArray[np.bool_]:
            return np.asarray((earlier[:, None] == later) & (later != NONE))

        backwards = np.where(self.offset == NONE, NONE, 2 * (self.slots - 1) - self.offset)
        ways = [
            np.eye(len(self.verb), dtype=bool),
            same(self.verb, self.verb),
            same(self.first, self.first),
            same(self.first, self.second),
            same(self.second, self.first),
            same(self.count, self.count) | same(self.value, self.value),
            same(self.offset, self.offset),
            same(backwards, self.offset),
        ]
        return np.stack(ways, axis=1).astype(np.float32)

    @cached_property
    def mirrored(self) -> NDArray[np.int32]:
        """Each action's twin in the reversed row."""
        twins = [
            type(a)(a.verb, tuple(self.slots - 1 - s for s in a.slots), a.value, a.value_text)
            for a in self.world.moves
        ]
        return _column([0, *(self.world.action_id(str(twin)) for twin in twins)])


def _column(values: list[int]) -> NDArray[np.int32]:
    return np.array(values, np.int32)
