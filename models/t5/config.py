"""Settings of T5, and of its contrastive loss."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from worldstep.data.errors import InputError
from worldstep.data.utils.settings import (
    Amount,
    Count,
    Flag,
    Fraction,
    Name,
    Number,
    Positive,
    Section,
    Text,
)
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.layout import Row

MOST_STEPS_SHOWN = 32

_SIZES = ("layers", "heads", "width", "feed_forward_width")


@dataclass(frozen=True)
class T5Config(Section):
    """T5 is trained from scratch at these sizes, unless `pretrained` names a checkpoint."""

    kind: Literal["t5"] = "t5"
    layers: Positive = 3  # in the encoder, and as many in the decoder
    heads: Positive = 4
    width: Positive = 64
    feed_forward_width: Positive = 128
    dropout: Fraction = 0.0
    min_word_count: Positive = 2  # rarer words become the unknown token, so that it is trained
    permute: Flag = True  # augment with the world's symmetries
    fixed_length: Flag = False  # the paper's format: write out every empty field of a slot
    recursive: Flag = False  # read the last state, and write what changed
    history: Annotated[Count, Field(le=MOST_STEPS_SHOWN)] = 8  # recursive: earlier steps shown
    earlier_instructions: Count = 0  # recursive: how many of those show their instruction too
    mirror: Flag = True  # recursive: augment by reversing the row
    word_dropout: Fraction = 0.0  # recursive or text: the chance that training hides a word
    pretrained: Name | None = None  # a Hugging Face name, or a folder
    random_weights: Flag = False  # take only the checkpoint's sizes and vocabulary
    max_input_tokens: Positive = 512
    precision: Literal["float32", "bfloat16"] = "float32"  # of the arithmetic, not the weights

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise InputError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        for name in _SIZES if self.pretrained else ():
            if getattr(self, name) != getattr(T5Config, name):
                raise InputError(f"{name} cannot be set: {self.pretrained} has its own")

    def check_world(self, world: BaseWorld) -> None:
        is_grid = isinstance(world, World) and not isinstance(world.layout, Row)
        if is_grid or world.scored_by != "states":
            raise InputError(
                f"T5 writes the states of a row of slots, or text, so it cannot play {world.name}"
            )


@dataclass(frozen=True)
class ContrastConfig(Section):
    # A Hugging Face name, a TF-Hub address, or a folder of either kind.
    encoder: Text = "sentence-transformers/sentence-t5-base"
    temperature: Annotated[Number, Field(ge=1e-4)] = 0.05
    weight: Amount = 1.0
    start: Fraction = 0.6  # the share of the steps that are taken without this loss
    width: Positive = 64
    layers: Positive = 2
    heads: Positive = 4
    every: Positive = 8  # the loss uses one example in this many, with its earlier turns
    hard_negatives: Flag = False
    reconstruction: Amount = 0.0  # the weight of the reconstruction loss

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise InputError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
