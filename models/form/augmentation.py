"""Makes altered copies of a conversation, so that the head learns more than its words."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from worldstep.data.episode import Episode
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.form.schema import FormField
from worldstep.models.form.generated_turns import TurnWriter
from worldstep.models.form.names import NameMaker
from worldstep.models.form.numbers import NUMBERS
from worldstep.models.form.ontology import Ontology, items_in, labelled_items, turns_of

# The chance of replacing a value rises with the number that its field has: a day of the week is
# seldom new, and a film often is.
_RENAMED, _OPEN_FIELD = (0.05, 0.6), 25
_SMALL_TALK, _CUT_SHORT, _CHANGES_OF_MIND = 0.3, 0.3, (0, 0, 1, 1, 2)
_MISTYPED, _SWAPPED = 0.03, 0.02  # the chances for each long word of the user's
_LONG_WORD = re.compile(r"[^\W\d_]{5,}")


class Augmenter:
    """`pieces` are the encoder's word pieces."""

    def __init__(self, ontology: Ontology, pieces: Sequence[str], seed: int) -> None:
        self._fields, self._known = ontology.schema.by_path, ontology.values
        self._random = random.Random(seed)
        self._names = NameMaker(pieces, self._random)
        self._turns = TurnWriter(ontology, self._random, self._perhaps_other)

    def copy_of(self, episode: Episode) -> Episode:
        draw, copy = self._random, self.renamed(episode)
        if changes := draw.choice(_CHANGES_OF_MIND):
            labelled = [turn + 1 for turn, state in enumerate(copy.states) if state is not None]
            # People change their minds early on too, and not only after saying goodbye.
            copy = _first_turns(
                copy, draw.choice(labelled) if draw.random() < _CUT_SHORT else labelled[-1]
            )
        for _ in range(changes):
            copy = self._turns.with_change_of_mind(copy)
        if draw.random() < _SMALL_TALK:
            copy = self._turns.with_small_talk(copy)
        return self._with_odd_words(copy)

    def renamed(self, episode: Episode) -> Episode:
        """Replaces some values that are said, wherever they stand, so that they must be copied."""
        spoken, seen, said = {}, set[str](), ""
        for turn, state in zip(turns_of(episode), episode.states, strict=True):
            said += "\n".join(["", *turn])
            for (path, plain), item in items_in(state).items():
                # If it is first said after its label, then other words must have meant it.
                if plain not in seen and path in self._fields and _is_spelt_out(item, said):
                    spoken[plain] = self._fields[path], item
                seen.add(plain)
        closed = {p for (path, p) in labelled_items(episode) if not self._is_open(path)}
        choices = [pair for plain, pair in spoken.items() if plain not in closed]
        if not choices:
            return episode
        chances = [self._chance(field) for field, _ in choices]
        chosen = [
            pair for pair, p in zip(choices, chances, strict=True) if self._random.random() < p
        ]
        chosen = chosen or self._random.choices(choices, chances)
        new = {item: self._other(field, item) for field, item in chosen}
        return _renamed(episode, new, list(spoken.values()))

    def _chance(self, field: FormField) -> float:
        least, most = _RENAMED
        return max(least, most * min(1, len(self._known[field.path]) / _OPEN_FIELD) ** 2)

    def _perhaps_other(self, field: FormField, item: Any) -> Any:
        is_new = self._is_open(field.path) and self._random.random() < self._chance(field)
        return self._other(field, item) if is_new else item

    def _is_open(self, path: str) -> bool:
        return path in self._fields and self._fields[path].kind not in ("enum", "boolean")

    def _other(self, field: FormField, item: Any) -> Any:
        draw, text = self._random, forms.spelt(item)
        if item in field.values or isinstance(item, bool):
            return item
        if sum(map(str.isdecimal, text)) * 4 >= len(text) or not isinstance(item, str):
            digits = re.sub(r"\d", lambda m: str(draw.randint(m.start() == 0, 9)), text)
            return digits if isinstance(item, str) else type(item)(float(digits))
        like = draw.choice(self._known[field.path]).text
        name = self._names.name(is_long=" " in like or draw.random() < 0.2)
        return name if text.islower() and draw.random() < 0.7 else name.title()

    def _with_odd_words(self, episode: Episode) -> Episode:
        """Otherwise every odd word would be a value, and a typo would be copied into the form."""
        draw, items = self._random, labelled_items(episode)
        in_values = " ".join(plain for _, plain in items)
        cues = in_values + " ".join(self._fields).lower()
        known = {forms.normalised(v.text) for path, _ in items for v in self._known.get(path, ())}

        def altered(match: re.Match[str]) -> str:
            word, plain, chance = match[0], forms.normalised(match[0]), draw.random()
            if chance < _MISTYPED and (plain in known or plain not in in_values):
                at = draw.randrange(2, len(word))
                return (
                    word[:at] + draw.choice(["", word[at] * 2, draw.choice(word)]) + word[at + 1 :]
                )
            if chance > 1 - _SWAPPED and plain[:5] not in cues and plain not in NUMBERS:
                return self._names.name(is_long=False)
            return word

        return replace(
            episode, instructions=[_LONG_WORD.sub(altered, t) for t in episode.instructions]
        )


def _is_spelt_out(item: Any, said: str) -> bool:
    """A number is not, if it is also said as a word: replacing its digits would leave that."""
    text = forms.spelt(item)
    in_words = [word for word, number in NUMBERS.items() if str(number) == text]
    return bool(_pattern([text]).search(said)) and not (
        in_words and _pattern(in_words).search(said)
    )


def _first_turns(episode: Episode, count: int) -> Episode:
    names = "instructions", "states", "actions", "assistant", "spellings"
    return replace(episode, **{name: getattr(episode, name)[:count] for name in names})


def _pattern(texts: list[str]) -> re.Pattern[str]:
    """Matches any of the texts as whole words, the longest first."""
    choices = "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))
    return re.compile(rf"(?<!\w)(?<!\d[:.,])({choices})(?!\w|[:.,]\d)", re.IGNORECASE)


def _renamed(episode: Episode, new: dict[Any, Any], spoken: list[tuple[FormField, Any]]) -> Episode:
    others = {forms.normalised(old): value for old, value in new.items()}
    # A value is left alone within a longer one, as "north" is in "north american".
    pattern = _pattern([forms.spelt(item) for _, item in spoken])

    def said(text: str) -> str:
        return pattern.sub(lambda m: forms.spelt(others.get(forms.normalised(m[0]), m[0])), text)

    def held(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: held(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(held, value))
        return others.get(forms.normalised(value), value)

    def written(state: str) -> str:
        return forms.dumps(held(forms.loads(state)))

    return replace(
        episode,
        state=written(episode.state),
        assistant=list(map(said, episode.assistant)),
        instructions=list(map(said, episode.instructions)),
        states=[state and written(state) for state in episode.states],
        spellings=[
            {path: [forms.spelt(held(text)) for text in texts] for path, texts in turn.items()}
            for turn in episode.spellings
        ],
    )
