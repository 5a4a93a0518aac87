"""Settings of the learned world."""

from dataclasses import dataclass

from worldstep.data.limits import at_least


@dataclass(frozen=True)
class DynamicsConfig:
    width: int = 128
    steps: int = 1200
    batch_size: int = 64  # transitions
    learning_rate: float = 6e-3

    def __post_init__(self) -> None:
        at_least(1, width=self.width, steps=self.steps, batch_size=self.batch_size)
        at_least(0, learning_rate=self.learning_rate)
