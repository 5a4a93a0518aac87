"""Turns conversations into examples. Each turn passes through the encoder once."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from worldstep.data.episode import Episode
from worldstep.data.records.replay import chunked_by_cost
from worldstep.data.worlds.form import forms
from worldstep.models.form.encoder import WordEncoder
from worldstep.models.form.examples import MOST_STEPS, Example, quantised
from worldstep.models.form.features import FactFinder, Facts
from worldstep.models.form.head import Head
from worldstep.models.form.ontology import Ontology, Turn, turns_of
from worldstep.models.form.words import NO_KEY, UNSET, key_of, split_turns
from worldstep.models.runtime import has_fast_bfloat16

_TEXTS = [tf.TensorSpec([None], tf.string)] * 2
_CHARACTERS = 20_000  # of the turns that are encoded at once


class _Encoded(NamedTuple):
    """The words of one turn."""

    features: NDArray[Any]
    facts: NDArray[Any]


class ExampleMaker:
    def __init__(self, encoder: WordEncoder, head: Head, ontology: Ontology) -> None:
        self._head, self._ontology = head, ontology
        find_facts = FactFinder(head.tables)
        # Its rounding is no coarser than that of storing the result in bytes.
        dtype = tf.bfloat16 if has_fast_bfloat16() else tf.float32

        def encode(assistant: tf.Tensor, user: tf.Tensor) -> tuple[tf.Tensor, ...]:
            words = split_turns(assistant, user)
            return encoder(words, dtype), find_facts(words).packed(), words.turn

        self._encode = tf.function(encode, _TEXTS, autograph=False)
        self._is_measured = False

    def __call__(self, episodes: Sequence[Episode]) -> Iterator[Example]:
        """Yields the episodes' examples. The first call also sets the head's input scale."""
        distinct = list(dict.fromkeys(turn for episode in episodes for turn in turns_of(episode)))
        encoded: dict[Turn, _Encoded] = {}
        for turns in chunked_by_cost(distinct, lambda t: len(t[0]) + len(t[1]) + 10, _CHARACTERS):
            encoded.update(zip(turns, self._encoded(turns), strict=True))

        texts = [self._label_texts(episode) for episode in episodes]
        keys = key_of(tf.constant(np.concatenate(texts), tf.string)).numpy()
        keys[..., 1:][keys[..., 1:] == UNSET] = NO_KEY
        labels = np.split(keys, np.cumsum([len(rows) for rows in texts])[:-1])
        for episode, own in zip(episodes, labels, strict=True):
            yield from _examples(episode, [encoded[turn] for turn in turns_of(episode)], own)

    def _encoded(self, turns: list[Turn]) -> Iterator[_Encoded]:
        features, facts, turn = self._encode(*map(tf.constant, zip(*turns, strict=True)))
        if not self._is_measured:
            mean, variance = tf.nn.moments(features, 0)
            self._head.feature_mean.assign(mean)
            self._head.feature_scale.assign(tf.sqrt(variance + 1e-6))
            self._is_measured = True
        features, ends = quantised(self._head.standardised(features)), np.cumsum(np.bincount(turn))
        return map(
            _Encoded, np.split(features.numpy(), ends[:-1]), np.split(facts.numpy(), ends[:-1])
        )

    def _label_texts(self, episode: Episode) -> NDArray[Any]:
        """Returns string[1 + turns, slots, spellings], with the first form before the labels."""
        ontology, rows = self._ontology, []
        slots = ontology.spread(forms.loads(episode.state))
        said = [forms.normalised("".join(turn)) for turn in turns_of(episode)]
        spellings = [{}, *(episode.spellings or [{}] * len(said))]
        since = 0  # the first turn after the last label
        for turn, (state, others) in enumerate(
            zip([None, *episode.states], spellings, strict=True)
        ):
            if state is not None:
                slots = _placed(ontology, slots, forms.loads(state), "".join(said[since:turn]))
                since = turn
            row = [
                [text, *(others.get(field.path, ()) if text and not field.many else ())]
                for field, text in zip(ontology.slots, slots, strict=True)
            ]
            size = ontology.spellings
            rows.append([[*dict.fromkeys(texts), *[""] * size][:size] for texts in row])
        return np.array(rows, object)


def _placed(ontology: Ontology, before: list[str], form: forms.Form, said: str) -> list[str]:
    """Spreads a form so that a list's items stay put, and new ones follow the order of `said`."""
    slots, start, values = ontology.spread(form), 0, forms.flatten(form)
    for field in ontology.schema.fields:
        own = slice(start, start := start + ontology.room[field.path])
        if not field.many:
            continue
        new = {forms.normalised(x): forms.spelt(x) for x in forms.items_of(values.get(field.path))}
        kept = [new.pop(forms.normalised(text), "") for text in before[own]]
        free = sorted(
            (i for i, text in enumerate(kept) if not text), key=lambda i: bool(before[own][i])
        )
        for place, plain in zip(free, sorted(new, key=(said + "".join(new)).find), strict=False):
            kept[place] = new[plain]
        slots[own] = kept
    return slots


def _examples(episode: Episode, turns: list[_Encoded], keys: NDArray[Any]) -> Iterator[Example]:
    """Cuts a conversation after labelled steps. Steps that no label follows are left out."""
    column = Facts._fields.index("step")
    features, packed = (np.concatenate(parts) for parts in zip(*turns, strict=True))
    within = [turn.facts[:, column] - turn.facts[0, column] for turn in turns]
    firsts = np.cumsum([0, *(steps[-1] + 1 for steps in within)])
    step = np.concatenate([steps + first for steps, first in zip(within, firsts, strict=False)])
    bounds = np.cumsum([0, *np.bincount(step)])
    last_steps = firsts[1:] - 1
    labels = np.zeros((step[-1] + 1, *keys.shape[1:]), np.int32)
    labelled = np.zeros(len(labels), np.int32)
    labels[last_steps], labelled[last_steps] = keys[1:], [s is not None for s in episode.states]

    start, first, stops = 0, keys[0, :, 0], np.flatnonzero(labelled) + 1
    while len(stops := stops[stops > start]):
        stop = max([stops[0], *stops[stops <= start + MOST_STEPS]])
        if stop - start > MOST_STEPS:
            # The opening steps do not fit, so the values that they say are given from the start.
            dropped = packed[bounds[start] : bounds[stop - MOST_STEPS], len(Facts._fields) - 1 :]
            goal = labels[stop - 1, :, 0]
            start, first = stop - MOST_STEPS, np.where(np.isin(goal, dropped), goal, first)
        words, steps = slice(bounds[start], bounds[stop]), slice(start, stop)
        facts = packed[words].copy()
        facts[:, column] = step[words] - start
        ends = (bounds[start + 1 : stop + 1] - bounds[start]).astype(np.int32)
        yield Example(features[words], facts, ends, first, labels[steps], labelled[steps])
        start, first = stop, labels[stop - 1, :, 0]
