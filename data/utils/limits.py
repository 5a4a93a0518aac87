"""Limits on the size of an episode."""

import unicodedata
from typing import Any

from worldstep.data.errors import InputError

MAX_TURNS = 10_000
MAX_WORDS = 2_000  # in an instruction, where punctuation parts words as a space does
MAX_TURN_CHARS = 100_000  # of one speaker in a conversation, which has no limit on words
MAX_STATE_BYTES = 8_192  # of a state that is only text
MAX_ACTIONS = 10_000  # in a turn
MAX_RECORD_VALUES = 2**26  # in all the states of one training record
MAX_NESTING = 100  # of lists and objects within one another
TOO_DEEP = f"nested too deeply: over {MAX_NESTING} levels"


def words_of(text: str) -> list[str]:
    """Returns the words as the tokenizer will find them, without importing TensorFlow."""
    folded = unicodedata.normalize("NFKC", text.casefold()).casefold()
    gaps = {ord(char): " " for char in set(folded) if unicodedata.category(char)[0] not in "LMN"}
    return folded.translate(gaps).split()


def count_words(text: str) -> int:
    return len(words_of(text))


def nests_too_deeply(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        inside = (
            x.values() if isinstance(x, dict) else x for x in level if isinstance(x, dict | list)
        )
        if not (level := [member for members in inside for member in members]):
            return False
    return True


def at_most(bound: int, count: int, statement: str) -> None:
    if count > bound:
        raise InputError(f"{statement.format(f'{count:,}')}, and the limit is {bound:,}")
