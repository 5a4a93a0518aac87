"""Settings of the form tracker."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from worldstep.data.errors import InputError
from worldstep.data.utils.settings import Fraction, Name, Positive, Section
from worldstep.data.worlds.base import BaseWorld
from worldstep.data.worlds.registry import FORM

HEADS = 4


@dataclass(frozen=True)
class FormConfig(Section):
    kind: Literal["form"] = "form"
    pretrained: Name = "google/flan-t5-small"  # the encoder: a Hugging Face name, or a folder
    width: Annotated[Positive, Field(multiple_of=HEADS)] = 128
    layers: Positive = 2
    dropout: Fraction = 0.15

    def check_world(self, world: BaseWorld) -> None:
        if world.name != FORM.name:
            raise InputError(f"the form tracker fills in JSON forms, and cannot play {world.name}")
