"""The options that a dataset generator takes, and the interface that it returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Protocol

from pydantic import Field

from worldstep.data.episode import Episode
from worldstep.data.utils.limits import MAX_TURNS
from worldstep.data.utils.settings import Count, Flag, Positive, Section


@dataclass(frozen=True)
class GeneratorOptions(Section):
    seed: Count = 0
    train_limit: Positive | None = None  # a uniform sample of train
    eval_limit: Positive | None = None  # a uniform sample of each other split
    shots: Count = 1  # gscan: "cautiously" examples moved into train
    random_headings: Flag = False  # gscan, gscan-length
    turns: Annotated[Positive, Field(le=MAX_TURNS)] = 5  # the SCONE worlds, text
    varied: Flag = False  # the SCONE worlds: more wordings, and more turns in most episodes

    def limit(self, split: str) -> int | None:
        return self.train_limit if split == "train" else self.eval_limit


class Generated(Protocol):
    sizes: dict[str, int]  # by split

    def episodes(self, split: str, start: int, stop: int) -> Iterator[Episode]:
        """A range of a split, the same whichever other ranges were made."""

    def lines(self, split: str, start: int, stop: int) -> Iterator[bytes]:
        """The same range as lines of the dataset's file."""
