"""Finds the words of an instruction that a model does not know."""

from collections.abc import Sequence

from worldstep.data.records.numerals import is_in_digits
from worldstep.data.utils.limits import words_of

_ARTICLES = ("a", "an", "the")  # A model that lacks one is none the worse for it.


class Vocabulary:
    """`words` are those of a model card. If there are none, the model can spell any word."""

    def __init__(self, words: Sequence[str]) -> None:
        self._known = {*words, *_ARTICLES} if words else None
        self._phrases = [word.replace("_", " ") for word in words if "_" in word.strip("_")]
        self._reads_numbers = "<number>" in words

    def unknown_in(self, instruction: str) -> list[str]:
        if self._known is None:
            return []
        spaced = f" {' '.join(words_of(instruction))} "
        for phrase in self._phrases:
            spaced = spaced.replace(f" {phrase} ", " ")
        words = (word for word in dict.fromkeys(spaced.split()) if word not in self._known)
        return [word for word in words if not (self._reads_numbers and is_in_digits(word))]
