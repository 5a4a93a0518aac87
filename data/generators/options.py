"""What every generated dataset is made from, and what it offers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from worldstep.data.episode import Episode
from worldstep.data.limits import MAX_TURNS, at_least, at_most


@dataclass(frozen=True)
class GeneratorOptions:
    seed: int = 0
    train_limit: int | None = None  # a uniform sample of train
    eval_limit: int | None = None  # and of each other split
    shots: int = 1  # gscan: "cautiously" examples moved into train
    random_headings: bool = False  # gscan, gscan-length
    turns: int = 5  # the SCONE worlds

    def __post_init__(self) -> None:
        at_least(0, seed=self.seed, shots=self.shots)
        at_least(1, train_limit=self.train_limit, eval_limit=self.eval_limit, turns=self.turns)
        at_most(MAX_TURNS, self.turns, "turns is {}")

    def limit(self, split: str) -> int | None:
        return self.train_limit if split == "train" else self.eval_limit


class Generated(Protocol):
    sizes: dict[str, int]  # by split

    def episodes(self, split: str, start: int, stop: int) -> Iterator[Episode]:
        """A range of a split, the same whichever other ranges were made."""

    def lines(self, split: str, start: int, stop: int) -> Iterator[bytes]:
        """The same range as lines of the dataset's file."""
