"""An exported model, loaded for use from Python."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from itertools import chain, islice
from typing import Any

from worldstep.data.episode import NO_STATE, Episode, Prediction
from worldstep.data.errors import InputError, WorldstepError, excerpt, located
from worldstep.data.formats.fields import check_instruction, instruction, whole_text
from worldstep.data.utils.limits import MAX_TURNS, at_most, count_words
from worldstep.data.utils.progress import log
from worldstep.data.worlds.base import BaseWorld, World, slots_in
from worldstep.data.worlds.registry import GSCAN, REASCAN, get_world
from worldstep.models.form.tracker import Tracker
from worldstep.models.saved.card import ModelCard, find_export
from worldstep.models.saved.loaded import Arrays, LoadedExport, follow_inputs
from worldstep.models.saved.unknown_words import Vocabulary

_BATCH_COST = 2e7  # turns times tokens squared, which bounds the memory of attention
_BATCH_SLOTS = 600_000
_THREADS = 2
_GRIDS = {GSCAN.name, REASCAN.name}
_WORDS_NAMED = 10


def load(
    model: str | os.PathLike[str], *, greedy: bool = False, min_confidence: float | None = None
) -> "Follower | Tracker":
    """Loads a trained model. It is a `Tracker` if it fills in forms, and else a `Follower`.

    Args:
        model: A dataset's name for its shipped model, a run's folder, or a SavedModel's folder.
        greedy: Switches off the beam. That is faster, and no turn then depends on a later one.
        min_confidence: Left out, the model refuses what it cannot follow. Such a turn changes
            nothing, and the prediction's `abstained` and `reasons` say so. Above 0, a turn with a
            lower confidence is refused too, and the beam is off. 0 forces a guess at every turn.

    Example:
        >>> model = worldstep.load("tangrams")
        >>> model.follow("1:4 2:0 3:2", ["swap the first and the last figure"]).states
        ['1:2 2:0 3:4']
    """
    check_min_confidence(min_confidence)
    export = find_export(os.fspath(model))
    if ModelCard.load(export).world == Tracker.world.name:
        return Tracker(export, min_confidence=min_confidence)
    return Follower(export, greedy=greedy, min_confidence=min_confidence)


def check_min_confidence(value: float | None) -> None:
    if value is not None and not (isinstance(value, int | float) and 0 <= value <= 1):
        raise InputError(f"the minimum confidence must be from 0 to 1, not {excerpt(value)}")


class Follower:
    """Follows instructions with a SavedModel. Get one from `worldstep.load`.

    Every method raises `InputError` for a state that does not parse or an input past a limit, and
    logs one warning for the words that the model does not know.
    """

    def __init__(
        self,
        export: str,
        *,
        greedy: bool = False,
        warn: bool = True,
        min_confidence: float | None = None,
    ) -> None:
        check_min_confidence(min_confidence)
        self._export = LoadedExport(export)
        self._greedy = greedy
        self._card, self._warns, self._min_confidence = self._export.card, warn, min_confidence
        self._vocabulary = Vocabulary(self._card.known_words)

    @cached_property
    def world(self) -> BaseWorld:
        """The world that the model was trained in."""
        return get_world(self._card.world)

    def follow(self, state: str, instructions: Sequence[str]) -> Prediction:
        """Carries out the instructions in order, starting from `state`, which is given as text.

        Returns a `Prediction` with the state, the actions and a confidence for each instruction.
        """
        listed = isinstance(instructions, Iterable) and not isinstance(instructions, str | bytes)
        texts = [
            instruction(text, turn) for turn, text in enumerate(instructions if listed else ())
        ]
        if not texts:
            raise InputError("instructions must be a list of one or more strings")
        episode = Episode("0", self.world.name, self.world.canonical(state), texts)
        return self.predict([episode])[0]

    def predict(self, episodes: Iterable[Episode]) -> list[Prediction]:
        """Returns one prediction for each episode, in order. Gold labels are never read."""
        return list(self.stream(episodes))

    def stream(self, episodes: Iterable[Episode]) -> Iterator[Prediction]:
        """Yields what `predict` would return, without holding everything in memory.

        Every episode before a bad one is answered before the error is raised.
        """
        errors: list[WorldstepError] = []

        def until_bad() -> Iterator[Episode]:
            try:
                yield from map(self._checked, episodes)
            except WorldstepError as error:
                errors.append(error)

        unknown: set[str] = set()
        for prediction in self._answered(_batches(until_bad(), self.world, self._card.batch_size)):
            unknown.update(*prediction.unknown_words or ())
            yield prediction
        if errors:
            raise errors[0]
        if unknown and self._warns:
            named, more = sorted(unknown)[:_WORDS_NAMED], len(unknown) - _WORDS_NAMED
            rest = f", and {more:,} more" if more > 0 else ""
            log.warning("The model does not know these words: %s%s.", ", ".join(named), rest)

    def _answered(self, batches: Iterator[list[Episode]]) -> Iterator[Prediction]:
        opening = list(islice(batches, 2))
        if len(opening) == 1:  # Starting a thread would add a fifth to a single request's time.
            yield from self._predictions(opening[0], self._run(opening[0]))
            return
        running: deque[tuple[list[Episode], Future[Arrays]]] = deque()
        # A loop of small steps cannot keep several cores busy, so batches run side by side.
        with ThreadPoolExecutor(_THREADS) as pool:
            for batch in chain(opening, batches):
                running.append((batch, pool.submit(self._run, batch)))
                if len(running) > _THREADS:
                    oldest, outputs = running.popleft()
                    yield from self._predictions(oldest, outputs.result())
            for batch, outputs in running:
                yield from self._predictions(batch, outputs.result())

    def _checked(self, episode: Episode) -> Episode:
        """Checks an episode, since one that was built by hand has passed through no reader."""
        try:
            # A scene without boxes belongs to both gSCAN and ReaSCAN, and a file may not say which.
            if episode.world != self.world.name and {episode.world, self.world.name} != _GRIDS:
                raise InputError(
                    f"this is a {episode.world} episode, and the model plays {self.world.name}"
                )
            whole_text(episode.state, "the state")
            at_most(MAX_TURNS, len(episode.instructions), "the episode has {} turns")
            for turn, text in enumerate(episode.instructions):
                check_instruction(text, turn)
        except InputError as error:
            raise located(episode.place, error) from None
        return episode

    def _run(self, batch: list[Episode]) -> Arrays:
        inputs = follow_inputs([e.state for e in batch], [e.instructions for e in batch])
        return self._export.follow(inputs, self._greedy, self._min_confidence)

    def _predictions(self, batch: list[Episode], columns: Arrays) -> Iterator[Prediction]:
        for row, episode in enumerate(batch):
            if not columns["valid"][row]:
                raise located(episode.place, refusal(self.world, self._card, episode.state))
            turns = len(episode.instructions)
            own = {name: x[row, :turns].tolist() for name, x in columns.items() if name != "valid"}
            yield self._prediction(episode, own).answering(episode)

    def _prediction(self, episode: Episode, row: dict[str, list[Any]]) -> Prediction:
        states = [state.decode() for state in row["states"]]
        joined: list[str] = [text.decode() for text in row["actions"]]
        # A scorer would replay actions that have no states, and so undo a learned world's fault.
        acts = self._card.acts and (self.world.scored_by == "actions" or {*states} != {NO_STATE})
        return Prediction(
            episode.id,
            [None if state == NO_STATE else state for state in states],
            [text.split(",") if text else [] for text in joined] if acts else None,
            [round(value, 4) for value in row["confidence"]],
            row["abstained"],
            [self._vocabulary.unknown_in(text) for text in episode.instructions],
            reasons=[text.decode(errors="replace") or None for text in row["reasons"]],
        )


def refusal(world: BaseWorld, card: ModelCard, state: str) -> str:
    """Says why a model flagged a row with this first state as not valid."""
    try:
        world.canonical(state)
    except InputError as error:
        return str(error)
    is_plain = state.isascii() or not isinstance(world, World)
    if card.limits and is_plain:
        return f"this passes the model's limit of {card.limits}"
    if card.input_limit is None or not is_plain:
        return f"the model reads a state only with plain spaces, not {excerpt(state)}"
    return (
        f"the state and instructions come to more than the {card.input_limit:,} tokens "
        "that this model reads"
    )


def _batches(episodes: Iterable[Episode], world: BaseWorld, most: int) -> Iterator[list[Episode]]:
    batch: list[Episode] = []
    room = most
    for episode in episodes:
        tokens = sum(map(count_words, episode.instructions)) + 40  # with the state's
        cost = max(1, len(episode.instructions)) * tokens**2
        alike = min(most, _BATCH_COST // cost, _BATCH_SLOTS // slots_in(world, episode.state))
        if batch and len(batch) >= min(room, alike):
            yield batch
            batch, room = [], most
        batch.append(episode)
        room = min(room, int(alike))
    if batch:
        yield batch
