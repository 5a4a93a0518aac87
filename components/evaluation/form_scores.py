"""Scores each field of a form, over the turns whose gold is known."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from worldstep.data.episode import FORM_WORLD, Episode
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.form.fields import spells
from worldstep.data.worlds.form.world import written

CONFUSIONS_KEPT = 3  # for each field


def respelled(episode: Episode, turn: int, guess: str) -> str:
    """Writes each value that is only another spelling of its gold as the gold is written."""
    if episode.world != FORM_WORLD:
        return guess
    listed = episode.spellings[turn] if episode.spellings else {}
    values, golds = _values(guess), _values(episode.states[turn])
    alike = {
        path: golds[path]
        for path in values.keys() & golds.keys()
        if _is_spelling(values[path], golds[path], listed.get(path, ()))
    }
    return forms.dumps(forms.unflatten(values | alike)) if alike else guess


def _is_spelling(value: Any, gold: Any, listed: Sequence[str]) -> bool:
    if spells(value, gold) or spells(gold, value):
        return True
    return bool(listed) and forms.normalised(value) in map(forms.normalised, listed)


def differing(guess: str | None, gold: str | None) -> Iterator[tuple[str, Any, Any, bool]]:
    """Yields each field that either sets: its path, both values, and whether they differ."""
    guesses, golds = _values(guess), _values(gold)
    for path in golds | guesses:
        one, other = guesses.get(path), golds.get(path)
        yield path, one, other, forms.normalised(one) != forms.normalised(other)


class FieldScores:
    """A wrong value counts against both precision and recall, and a turn with no form as empty."""

    def __init__(self) -> None:
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._confusions: dict[str, Counter[tuple[str | None, ...]]] = defaultdict(Counter)

    def add(self, episode: Episode, guesses: Sequence[Any]) -> None:
        for turn, (given, gold) in enumerate(zip(guesses, episode.states, strict=True)):
            guess = respelled(episode, turn, given) if isinstance(given, str) else None
            for path, one, other, differs in () if gold is None else differing(guess, gold):
                counts = self._counts[path]
                counts["predicted"] += one is not None
                counts["gold"] += other is not None
                counts["right"] += not differs and one is not None and other is not None
                if differs:
                    self._confusions[path][shown(other), shown(one)] += 1

    def scores(self) -> dict[str, dict[str, Any]]:
        """Returns percentages, and as `support` the number of turns whose gold sets the field."""

        def percent(part: int, whole: int) -> float | None:
            return 100 * part / whole if whole else None

        return {
            path: {
                "precision": percent(counts["right"], counts["predicted"]),
                "recall": percent(counts["right"], counts["gold"]),
                "f1": percent(2 * counts["right"], counts["predicted"] + counts["gold"]),
                "support": counts["gold"],
            }
            for path, counts in sorted(self._counts.items())
        }

    def confusions(self) -> dict[str, list[dict[str, Any]]]:
        """Returns each field's commonest mistakes, in which None stands for unset."""
        return {
            path: [
                {"gold": gold, "predicted": predicted, "turns": turns}
                for (gold, predicted), turns in counts.most_common(CONFUSIONS_KEPT)
            ]
            for path, counts in sorted(self._confusions.items())
        }


def shown(value: Any) -> str | None:
    return None if value is None else written(value)


def _values(form: str | None) -> dict[str, Any]:
    return forms.flatten(forms.loads(form)) if form else {}
