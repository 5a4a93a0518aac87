"""Makes copies of a conversation with other values in it, so that the head learns to copy them."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from worldstep.data.episode import Episode
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.form.schema import FormField, Schema
from worldstep.models.form.ontology import labelled_items

_RENAMED = 0.4  # the share of the spoken values that a copy replaces
_WORD_COUNTS = (1, 1, 1, 2, 2, 3, 3, 4, 5, 6)
_INVENTED, _ACCENTED, _CHATTY = 0.2, 0.1, 0.3
_ACCENTS = str.maketrans("aeiouc", "áéíöüç")
_SMALL_TALK = (
    "hello", "hi there!", "Good morning.", "how are you today?", "one moment please",
    "sorry, I was on the phone", "are you still there?", "lovely weather, isn't it?",
    "Are you a real person?", "let me think", "hang on, someone is at the door", "haha",
    "What is your name?", "it has been a long week", "my battery is nearly flat", "hmm",
    "Did you watch the match last night?", "tell me a joke", "sorry, my connection is slow",
    "what's the weather like?", "my dog keeps barking", "I need to find my glasses",
    "you have been very patient", "What time is it where you are?", "asdf",
)  # fmt: skip


class Augmenter:
    """`pieces` are the encoder's word pieces, the commonest first."""

    def __init__(self, schema: Schema, pieces: Sequence[str], seed: int) -> None:
        self._fields = {field.path: field for field in schema.fields}
        self._random = random.Random(seed)
        self._words = [p[1:].lower() for p in pieces if p[0] == "\u2581" and p[1:].isalpha()]
        self._endings = [p for p in pieces if p.isalpha() and p.islower() and p.isascii()]
        # Names are made of rarer words than sentences are, but have "the" and "of" in them too.
        self._weights = list(accumulate((rank + 3) ** -0.8 for rank in range(len(self._words))))

    def copy_of(self, episode: Episode) -> Episode | None:
        """Returns an altered copy, or None if nobody says a value that can be replaced."""
        said = "\n".join([*episode.assistant, *episode.instructions])
        spoken = {
            plain: (self._fields[path], item)
            for (path, plain), item in labelled_items(episode).items()
            if path in self._fields and _pattern([forms.spelt(item)]).search(said)
        }
        closed = {p for (path, p) in labelled_items(episode) if not self._is_open(path)}
        choices = [pair for plain, pair in spoken.items() if plain not in closed]
        if not choices:
            return None
        chosen = [pair for pair in choices if self._random.random() < _RENAMED]
        drawn = (
            (item, self._other(field, item))
            for field, item in chosen or [self._random.choice(choices)]
        )
        return self._with_small_talk(_renamed(episode, dict(drawn), list(spoken.values())))

    def _is_open(self, path: str) -> bool:
        return path in self._fields and self._fields[path].kind not in ("enum", "boolean")

    def _other(self, field: FormField, item: Any) -> Any:
        draw, text = self._random, forms.spelt(item)
        if item in field.values:
            return item
        if sum(map(str.isdecimal, text)) * 4 >= len(text) or not isinstance(item, str):
            digits = re.sub(r"\d", lambda m: str(draw.randint(m.start() == 0, 9)), text)
            return digits if isinstance(item, str) else type(item)(float(digits))
        words = [self._word() for _ in range(draw.choice(_WORD_COUNTS))]
        return " ".join(words) if text.islower() else " ".join(words).title()

    def _word(self) -> str:
        draw = self._random
        [word] = draw.choices(self._words, cum_weights=self._weights)
        if draw.random() < _INVENTED:
            word = draw.choice(self._words)[:4] + draw.choice(self._endings)
            if draw.random() < _ACCENTED:
                word = word[:2] + word[2:4].translate(_ACCENTS) + word[4:]
        return word

    def _with_small_talk(self, episode: Episode) -> Episode:
        """Puts small talk after a turn. It is labelled only if that turn is."""
        if self._random.random() >= _CHATTY:
            return episode
        turn = self._random.randrange(len(episode.instructions) + 1)

        def with_one(items: list[Any], item: Any) -> list[Any]:
            return items and [*items[:turn], item, *items[turn:]]

        return replace(
            episode,
            instructions=with_one(episode.instructions, self._random.choice(_SMALL_TALK)),
            assistant=with_one(episode.assistant, ""),
            states=with_one(episode.states, [episode.state, *episode.states][turn]),
            spellings=with_one(episode.spellings, [{}, *episode.spellings, *[{}] * turn][turn]),
            actions=[],
        )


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
