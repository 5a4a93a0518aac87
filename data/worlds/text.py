"""A world whose state is any text. It has no actions, and so no simulator."""

import re

from worldstep.data.errors import InputError, excerpt
from worldstep.data.pictures.drawing import Drawing, text_lines
from worldstep.data.utils.limits import MAX_STATE_BYTES, at_most
from worldstep.data.worlds import entries
from worldstep.data.worlds.base import BaseWorld


class TextWorld(BaseWorld):
    name = "text"
    example_state = ""

    def canonical(self, text: str) -> str:
        if not isinstance(text, str):
            raise InputError(f"a state must be text, not {excerpt(text)}")
        try:
            at_most(MAX_STATE_BYTES, len(text.strip().encode()), "it has {} bytes")
        except (UnicodeEncodeError, InputError) as error:
            cause = error if isinstance(error, InputError) else "it is not valid Unicode"
            raise InputError(f"bad text state {excerpt(text)}: {cause}") from None
        return text.strip()

    def comparable(self, text: str) -> str:
        return entries.comparable(text)

    def agreement(self, one: str, other: str) -> float:
        first, second = (set(entries.entries_of(text) or ()) for text in (one, other))
        keys = {re.sub(entries.VALUE, "", entry, count=1) for entry in first | second}
        return len(first & second) / max(1, len(keys))

    def drawing(self, text: str) -> Drawing:
        found = entries.entries_of(text := self.canonical(text))
        return text_lines(text.splitlines() if found is None else sorted(found))
