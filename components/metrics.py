"""The papers' metrics, as percentages."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from worldstep.data.episode import Episode, Prediction
from worldstep.data.errors import InputError, located
from worldstep.data.worlds.base import World
from worldstep.data.worlds.registry import get_world


def score(
    episodes: Iterable[Episode], predictions: Iterable[Prediction], world: str | None = None
) -> dict[str, Any]:
    """One split's metrics. Predictions are matched by id, and a missing one counts as wrong.

    `world` is `module:Class`, for episodes in a world of your own.
    """
    by_id: dict[str, Prediction] = {}
    for prediction in predictions:
        if by_id.setdefault(prediction.id, prediction) is not prediction:
            raise InputError(f"two predictions have the id {prediction.id!r}")
    tally, seen = None, set()
    for episode in episodes:
        if episode.id in seen:
            raise located(episode.place, f"two episodes have the id {episode.id!r}")
        seen.add(episode.id)
        tally = tally or Tally(get_world(world or episode.world))
        tally.add(episode, by_id.pop(episode.id, None))
    if by_id:
        raise InputError(f"no episode has the predicted id {next(iter(by_id))!r}")
    if tally is None:
        raise InputError("there are no episodes to score")
    return tally.metrics()


class Tally:
    """Counts right answers, one episode at a time. Turns whose gold is not known are left out."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._counts: Counter[str] = Counter()
        self._known: Counter[int | str] = Counter()  # by step, and for "final" and "whole"
        self._right: Counter[int | str] = Counter()
        self._turns = 0

    def add(self, episode: Episode, prediction: Prediction | None) -> bool:
        """Whether the episode has gold, and all of it was predicted."""
        if episode.world != self._world.name:
            raise located(episode.place, f"a {episode.world} episode among {self._world.name} ones")
        turns = len(episode.instructions)
        verdicts = self._verdicts(episode, prediction or Prediction(episode.id))
        outcomes: dict[int | str, bool] = dict(verdicts.items())
        if verdicts:
            outcomes["whole"] = all(verdicts.values())
        if turns - 1 in verdicts:
            outcomes["final"] = verdicts[turns - 1]
        self._known.update(outcomes.keys())
        self._right.update(key for key, right in outcomes.items() if right)
        self._counts.update(count=1, missing=int(prediction is None))
        self._turns = max(self._turns, turns)
        return outcomes.get("whole", False)

    def metrics(self) -> dict[str, Any]:
        """A figure is None where no gold bears on it."""
        counts = dict(+self._counts)
        if self._world.scored_by == "actions":
            return counts | {"exact_match": self._percent("whole")}
        return counts | {
            "acc_final": self._percent("final"),
            "acc_all": self._percent(*range(self._turns)),
            "acc_by_step": [self._percent(turn) for turn in range(self._turns)],
        }

    def _percent(self, *keys: int | str) -> float | None:
        known = sum(self._known[key] for key in keys)
        return 100 * sum(self._right[key] for key in keys) / known if known else None

    def _verdicts(self, episode: Episode, prediction: Prediction) -> dict[int, bool]:
        golds, guesses = (getattr(x, self._world.scored_by) for x in (episode, prediction))
        guessed = dict(enumerate(guesses or ()))
        return {
            turn: self._same(gold, guessed.get(turn))
            for turn, gold in enumerate(golds)
            if gold is not None
        }

    def _same(self, gold: Any, guess: Any) -> bool:
        if guess is None or guess == gold:
            return guess is not None
        try:
            return self._meaning(guess) == self._meaning(gold)
        except InputError:
            return False

    def _meaning(self, answer: Any) -> object:
        if isinstance(answer, str):
            return self._world.canonical(answer)
        return [self._world.action_id(name) for name in answer]
