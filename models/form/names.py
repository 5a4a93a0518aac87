"""Invents names, to stand in for the values of a text field."""

import random
from collections.abc import Sequence
from itertools import accumulate

_FUNCTION_WORDS = 60  # the commonest of the vocabulary, which are not names by themselves
_ARTICLES = ("the", "the", "the", "a", "my")
_LINKS = (
    "of",
    "of",
    "of the",
    "and",
    "and the",
    "in",
    "in the",
    "on the",
    "to",
    "from",
    "with",
    "&",
)
_ACCENTS = str.maketrans("aeiouc", "áéíöüç")


class NameMaker:
    """`pieces` are the encoder's word pieces, the commonest first."""

    def __init__(self, pieces: Sequence[str], draw: random.Random) -> None:
        words = [p[1:].lower() for p in pieces if p[0] == "\u2581" and p[1:].isalpha()]
        self._draw, self._words = draw, words[_FUNCTION_WORDS:] or words
        self._endings = [p for p in pieces if p.isalpha() and p.islower() and p.isascii()]
        # Real names are often made of everyday words, which only their place marks as a name.
        self._weights = list(accumulate((rank + 30) ** -0.9 for rank in range(len(self._words))))

    def name(self, is_long: bool) -> str:
        """A long name is shaped like a title: "the house on the hill"."""
        draw = self._draw
        if not is_long:
            return self._phrase((1, 1, 2))
        parts = [draw.choice(_ARTICLES)] if draw.random() < 0.3 else []
        parts.append(self._phrase((1, 1, 2, 2, 3, 4)))
        if draw.random() < 0.4:
            parts += [draw.choice(_LINKS), self._phrase((1, 1, 2))]
        if draw.random() < 0.08:
            parts.insert(draw.choice((0, len(parts))), str(draw.randint(1, 30)))
        return " ".join(parts)

    def _phrase(self, lengths: Sequence[int]) -> str:
        return " ".join(self._word() for _ in range(self._draw.choice(lengths)))

    def _word(self) -> str:
        draw = self._draw
        if draw.random() < 0.8:
            return draw.choices(self._words, cum_weights=self._weights)[0]
        word = draw.choice(self._words)[:4] + draw.choice(self._endings)
        return word[:2] + word[2:].translate(_ACCENTS) if draw.random() < 0.15 else word
