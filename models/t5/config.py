"""Settings of T5, and of its contrastive loss."""

from dataclasses import dataclass
from typing import Literal

from worldstep.data.errors import InputError
from worldstep.data.limits import at_least, fraction
from worldstep.data.worlds.base import World
from worldstep.data.worlds.spelling import Row

_SIZES = ("layers", "heads", "width", "feed_forward_width")


@dataclass(frozen=True)
class T5Config:
    kind: Literal["t5"] = "t5"
    # From scratch:
    layers: int = 3  # in the encoder, and as many in the decoder
    heads: int = 4
    width: int = 64
    feed_forward_width: int = 128
    dropout: float = 0.0
    min_word_count: int = 2  # rarer words are unknown, which teaches the model that token
    permute: bool = True  # augment with the world's symmetries
    # Pretrained:
    pretrained: str | None = None  # a Hugging Face name, or a folder
    random_weights: bool = False  # take only the checkpoint's sizes and vocabulary
    max_input_tokens: int = 512
    precision: Literal["float32", "bfloat16"] = "float32"  # of the arithmetic, not the weights

    def __post_init__(self) -> None:
        at_least(1, **{name: getattr(self, name) for name in _SIZES})
        at_least(1, min_word_count=self.min_word_count, max_input_tokens=self.max_input_tokens)
        fraction(dropout=self.dropout)
        if self.width % self.heads:
            raise InputError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        if self.pretrained == "":
            raise InputError("pretrained is empty")
        for name in _SIZES if self.pretrained else ():
            if getattr(self, name) != getattr(T5Config, name):
                raise InputError(f"{name} cannot be set: {self.pretrained} has its own")

    def check_world(self, world: World) -> Row:
        if not isinstance(world.layout, Row) or world.scored_by != "states":
            raise InputError(
                f"T5 writes the states of a row of slots, so it cannot play {world.name}"
            )
        return world.layout


@dataclass(frozen=True)
class ContrastConfig:
    encoder: str = "google-t5/t5-small"  # or a TF-Hub address, or a folder of either kind
    temperature: float = 0.05
    weight: float = 1.0
    width: int = 64
    layers: int = 2
    heads: int = 4
    every: int = 8  # one example in this many joins, with all the steps that lead up to it
    hard_negatives: bool = False
    reconstruction: float = 0.0  # the weight of that loss

    def __post_init__(self) -> None:
        at_least(1, width=self.width, layers=self.layers, heads=self.heads, every=self.every)
        at_least(0, weight=self.weight, reconstruction=self.reconstruction)
        at_least(1e-4, temperature=self.temperature)
        if self.width % self.heads:
            raise InputError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
