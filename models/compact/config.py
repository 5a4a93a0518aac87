"""Settings of the compact policies. docs/models.md says what each inductive bias is for."""

from dataclasses import dataclass
from typing import Literal

from worldstep.data.errors import InputError
from worldstep.data.limits import at_least, fraction
from worldstep.data.worlds.base import World
from worldstep.data.worlds.spelling import Grid, Row
from worldstep.models.compact.row_tables import RowTables


@dataclass(frozen=True)
class NavigatorConfig:
    kind: Literal["navigator"] = "navigator"
    recursive: bool = True  # False shows it the first state at every step
    width: int = 64
    window: int = 8  # the latest actions that it can see
    forget: bool = True  # learns which actions hide the ones before them
    one_axis: bool = True  # acts on the target's bearing along one axis at a time
    copy: bool = True  # has one output for whichever action the command names
    additive: bool = True  # what it sees and what it has done meet only in a sum of logits
    ordered: bool = True  # reads an ordered field as a number
    sparsity: float = 1e-4  # the L1 penalty
    beam: int = 1

    def __post_init__(self) -> None:
        at_least(1, width=self.width, window=self.window, beam=self.beam)
        at_least(0, sparsity=self.sparsity)

    def check_world(self, world: World) -> None:
        if not isinstance(world.layout, Grid):
            raise InputError(f"the navigator needs a grid; for {world.name}, use the pointer")


@dataclass(frozen=True)
class PointerConfig:
    kind: Literal["pointer"] = "pointer"
    recursive: bool = True  # False shows it only the oldest state that it recalls
    members: int = 2  # networks that learn apart and decide together
    width: int = 64
    heads: int = 4
    word_layers: int = 2
    slot_layers: int = 3
    history: int = 4  # the earlier turns that it can see
    link: bool = True  # ties a word to the slots that hold the value that it names
    ranks: bool = True  # tells each slot its rank among the slots that are like it
    mirror: bool = True  # trains on reversed rows too, if the world has `mirror_words`
    misfits: float = 0.15  # the share of each batch that is given another example's instruction
    noise: float = 0.05  # the share of the labels that it may put down to chance
    dropout: float = 0.2
    word_dropout: float = 0.1
    min_word_count: int = 2  # rarer words are unknown
    beam: int = 4

    def __post_init__(self) -> None:
        at_least(1, heads=self.heads, slot_layers=self.slot_layers)
        at_least(1, min_word_count=self.min_word_count, beam=self.beam, members=self.members)
        at_least(0, word_layers=self.word_layers, history=self.history)
        fraction(noise=self.noise)
        fraction(misfits=self.misfits, dropout=self.dropout, word_dropout=self.word_dropout)
        at_least(2, width=self.width)

    def check_world(self, world: World) -> None:
        if not isinstance(world.layout, Row):
            raise InputError(f"the pointer needs a row; for {world.name}, use the navigator")
        RowTables(world).check(self.mirror)
