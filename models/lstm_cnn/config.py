"""Settings of the LSTM/CNN. The defaults are the published ones."""

from dataclasses import dataclass
from typing import Literal

from worldstep.data.errors import InputError
from worldstep.data.utils.settings import Flag, Fraction, Positive, Section
from worldstep.data.worlds.base import BaseWorld, World


@dataclass(frozen=True)
class LstmCnnConfig(Section):
    kind: Literal["lstm_cnn"] = "lstm_cnn"
    recursive: Flag = True  # False shows the first state at every step: the baseline
    intermediate: Flag = False  # also trains on what remains of each example after each action
    word_width: Positive = 25
    width: Positive = 100
    channels: Positive = 50
    kernel: Positive = 7  # the widest of the three convolutions
    dropout: Fraction = 0.3
    grid_dropout: Fraction = 0.1
    beam: Positive = 1
    objects_first: Flag = False  # the untrained network attends to the cells that hold objects

    def check_world(self, world: BaseWorld) -> None:
        """Accepts a row too, which it treats as a grid of one row."""
        if not isinstance(world, World):
            raise InputError(f"the LSTM/CNN chooses actions, and {world.name} has none; use T5")
