"""Settings of a T5 that is trained from scratch."""

from dataclasses import dataclass
from typing import Literal

from worldstep.data.errors import InputError
from worldstep.data.limits import at_least, fraction
from worldstep.data.worlds.base import World
from worldstep.data.worlds.spelling import Row


@dataclass(frozen=True)
class T5Config:
    kind: Literal["t5"] = "t5"
    layers: int = 3  # in the encoder, and as many in the decoder
    heads: int = 4
    width: int = 64
    feed_forward_width: int = 128
    dropout: float = 0.0
    min_word_count: int = 2  # rarer words are unknown, which teaches the model that token
    permute: bool = True  # augment with the world's symmetries

    def __post_init__(self) -> None:
        at_least(1, layers=self.layers, heads=self.heads, width=self.width)
        at_least(1, feed_forward_width=self.feed_forward_width, min_word_count=self.min_word_count)
        fraction(dropout=self.dropout)
        if self.width % self.heads:
            raise InputError(f"width ({self.width}) must be a multiple of heads ({self.heads})")

    def check_world(self, world: World) -> Row:
        if not isinstance(world.layout, Row) or world.scored_by != "states":
            raise InputError(
                f"T5 writes the states of a row of slots, so it cannot play {world.name}"
            )
        return world.layout
