"""English words for numbers, without their spaces."""

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"


def _number_words() -> dict[str, int]:
    found = {word: number for number, word in enumerate(_SMALL.split())}
    units = list(found.items())[1:10]
    for tens, word in enumerate(_TENS.split(), start=2):
        found[word] = 10 * tens
        found |= {word + dash + unit: 10 * tens + n for unit, n in units for dash in ("", "-")}
    for unit, number in [("a", 1), *units]:
        found |= {f"{unit}hundred": 100 * number, f"{unit}thousand": 1000 * number}
    return found


NUMBERS = _number_words()
