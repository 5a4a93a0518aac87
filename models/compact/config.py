"""Settings of the compact policies. Most of the flags switch off one inductive bias."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from worldstep.data.errors import InputError
from worldstep.data.utils.settings import Amount, Count, Flag, Fraction, Positive, Section
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.layout import Grid, Row
from worldstep.models.compact.row_tables import RowTables


@dataclass(frozen=True)
class SteeringConfig(Section):
    """What the two grid policies share."""

    kind: str
    recursive: Flag = True  # False shows it the first state at every step
    grammar: Flag = True  # rewords everyday English, if training had only gSCAN's kind of words
    width: Positive = 64
    wrap: Flag = False  # follows a plain path, and lets words insert actions around its moves
    window: Positive = 8  # the latest actions that it can see or, with `wrap`, insert in a row
    forget: Flag = True  # learns which actions hide the ones before them
    one_axis: Flag = True  # acts on the target's bearing along one axis at a time
    copy: Flag = True  # has one output for whichever action the command names
    additive: Flag = True  # the state and the action history give separate logits, summed
    sparsity: Amount = 1e-4  # the L1 penalty
    beam: Positive = 1

    def check_world(self, world: BaseWorld) -> None:
        if not (isinstance(world, World) and isinstance(world.layout, Grid)):
            raise _unfit(f"the {self.kind} model needs a grid", world)


@dataclass(frozen=True)
class NavigatorConfig(SteeringConfig):
    kind: Literal["navigator"] = "navigator"
    ordered: Flag = True  # reads an ordered field as a number


@dataclass(frozen=True)
class RelationalConfig(SteeringConfig):
    kind: Literal["relational"] = "relational"
    nesting: Flag = True  # a clause describes the phrase before it; False makes that the first
    distinct: Flag = True  # two clauses of one phrase cannot use the same object
    comparison: Flag = True  # an ordered field is compared among the objects that a phrase names
    offsets: Flag = True  # words shift the place that a relation is measured from
    set_aside: Flag = True  # a phrase can learn to pass over what the one before it fits
    supervise_referent: Flag = True  # also trains on the cell where the gold walk ends


@dataclass(frozen=True)
class PointerConfig(Section):
    kind: Literal["pointer"] = "pointer"
    recursive: Flag = True  # False shows it only the oldest state that it recalls
    members: Positive = 2  # the networks in the ensemble
    width: Annotated[Positive, Field(ge=2)] = 64
    heads: Positive = 4
    word_layers: Count = 2
    slot_layers: Positive = 3
    history: Count = 4  # the earlier turns that it can see
    link: Flag = True  # ties a word to the slots that hold the value that it names
    ranks: Flag = True  # tells each slot its rank among the slots that are like it
    mirror: Flag = True  # trains on reversed rows too, if the world has `mirror_words`
    misfits: Fraction = 0.15  # the share of a batch that gets a wrong instruction, as negatives
    impossible: Fraction = 0.1  # the share that is altered to be impossible, or nonsense
    screen: Flag = True  # in a SCONE world, learns to refuse negated and off-topic sentences
    spelling: Flag = True  # reads an unknown word as a known one that is one slip away
    segment: Flag = True  # learns to split an instruction that holds several steps
    noise: Fraction = 0.05  # the share of the labels that are assumed to be wrong
    dropout: Fraction = 0.2
    word_dropout: Fraction = 0.1
    min_word_count: Positive = 2  # rarer words are unknown
    beam: Positive = 4

    def check_world(self, world: BaseWorld) -> None:
        if not (isinstance(world, World) and isinstance(world.layout, Row)):
            raise _unfit("the pointer needs a row", world)
        RowTables(world).check(self.mirror)


def _unfit(need: str, world: BaseWorld) -> InputError:
    fitting = "T5"
    if isinstance(world, World):
        fitting = "the pointer" if isinstance(world.layout, Row) else "the navigator"
    return InputError(f"{need}; for {world.name}, use {fitting}")
