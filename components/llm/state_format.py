"""Learns how states are written, for a prompt whose own episode does not show it.

Nothing here comes from the labels of an episode that is asked about.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from worldstep.data.episode import Episode
from worldstep.data.worlds.entries import entries_of
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.form.schema import Schema

_EMPTY = re.compile(r"\W*(empty|none|nothing)?\W*", re.I)
_EPISODES_READ, _KEYS_LISTED, _LONGEST_EXAMPLE = 1000, 60, 500


class TextFormat(NamedTuple):
    example: str
    keys: Sequence[str] = ()


UNKNOWN_FORMAT = TextFormat("key: value; other key: value")


def is_empty(state: str) -> bool:
    return _EMPTY.fullmatch(state) is not None


def text_format(train: Iterable[Episode], asked: Sequence[Episode]) -> TextFormat:
    """Takes the fullest state of train, or else the keys of the asked episodes' first states."""
    others = islice(not_asked(train, asked), _EPISODES_READ)
    states = [s for e in others for s in (e.state, *e.states) if s and not is_empty(s)]
    if shown := [state for state in states if len(state) <= _LONGEST_EXAMPLE]:
        return TextFormat(max(shown, key=len), _keys_in(states))
    # One episode may start where another ends, so their values are not shown.
    keys = _keys_in(states or (episode.state for episode in asked))
    return TextFormat("; ".join(f"{k}: VALUE" for k in keys[:2]), keys) if keys else UNKNOWN_FORMAT


def form_schema(train: Iterable[Episode], asked: Sequence[Episode]) -> Schema | None:
    states = (s for e in not_asked(train, asked) for s in (e.state, *e.states) if s)
    filled = filter(forms.flatten, map(forms.loads, states))
    first = next(filled, None)
    return None if first is None else Schema.infer(chain([first], filled))


def not_asked(train: Iterable[Episode], asked: Sequence[Episode]) -> Iterator[Episode]:
    said = {tuple(episode.instructions) for episode in asked}
    return (episode for episode in train if tuple(episode.instructions) not in said)


def _keys_in(states: Iterable[str]) -> list[str]:
    entries = (entry for state in states for entry in entries_of(state) or ())
    keys = Counter(entry.partition(": ")[0].removesuffix(":") for entry in entries)
    return [key for key, _ in keys.most_common(_KEYS_LISTED)]
