"""Notices text states that are really forms, which the form tracker learns better."""

from collections import Counter
from collections.abc import Iterable

from worldstep.data.episode import SYNTHETIC, Episode
from worldstep.data.errors import InputError
from worldstep.data.formats.conversation import form_of
from worldstep.data.worlds.form import forms

_MOST_KEYS = 100
_RARE_SHARE = 0.25  # of the keys. More that only one episode uses mean that keys are still coming.


def fixed_keys(episodes: Iterable[Episode]) -> list[str]:
    """Returns the keys if every state is a form and they recur, commonest first, or else none."""
    counts: Counter[str] = Counter()
    for episode in episodes:
        if episode.tags.get("source") == SYNTHETIC:
            return []
        try:
            states = [form_of(text) for text in (episode.state, *episode.states) if text]
            counts.update(dict.fromkeys((key for s in states for key in forms.flatten(s)), 1))
        except InputError:
            return []
    rare = sum(count == 1 for count in counts.values())
    is_fixed = len(counts) <= _MOST_KEYS and rare <= _RARE_SHARE * len(counts)
    return [key for key, _ in counts.most_common()] if is_fixed else []
