"""Compares states that are only text, and finds the `key: value` entries in one.

The rules are regular expressions that Python and RE2 read alike, so that an export, which applies
them inside a graph, agrees with the scorer.
"""

import re
import unicodedata

Rewrites = tuple[tuple[str, str], ...]

SEPARATOR = "; "
JSON_DEPTH = 32  # Objects that hold more levels than this keep the order of their keys.

# What looks the same as plain punctuation, or does not show, and yet survives NFKC.
TYPOGRAPHY: Rewrites = (
    ("[\u2018-\u201b\u2032\u02bc]", "'"),
    ("[\u201c-\u201f]", '"'),
    ("[\u2010-\u2015\u2212]", "-"),
    ("[\xad\u200b\u200e\u200f\u2060\ufe0f\ufeff]", ""),
)
TIDY: Rewrites = (
    ("[ \t\r\f\v\x1e\x1f\xa0]+", " "),
    (" ?\n[ \n]*", "\n"),
    ("^[ \n]|[ \n]$", ""),
)
# These rewrite tidy text as `key: value; key: value`, if it can be read so.
SEPARATE: Rewrites = (
    # The colon of 18:30 or of http:// ends no key, so it is hidden until the last rule.
    *[("((?:^|[^A-Za-z_0-9]|[0-9]T)[0-9]+):([0-9])", "\\1\x1e\\2")] * 2,
    (":/", "\x1e/"),
    (", ?([^:;,\n]+:)", r";\1"),  # A comma separates only before a key.
    (" ?,?[;\n][ ;\n]*", ";"),
    ("^;| ?[;,]$", ""),
    ("(^|;)([^:;]*[^:; ]) ?: ?", r"\1\2: "),
    (" (;|$)", r"\1"),
    (";", SEPARATOR),
    ("\x1e", ":"),
)
VALUE = ":( .*)?$"  # all of an entry but its key
_ENTRY = r"[^;,{\[: ]([^;,:]|:[0-9/])*:( [^;]*)?"  # Text that opens with a bracket may be JSON.
ENTRIES = f"({_ENTRY}({SEPARATOR}{_ENTRY})*)?"
PHRASE = "[^:;\n]+"  # such as "empty", which may stand in for a state with no entries

BRACKETED = r"(?s)[{\[].*[}\]]"
_STRING = r'"(?:[^"\\]|\\.)*"?'
# These drop the spacing of tidy JSON, and put \x1e before each bracket and comma outside a string.
MARK_JSON: Rewrites = (
    (rf"({_STRING})|[ \n]?([{{}}\[\],:])[ \n]?", "\x1e\\1\\2"),
    ('\x1e([":])', r"\1"),
)
INNERMOST = "\x1e[{\\[](?:[^\x1e]|\x1e,)*\x1e[}\\]]"  # an object or list that holds no marked one


def normalised(text: str) -> str:
    """Returns one spelling for texts that look the same."""
    return text if text.isascii() else _rewritten(unicodedata.normalize("NFKC", text), TYPOGRAPHY)


def tidy(text: str) -> str:
    """Returns the text with single spaces, and without blank lines or indentation."""
    return _rewritten(text, TIDY)


def entries_of(text: str) -> list[str] | None:
    """Returns each `key: value` of a state, or None if it is other text or repeats a key."""
    separated = _rewritten(tidy(text), SEPARATE)
    if not re.fullmatch(ENTRIES, separated):
        return None
    entries = separated.split(SEPARATOR) if separated else []
    keys = {re.sub(VALUE, "", entry, count=1) for entry in entries}
    return entries if len(keys) == len(entries) else None


def comparable(text: str) -> str:
    """Returns a text that is equal for states that differ only in looks, spacing or key order."""
    text = tidy(text)
    if re.fullmatch(BRACKETED, text):
        text = _rewritten(text, MARK_JSON)
        for _ in range(JSON_DEPTH):
            text, count = re.subn(INNERMOST, _unmarked, text)
            if not count:
                break
    entries = entries_of(text := tidy(normalised(text)))
    return text if entries is None else SEPARATOR.join(sorted(entries))


def kind_of(text: str) -> str:
    """Returns the separator between a state's entries, or else "short", "phrase" or "other"."""
    entries, text = entries_of(text), tidy(text)
    if entries is None:
        return "phrase" if re.fullmatch(PHRASE, text) else "other"
    if len(entries) < 2:
        return "short"
    return "\n" if "\n" in text else SEPARATOR if ";" in text else ", "


def _unmarked(match: re.Match[str]) -> str:
    opening, members, closing = match[0][1], match[0][2:-2].split("\x1e,"), match[0][-1]
    return opening + ",".join(sorted(members) if opening == "{" else members) + closing


def _rewritten(text: str, rewrites: Rewrites) -> str:
    for pattern, replacement in rewrites:
        text = re.sub(pattern, replacement, text)
    return text
