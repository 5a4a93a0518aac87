"""Limits on the size of an episode."""

import unicodedata

from worldstep.data.errors import InputError

MAX_TURNS = 10_000
MAX_WORDS = 2_000  # in an instruction, where punctuation parts words as a space does
MAX_STATE_BYTES = 8_192  # of a state that is only text
MAX_ACTIONS = 10_000  # in a turn
MAX_RECORD_VALUES = 2**26  # in all the states of one training record


def words_of(text: str) -> list[str]:
    """Returns the words as the tokenizer will find them, without importing TensorFlow."""
    folded = unicodedata.normalize("NFKC", text.casefold()).casefold()
    gaps = {ord(char): " " for char in set(folded) if unicodedata.category(char)[0] not in "LMN"}
    return folded.translate(gaps).split()


def count_words(text: str) -> int:
    return len(words_of(text))


def at_most(bound: int, count: int, statement: str) -> None:
    if count > bound:
        raise InputError(f"{statement.format(f'{count:,}')}, and the limit is {bound:,}")
