"""Parses the linearized states of Zhou et al. (2023): `1: red empty, 2: empty empty`."""

import re

import numpy as np

from worldstep.data.errors import InputError, excerpt
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.layout import ORDINALS, Row

EMPTY = "empty"

_PLACE = re.compile(r"([0-9]{1,4})\s*:")
_SENTENCE = re.compile(rf"(?:\band )?(?:the )?\b({'|'.join(ORDINALS)}) \w+ (?:has|is) ", re.I)
_COUNTED = re.compile(r"(?:and )?\b(\d) ([a-z]+)", re.I)


def from_sentences(text: str) -> str:
    """Rewrites "the first beaker has 2 green" as "1: green green". Other text is unchanged."""
    if not _SENTENCE.match(text) or ":" in text:
        return text
    counted = _COUNTED.sub(lambda units: f" {units[2]}" * int(units[1]), text)
    return _SENTENCE.sub(lambda place: f"{ORDINALS.index(place[1].lower()) + 1}: ", counted)


def canonical_in_any_spelling(world: BaseWorld, text: str) -> str:
    """Returns the official spelling of a state that is either official or linearized."""
    try:
        return world.canonical(text)
    except InputError:
        if not (isinstance(world, World) and isinstance(world.layout, Row)):
            raise
        return _from_words(world, world.layout, text)


def _from_words(world: World, layout: Row, text: str) -> str:
    before, *pieces = _PLACE.split(text.lower().strip().removesuffix(".").replace(",", " "))
    numbers, contents = pieces[::2], pieces[1::2]
    count = len(numbers) if layout.omits_empty else layout.slots
    if before.strip() or count > layout.slots or numbers != [str(n + 1) for n in range(count)]:
        raise InputError(f"{excerpt(text)} does not number its places from 1 to {layout.slots}")
    state = np.zeros((layout.slots, len(world.fields)), np.int32)
    for slot, words in enumerate(map(str.split, contents)):
        # The paper's own examples leave out some of the trailing empties.
        if not 0 < len(words) <= len(world.fields):
            raise InputError(f"place {slot + 1} of {excerpt(text)} has {len(words)} words")
        for index, (field, word) in enumerate(zip(world.fields, words, strict=False)):
            values = (EMPTY, *(field.spoken or field.values))
            if word not in values:
                raise InputError(f"{excerpt(word)} is not a {field.name}")
            state[slot, index] = values.index(word)
    spelled = all(tuple(row) in layout.word_for for row in state.tolist() if any(row))
    if not (spelled and world.valid(state[None])[0]):
        raise InputError(f"{excerpt(text)} is not a {world.name} state")
    return world.canonical(world.format(state))
