"""Tells when a wrong text answer may be only written in another way than its gold."""

import re

from worldstep.data.worlds.entries import normalised

_UNKNOWN_TOKEN = re.compile("\u2047|<unk>|\\[UNK\\]")
_IGNORED = re.compile(r"""[\s"'{}\[\]()]|\.$""")
_UNSET = re.compile(r".{1,200}?(?:[:=]|none|null|n/a|not_?(?:mentioned|given)|unknown|unset)")


def near_miss(answer: str, gold: str) -> str:
    """Returns how the answer misses, to follow "wrong answers", or "" if it is simply wrong."""
    if _UNKNOWN_TOKEN.search(answer):
        return "hold a tokenizer's mark for an unknown token, where it lost a character"
    one, other = _items(answer), _items(gold)
    if sorted(one) == sorted(other) or "".join(one) == "".join(other):
        return "differ from the gold only in case, spacing, order or unset fields"
    return ""


def _items(text: str) -> list[str]:
    items = (_IGNORED.sub("", item) for item in re.split("[;,|\n]", normalised(text).casefold()))
    return [item for item in items if item and not _UNSET.fullmatch(item)]
