"""Checks and counts conversations, and writes their labelled turns as examples for TFMA."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import tensorflow as tf

from worldstep.data.episode import Episode
from worldstep.data.errors import InputError, located
from worldstep.data.records import tfrecord
from worldstep.data.records.manifest import Manifest
from worldstep.data.worlds.codecs.graph_forms import Entries, joined
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.form.schema import Schema

# An example replays its conversation, so past this many turns only the last label gets one.
_TURNS_ASKED = 64


def conformed(episode: Episode, schema: Schema) -> Episode:
    """Returns the episode in the schema's spellings. A label that breaks it raises `InputError`."""
    first = forms.loads(episode.state)

    def checked(state: str, turn: int) -> str:
        try:
            form = schema.conformed(forms.loads(state))
            # A key that the schema lacks may only be carried over from the first form.
            extra = {p: v for p, v in forms.flatten(first).items() if p not in schema.by_path}
            own = {p: v for p, v in forms.flatten(form).items() if extra.get(p) != v}
            schema.check(form)
            schema.check(forms.unflatten(own), labels=True)
        except InputError as error:
            which = f"the form after turn {turn}" if turn else "the first form"
            raise located(episode.place, f"{which} breaks the schema: {error}") from None
        return forms.dumps(form)

    done: dict[str | None, Any] = {None: None}
    for turn, state in enumerate([episode.state, *episode.states]):
        if state is not None and state not in done:
            done[state] = checked(state, turn)
    return replace(episode, state=done[episode.state], states=[done[s] for s in episode.states])


def summary(split: str, episodes: list[Episode]) -> Manifest:
    states = [state for episode in episodes for state in episode.states]
    unlabelled = states.count(None)
    counts = Counter(
        episodes=len(episodes), labelled=len(states) - unlabelled, unlabelled=unlabelled
    )
    return Manifest({split: counts})


def turn_examples(split: str, gold: list[Episode], budgeted: list[Episode]) -> Iterator[bytes]:
    """Yields a `tf.Example` for each labelled turn. Those with `blesses` decide what is pushed."""
    asked = [
        (episode, turn, _items(state), split == "dev" and visible.states[turn] is not None)
        for episode, visible in zip(gold, budgeted, strict=True)
        for last in [max((t for t, s in enumerate(visible.states) if s is not None), default=0)]
        for turn, state in enumerate(episode.states)
        if state is not None and (turn < _TURNS_ASKED or turn == last)
    ]
    rows = [(row, *item) for row, (_, _, items, _) in enumerate(asked) for item in items]
    kinds = tf.int32, tf.string, tf.string
    entries = Entries(*(tf.constant([r[i] for r in rows], kind) for i, kind in enumerate(kinds)))
    labels = joined(entries.row, entries.spelt(), len(asked)).numpy()
    for (episode, turn, items, blesses), label in zip(asked, labels, strict=True):
        values, first = dict(items), _items(episode.state)
        spellings = episode.spellings[turn] if episode.spellings else {}
        others = [(p, s, values[p]) for p, texts in spellings.items() if p in values for s in texts]
        features: dict[str, list[Any]] = {
            "assistant": episode.assistant[: turn + 1],
            "instructions": episode.instructions[: turn + 1],
            "fields": [path for path, _ in first],
            "values": [text for _, text in first],
            "spelling_fields": [path for path, _, _ in others],
            "spellings": [text for _, text, _ in others],
            "spelling_values": [value for _, _, value in others],
            "label": [label],
            "split": [split],
            "step": [turn + 1],
            "blesses": [int(blesses)],
        }
        yield tfrecord.serialize({name: each for name, each in features.items() if each})


def _items(state: str) -> list[tuple[str, str]]:
    values = forms.flatten(forms.loads(state))
    return [(path, forms.spelt(item)) for path, v in values.items() for item in forms.items_of(v)]
