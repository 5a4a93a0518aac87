"""Pairs each gold episode with its prediction, and says when a pairing may be wrong."""

import os
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from itertools import chain
from typing import Any

from worldstep.data.datasets.split_names import USUAL_SPLITS, usual_name
from worldstep.data.episode import Episode, Prediction
from worldstep.data.errors import InputError, excerpt, located
from worldstep.data.predictions.reader import Entry, PredictionFile, hash_input

_FROM_ONE = "the gold's ids are positions, which count from 0, and these ids seem to count from 1"


class Matcher:
    """Hands out each prediction once: by id, or else by the input it repeats, or else by position.

    Episodes that share an id take that id's predictions in order.

    Args:
        file: The predictions.
        split: The gold's split, if it is known.
        drop_copies: Whether lines with the same id and answer count as one.
    """

    def __init__(
        self, file: PredictionFile, split: str | None = None, drop_copies: bool = False
    ) -> None:
        self._file, self._split = file, split and usual_name(split)
        self._by_id: dict[str, Entry] = {}
        self._repeats: dict[str, deque[Entry]] = defaultdict(deque)  # after the first of an id
        self._by_input: dict[int, deque[Entry]] = defaultdict(deque)
        self._matched: dict[str, bool] = {}  # for each gold id
        self._counts: Counter[str] = Counter()
        self._ids_are_positions = True

        self._named_splits = {entry.split for entry in file.entries} - {None}
        for entry in file.entries:
            if self._split in self._named_splits and entry.split not in (None, self._split):
                self._counts["other split"] += 1
            elif not entry.has_id and entry.input_hash is not None:
                self._by_input[entry.input_hash].append(entry)
            elif (first := self._by_id.get(entry.prediction.id)) is None:
                self._by_id[entry.prediction.id] = entry
            elif not (drop_copies and first.prediction == entry.prediction):
                self._repeats[entry.prediction.id].append(entry)
        self._starts_at_one = "1" in self._by_id and "0" not in self._by_id

    def take(self, episode: Episode) -> Prediction:
        """Returns the next gold episode's prediction, which has only nulls if it is missing."""
        self._ids_are_positions &= episode.id == str(self._counts["episodes"])
        self._counts["episodes"] += 1
        entry = self._take_by_id(episode)
        by_input = entry is None and self._by_input
        if by_input and (waiting := by_input.get(hash_input(episode.state, episode.instructions))):
            return waiting.popleft().prediction
        if entry is None:
            nulls: list[Any] = [None] * len(episode.instructions)
            return Prediction(episode.id, nulls, nulls)
        self._counts["by position"] += not entry.has_id
        if entry.input_hash is None:
            self._counts["unconfirmed"] += 1
        elif entry.input_hash != hash_input(episode.state, episode.instructions):
            self._counts["other input"] += 1
        return entry.prediction

    def finish(self) -> None:
        """Raises `InputError` if a prediction fits no episode."""
        others = ", ".join(sorted(map(str, self._named_splits & set(USUAL_SPLITS))))
        if self._is_of_another_split and others and self._ids_are_positions:
            cause = f"these predictions are for {others}, and the gold is {self._split}"
            raise located(self._file.path, cause)
        for entry, cause in self._unmatched():
            raise located(entry.origin, cause) if entry.origin else InputError(cause)

    @property
    def _is_of_another_split(self) -> bool:
        return bool(self._split and self._named_splits) and self._split not in self._named_splits

    def _take_by_id(self, episode: Episode) -> Entry | None:
        name = episode.id
        if name not in self._matched:
            # An id may have become a float, in either file, and then text.
            spellings = (name, f"{name}.0", name.removesuffix(".0"))
            entry = self._by_id.pop(next((s for s in spellings if s in self._by_id), name), None)
            self._matched[name] = entry is not None
            return entry
        if not self._matched[name]:
            return None
        if not self._repeats.get(name):
            cause = f"two episodes have the id {excerpt(name)}, and it has too few predictions"
            raise located(episode.place, cause)
        self._counts["repeated"] += 1
        return self._repeats[name].popleft()

    def _unmatched(self) -> Iterator[tuple[Entry, str]]:
        for name, entry in self._by_id.items():
            cause = f"no episode has the predicted id {excerpt(name)}"
            if not entry.has_id:
                cause = f"this has no id, and its position is no episode's id; {self._file.layout}"
            elif self._ids_are_positions and self._starts_at_one:
                cause += f"; {_FROM_ONE}"
            yield entry, cause
        for entry in chain.from_iterable(self._repeats.values()):
            yield entry, f"two predictions have the id {excerpt(entry.prediction.id)}"
        for entry in chain.from_iterable(self._by_input.values()):
            yield entry, "no episode has this state and instructions, or it is predicted twice"

    def doubts(self) -> Iterator[str]:
        counts = self._counts
        if counts["by position"]:
            yield "predictions without an id are matched by their position."
        elif self._ids_are_positions and self._starts_at_one:
            yield f"{_FROM_ONE}. If so, each is scored against the wrong episode."
        elif self._ids_are_positions and counts["unconfirmed"] and not self._names_the_split():
            yield (
                "the gold's ids are positions, so predictions for another split would match them "
                'too. To have that checked, add "split" to each line.'
            )
        if self._is_of_another_split:
            yield f"its lines name another split than {self._split}."
        if counts["other split"]:
            yield f"passed over {counts['other split']:,} predictions for other splits."
        if counts["other input"]:
            yield (
                f"{counts['other input']:,} predictions repeat another state or other "
                "instructions than their episode's. They may be for another split."
            )
        if counts["repeated"]:
            yield "episodes that share an id take its predictions in order."

    def _names_the_split(self) -> bool:
        """Returns whether the lines or the file's name do. Predictions in memory are trusted."""
        if self._file.in_memory or self._split in self._named_splits:
            return True
        return self._split in re.split(r"[^a-z0-9_]", os.path.basename(self._file.path).lower())
