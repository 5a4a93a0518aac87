"""Settings of the LSTM/CNN. The defaults are the published ones."""

from dataclasses import dataclass
from typing import Literal

from worldstep.data.limits import at_least, fraction


@dataclass(frozen=True)
class LstmCnnConfig:
    kind: Literal["lstm_cnn"] = "lstm_cnn"
    recursive: bool = True  # False shows the first state at every step: the baseline
    intermediate: bool = False  # also trains on what remains of each example after each action
    word_width: int = 25
    width: int = 100
    channels: int = 50
    kernel: int = 7  # the widest of the three convolutions
    dropout: float = 0.3
    grid_dropout: float = 0.1
    beam: int = 1
    objects_first: bool = False  # the untrained network attends to the cells that hold objects

    def __post_init__(self) -> None:
        at_least(1, word_width=self.word_width, width=self.width, channels=self.channels)
        at_least(1, kernel=self.kernel, beam=self.beam)
        fraction(dropout=self.dropout, grid_dropout=self.grid_dropout)
