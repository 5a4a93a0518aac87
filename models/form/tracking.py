"""Tracks forms from text to text, inside a graph."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from worldstep.data.worlds.codecs.graph_forms import normalised
from worldstep.models.form.constraints import allowed
from worldstep.models.form.edits import Edits
from worldstep.models.form.encoder import WordEncoder
from worldstep.models.form.features import FactFinder, Facts
from worldstep.models.form.head import Head
from worldstep.models.form.memory import VECTOR_SCALE, Heard, Memory
from worldstep.models.form.ontology import Ontology
from worldstep.models.form.slots import Slots
from worldstep.models.form.window import WINDOW, find_mentions, window_of
from worldstep.models.form.words import NUMBER_WORDS, UNSET, key_of, split_turns

NO_EVIDENCE = -1


class Written(NamedTuple):
    """The text of each slot, and what changed it. Each field starts with [rows, slots]."""

    text: tf.Tensor
    changed: tf.Tensor
    evidence: tf.Tensor  # int32[..., 4]: the turn, the speaker, and the first and last character


class Tracking:
    def __init__(self, encoder: WordEncoder, head: Head, ontology: Ontology) -> None:
        self.encoder, self.head, self.ontology = encoder, head, ontology
        self.find_facts, self._tables = FactFinder(head.tables), head.tables

    def __call__(
        self,
        memory: Memory,
        form: tf.Tensor,
        assistant: tf.Tensor,
        user: tf.Tensor,
        rows: tf.Tensor,
    ) -> tuple[Memory, Written]:
        """Returns the memory and the form after each row's turns.

        Args:
            memory: What the last call returned.
            form: string[rows, slots], which the caller may have edited since.
            assistant: string[turns], those of all the rows in order. So is `user`.
            user: See `assistant`.
            rows: int32[turns], the row of each turn.
        """
        assistant, user, turn_ids = _distinct_turns(assistant, user)
        heard, turn_steps, step_words = self._read(assistant, user)
        # The steps of every row, end to end, and whether each is the last of its turn.
        opening, closing = tf.gather(turn_steps, turn_ids), tf.gather(turn_steps, turn_ids + 1)
        steps = tf.ragged.range(opening, closing, row_splits_dtype=tf.int32)
        closes = tf.cast(steps.values + 1 >= tf.gather(closing, steps.value_rowids()), tf.int32)
        counts = tf.math.unsorted_segment_sum(steps.row_lengths(), rows, tf.shape(form)[0])
        starts, values = tf.cumsum(counts, exclusive=True), self.head.known_values()

        def advance(step: tf.Tensor, state: tuple[Memory, Written]) -> tuple[tf.Tensor, ...]:
            active = tf.where(step < counts)
            place = tf.gather_nd(starts, active) + step
            own = tf.gather(steps.values, place)
            memory, form = tf.nest.map_structure(lambda x: tf.gather_nd(x, active), state)
            memory = _hearing(
                memory, heard, tf.gather(step_words, own), tf.gather(step_words, own + 1)
            )
            memory, form = self._edited(memory, form, values)
            after = memory._replace(turns=memory.turns + tf.gather(closes, place)), form
            return step + 1, tf.nest.map_structure(
                lambda x, new: tf.tensor_scatter_nd_update(x, active, new), state, after
            )

        nowhere = NO_EVIDENCE + tf.zeros_like(form, tf.int32)[:, :, None] + [0] * 4
        state = self._reconciled(memory, form), Written(form, tf.zeros_like(form, tf.bool), nowhere)
        longest = tf.reduce_max(counts)
        done: tuple[Memory, Written] = tf.while_loop(
            lambda step, _: step < longest, advance, (0, state), parallel_iterations=1
        )[1]
        return done

    def _read(self, assistant: tf.Tensor, user: tf.Tensor) -> tuple[Heard, tf.Tensor, tf.Tensor]:
        """Returns the words, the bounds of each turn's steps, and those of each step's words."""
        head, words = self.head, split_turns(assistant, user)
        facts = self.find_facts(words)
        mentions = find_mentions(facts, self._tables, self._holds())
        vectors = head.read(head.standardised(self.encoder(words)), facts, mentions, False)
        places = tf.stack([tf.zeros_like(words.start), words.start, words.end], 1)
        heard = Heard(
            tf.saturate_cast(tf.round(vectors * VECTOR_SCALE), tf.int16),
            facts.packed(),
            places,
            words.text,
        )
        turn_steps = tf.pad(tf.math.segment_max(words.step, words.turn) + 1, [[1, 0]])
        return heard, turn_steps, tf.searchsorted(words.step, tf.range(words.step[-1] + 2))

    def _reconciled(self, memory: Memory, form: tf.Tensor) -> Memory:
        """An edited field forgets the earlier words, so that they cannot undo the edit."""
        given = Slots.given(key_of(form))
        differs = tf.cast(tf.not_equal(given.keys, memory.slots.keys), tf.float32)
        edited = tf.matmul(differs, self._tables.siblings.astype("float32")) > 0
        slots = Slots(*(tf.where(edited, *pair) for pair in zip(given, memory.slots, strict=True)))
        return memory._replace(slots=slots, horizon=tf.where(edited, 0, memory.horizon))

    def _edited(self, memory: Memory, form: Written, values: tf.Tensor) -> tuple[Memory, Written]:
        head, old, words, holds = self.head, memory.slots, memory.words, self._holds()
        facts = Facts.unpack(words.facts)
        # A match must not reach from one row's last words into the next row's first.
        facts = facts._replace(near_width=tf.minimum(facts.near_width, tf.range(WINDOW, 0, -1)))
        vectors, facts = tf.nest.map_structure(
            _flat, (tf.cast(words.vectors, tf.float32) / VECTOR_SCALE, facts)
        )
        context = head.context(vectors, facts, find_mentions(facts, self._tables, holds))
        window = window_of(context, WINDOW * (tf.range(tf.size(memory.turns)) + 1), memory.horizon)
        edits = head.edits(window, old, values, holds, False)
        keys, *chances = edits.best()
        text, evidence = self._written(edits, keys, words, form.text)
        changed = tf.not_equal(keys, old.keys) & ((text != "") | (keys == UNSET))
        slots = old.edited(tf.where(changed, keys, old.keys), *chances)
        form = Written(
            tf.where(changed, text, form.text),
            changed | form.changed,
            tf.where(changed[:, :, None], evidence, form.evidence),
        )
        if any(field.many for field in self.ontology.slots):  # A list's items close up.
            order = tf.argsort(
                2 * self._tables.field + tf.cast(slots.keys == UNSET, tf.int32), stable=True
            )
            slots, form = tf.nest.map_structure(
                lambda x: tf.gather(x, order, batch_dims=1), (slots, form)
            )
        return memory._replace(slots=slots), form

    def _written(
        self, edits: Edits, keys: tf.Tensor, words: Heard, old: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each key's text, or "" if the schema forbids it, and the words behind it."""
        tables, slots = self._tables, self.ontology.slots
        first, width, span = edits.evidence(keys)
        offsets = np.arange(max(tables.widths), dtype=np.int32)
        each = tf.gather(
            words.text, tf.minimum(first[:, :, None] + offsets, WINDOW - 1), batch_dims=1
        )
        said = tf.strings.reduce_join(tf.where(width[:, :, None] > offsets, each, ""), 2)
        as_number = self.find_facts.span_keys.as_numbers(normalised(said))
        copied = tf.where(
            span >= len(tables.widths) - NUMBER_WORDS, as_number, tf.strings.strip(said)
        )
        sources = tf.equal(keys[:, :, None], edits.old[:, None])
        taken = tf.gather(old, tf.argmax(tf.cast(sources, tf.int32), 2), batch_dims=1)
        copied = tf.where(span >= 0, copied, tf.where(tf.reduce_any(sources, 2), taken, ""))
        copied = tf.where(self._allowed(copied), copied, "")

        place = tables.number_of(keys) * len(slots) + tf.range(len(slots))
        known = tf.gather(tables.spellings.ravel().tolist(), place)
        # Text keeps the speaker's own case and accents.
        is_text = [field.kind == "text" for field in slots]
        text = tf.where((known == "") | (is_text & (copied != "")), copied, known)

        opening, closing = (
            tf.gather(words.places, word, batch_dims=1)
            for word in (first, first + tf.maximum(width, 1) - 1)
        )
        speaker = tf.gather(edits.window.facts.speaker, first, batch_dims=1)
        evidence = tf.stack([opening[..., 0], speaker, opening[..., 1], closing[..., 2]], 2)
        is_set = keys != UNSET
        return tf.where(is_set, text, ""), tf.where(
            (is_set & (width > 0))[:, :, None], evidence, NO_EVIDENCE
        )

    def _allowed(self, texts: tf.Tensor) -> tf.Tensor:
        """Slots with the same rules are checked together, which keeps the graph small."""
        groups: dict[str, list[int]] = defaultdict(list)
        slots = self.ontology.slots
        for slot, field in enumerate(slots):
            groups[f"{field.kind} {field.limits()}"].append(slot)
        found = [allowed(slots[own[0]], tf.gather(texts, own, axis=1)) for own in groups.values()]
        return tf.gather(
            tf.concat(found, 1), np.argsort(np.concatenate([*groups.values()])), axis=1
        )

    def _holds(self) -> tf.Tensor:
        return tf.constant(self._tables.holds, tf.float32)


def _distinct_turns(assistant: tf.Tensor, user: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Returns each turn once, and the place among those of every given turn."""
    pairs = tf.as_string(tf.strings.length(assistant)) + " " + assistant + user
    distinct, places = tf.unique(pairs)
    firsts = tf.math.unsorted_segment_min(tf.range(tf.size(pairs)), places, tf.size(distinct))
    return tf.gather(assistant, firsts), tf.gather(user, firsts), places


def _hearing(memory: Memory, heard: Heard, begin: tf.Tensor, end: tf.Tensor) -> Memory:
    """Adds each row's words from `begin` to `end` of `heard`, which push out as many old ones."""
    count = end - begin
    place = tf.range(WINDOW) + count[:, None]
    is_new = place >= WINDOW
    old = Heard(*(tf.gather(x, tf.minimum(place, WINDOW - 1), batch_dims=1) for x in memory.words))
    new = Heard(
        *(tf.gather(x, tf.maximum(end[:, None] - tf.range(WINDOW, 0, -1), 0)) for x in heard)
    )
    step = tf.one_hot(Facts._fields.index("step"), old.facts.shape[-1], dtype=tf.int32)
    old = old._replace(facts=old.facts - step)
    turn = memory.turns[:, None, None] * [1, 0, 0]
    new = new._replace(facts=new.facts * (1 - step), places=new.places + turn)
    words = Heard._make(
        tf.where(is_new if len(a.shape) == 2 else is_new[:, :, None], a, b)
        for a, b in zip(new, old, strict=True)
    )
    return memory._replace(words=words, horizon=tf.minimum(memory.horizon + count[:, None], WINDOW))


def _flat(rows: tf.Tensor) -> tf.Tensor:
    return tf.reshape(rows, [-1, *rows.shape[2:]])
