"""The English words and digits that stand for a number."""

import re

from worldstep.data.worlds.layout import ORDINALS, SHORT_ORDINALS

LARGEST_SPELLED = 20
DIGITS = "([0-9]{1,5})(?:st|nd|rd|th)?"  # Python and RE2 read this alike.

_TEENS = ("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen")
_CARDINALS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")

# Each form has the words for 1 to LARGEST_SPELLED, in order.
FORMS = (
    (*_CARDINALS, "eleven", "twelve", *_TEENS, "twenty"),
    (*ORDINALS, "eleventh", "twelfth", *(f"{teen}th" for teen in _TEENS), "twentieth"),
    tuple(str(number) for number in range(1, LARGEST_SPELLED + 1)),
    (*SHORT_ORDINALS, *(f"{number}th" for number in range(11, LARGEST_SPELLED + 1))),
)
VALUES = {word: value for form in FORMS for value, word in enumerate(form, start=1)}


def is_in_digits(word: str) -> bool:
    return re.fullmatch(DIGITS, word) is not None
