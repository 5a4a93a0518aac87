"""Saves a tracker as a SavedModel that takes text and returns text, and needs no worldstep."""

import hashlib

import numpy as np
import tensorflow as tf

from worldstep.data.utils.limits import MAX_TURN_CHARS, MAX_TURNS
from worldstep.data.worlds.codecs.graph_forms import Entries, joined
from worldstep.models.form import stored
from worldstep.models.form.calibration import CHANGES, FORMS, calibrated
from worldstep.models.form.memory import Memory, MemoryCodec
from worldstep.models.form.tracking import Tracking, Written
from worldstep.models.form.words import valid_text
from worldstep.models.saved.constants import merge_constants
from worldstep.models.saved.warm_up import write_requests

Outputs = dict[str, tf.Tensor]

_TEXTS = tf.io.RaggedFeature(tf.string, row_splits_dtype=tf.int32)
_FEATURES = ["assistant", "instructions", "fields", "values"]
_FEATURES += ["spelling_fields", "spellings", "spelling_values"]


def export(tracking: Tracking, folder: str) -> None:
    """Writes the signatures `track`, `fields` and `serving_default`, with the schema."""
    signatures, head, ontology = Signatures(tracking), tracking.head, tracking.ontology
    rows, slots = tf.TensorSpec([None], tf.string), len(ontology.slots)
    inputs = {
        "track": [rows, rows, tf.TensorSpec([None, slots], tf.string), rows],
        "fields": [],
        "serving_default": [rows],
    }
    module = tf.Module()
    module.head = {name: weight.value for name, weight in stored.named_weights(head).items()}
    module.encoder = [weight.value for weight in tracking.encoder.weights]
    module.tables = [tracking.encoder.tokenizer, tracking.find_facts.span_keys.table]
    traced = {
        name: tf.function(getattr(signatures, name), specs, autograph=False)
        for name, specs in inputs.items()
    }
    tf.saved_model.save(module, folder, traced)
    merge_constants(folder)
    stored.write_ontology(folder, ontology)
    turn = {"assistant": ["Hello"], "user": ["Hello"], "form": [[""] * slots], "memory": [""]}
    write_requests(folder, {"track": turn})


class Signatures:
    """A row that is bad or over a limit is marked in `valid`, and harms no other."""

    def __init__(self, tracking: Tracking) -> None:
        self._head, self._slots = tracking.head, tracking.ontology.slots
        self._paths = [field.path for field in self._slots]
        weights = b"".join(weight.numpy().tobytes() for weight in self._head.trainable_weights)
        model = hashlib.sha256(weights).hexdigest()
        self._codec = MemoryCodec(self._head.tables, self._head.width, model)
        self._track = tf.function(tracking.__call__, autograph=False)  # traced once, for both

    def track(
        self, assistant: tf.Tensor, user: tf.Tensor, form: tf.Tensor, memory: tf.Tensor
    ) -> Outputs:
        rows = tf.size(user)
        sizes = tf.stack([tf.size(assistant), tf.shape(form)[0], tf.size(memory)])
        cause = "the inputs must have the same number of rows, and at least one"
        with tf.control_dependencies(
            [tf.Assert(tf.reduce_all(sizes == rows) & (rows > 0), [cause])]
        ):
            before, valid = self._codec.decode(memory)
        valid &= _fits(assistant) & _fits(user)
        said = (tf.where(valid, text, "") for text in (assistant, user))
        after, found = self._track(before, _tidy(form), *said, tf.range(rows))
        changed = found.changed & valid[:, None]
        text = tf.where(valid[:, None], found.text, form)
        fit = self._head.calibration.value[CHANGES]
        return {
            "fields": tf.broadcast_to(self._paths, tf.shape(form)),
            "form": text,
            "changed": changed,
            "change_confidence": tf.where(changed, calibrated(after.slots.log_probs, fit), 0.0),
            "evidence": found.evidence,
            "missing": self._missing(text),
            "confidence": self._confidence(after, valid),
            "memory": tf.where(valid, self._codec.encode(after), ""),
            "valid": valid,
        }

    def fields(self) -> Outputs:
        return {"fields": tf.constant(self._paths)}

    def serving_default(self, examples: tf.Tensor) -> Outputs:
        """Answers with the last form of each conversation, as TFMA compares it."""
        given, rows = (
            tf.io.parse_example(examples, dict.fromkeys(_FEATURES, _TEXTS)),
            tf.size(examples),
        )
        user = given["instructions"]
        row, turns = user.value_rowids(), user.row_lengths()
        assistant = _beside(user, given["assistant"])
        fits = tf.cast(_fits(assistant) & _fits(user.values), tf.int32)
        valid = (tf.math.unsorted_segment_min(fits, row, rows) == 1) & (turns <= MAX_TURNS)
        kept = tf.gather(valid, row)
        # A blank turn for a row of its own keeps the batch from being empty.
        said = (tf.concat([text[kept], [""]], 0) for text in (assistant, user.values))

        first = _entries(given["fields"], given["values"])
        slot = self._slot_of(first)
        where = tf.stack([first.row, slot], 1)[slot >= 0]
        blank = tf.fill([rows + 1, len(self._slots)], "")
        form = tf.tensor_scatter_nd_update(blank, where, _tidy(first.text)[slot >= 0])
        before, _ = self._codec.decode(blank[:, 0])
        after, found = self._track(before, form, *said, tf.concat([row[kept], [rows]], 0))
        after, found = tf.nest.map_structure(lambda x: x[:-1], (after, found))

        others = Entries(*(column[slot < 0] for column in first))
        answers = self._answers(found, others, given)
        confidence = self._confidence(after, valid)
        return {"answer": tf.where(valid, answers, "?"), "confidence": confidence, "valid": valid}

    def _slot_of(self, entries: Entries) -> tf.Tensor:
        """Returns the slot of each item, or -1 if the schema lacks its field or room for it."""
        same = tf.equal(entries.path[:, None], self._paths)  # [items, slots]
        counts = tf.cumsum(tf.cast(same, tf.int32), exclusive=True)
        rank = counts - tf.gather(counts, tf.searchsorted(entries.row, entries.row))
        own = same & tf.equal(rank, np.triu(self._head.tables.siblings, 1).sum(0, np.int32))
        return tf.reduce_max(tf.where(own, tf.range(len(self._paths)), -1), 1)

    def _answers(
        self, found: Written, others: Entries, given: dict[str, tf.RaggedTensor]
    ) -> tf.Tensor:
        """`others` are the first forms' items that have no slot, and so stay as they were."""
        where = tf.cast(tf.where(found.text != ""), tf.int32)
        own = Entries(
            where[:, 0], tf.gather(self._paths, where[:, 1]), tf.gather_nd(found.text, where)
        )
        entries = Entries(*(tf.concat(pair, 0) for pair in zip(own, others, strict=True)))
        # A value that has several right spellings is given in the label's.
        spellings, usual = (
            _entries(given["spelling_fields"], given[name])
            for name in ("spellings", "spelling_values")
        )
        keys = [tf.as_string(each.row) + " " + each.spelt() for each in (spellings, entries)]
        distinct, ids = tf.unique(tf.concat(keys, 0))
        first = tf.math.unsorted_segment_min(tf.range(tf.size(ids)), ids, tf.size(distinct))
        texts = tf.concat([usual.spelt(), entries.spelt()], 0)
        spelt = tf.gather(texts, tf.gather(first, ids[tf.size(usual.row) :]))
        return joined(entries.row, spelt, tf.shape(found.text)[0])

    def _missing(self, text: tf.Tensor) -> tf.Tensor:
        """Marks the first slot of each field that `Schema.missing` would list."""
        siblings, slots = self._head.tables.siblings, self._slots
        triggers = [
            [bool(f.required_with and path.startswith(f.required_with + ".")) for f in slots]
            for path in self._paths
        ]
        is_set = tf.cast(text != "", tf.float32)
        needed = (is_set @ np.array(triggers, np.float32) > 0) | [f.required for f in slots]
        return needed & (is_set @ siblings.astype("float32") == 0) & ~np.triu(siblings, 1).any(0)

    def _confidence(self, memory: Memory, valid: tf.Tensor) -> tf.Tensor:
        fit = self._head.calibration.value[FORMS]
        return tf.where(valid, calibrated(tf.reduce_sum(memory.slots.log_probs, 1), fit), 0.0)


def _fits(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.length(text, "UTF8_CHAR") <= MAX_TURN_CHARS


def _tidy(form: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.strings.strip(form) == "", "", valid_text(form))


def _beside(keys: tf.RaggedTensor, values: tf.RaggedTensor) -> tf.Tensor:
    """Returns the value in each key's place, or "" where its row has too few."""
    row = keys.value_rowids()
    place = tf.range(tf.size(row)) - tf.gather(keys.row_splits, row)
    there = place < tf.gather(values.row_lengths(), row)
    padded = tf.concat([[""], values.values], 0)
    return tf.gather(padded, tf.where(there, 1 + tf.gather(values.row_splits, row) + place, 0))


def _entries(paths: tf.RaggedTensor, texts: tf.RaggedTensor) -> Entries:
    return Entries(paths.value_rowids(), paths.values, valid_text(_beside(paths, texts)))
