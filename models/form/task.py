"""Trains the head on encoded conversations."""

from collections.abc import Callable
from typing import NamedTuple

import keras
import tensorflow as tf

from worldstep.data.records.batches import Batch, Share, length_buckets
from worldstep.data.worlds.registry import FORM
from worldstep.models.form import examples as stored
from worldstep.models.form.blocks import MASKED
from worldstep.models.form.features import Facts
from worldstep.models.form.head import Head
from worldstep.models.form.likelihood import log_likelihood, next_labelled
from worldstep.models.form.ontology import Ontology
from worldstep.models.form.slots import OLDEST, Slots
from worldstep.models.form.window import Context, find_mentions, window_of
from worldstep.models.form.words import UNSET
from worldstep.models.task import Task, Totals

_FORGETTING = 0.05  # the chance that a slot sees no earlier step, as after a caller's edit


class _Read(NamedTuple):
    """A batch whose words the head has read."""

    context: Context
    ends: tf.Tensor  # int32[batch, steps]: where each step's words end in the context
    values: tf.Tensor
    holds: tf.Tensor


class FormTask(Task):
    """With `fixed_shapes`, which XLA needs, padding is not skipped."""

    correct_means = "joint goal accuracy"

    def __init__(self, head: Head, ontology: Ontology, fixed_shapes: bool) -> None:
        super().__init__(FORM, [])
        self.network, self._head, self._tables = head, head, head.tables
        self._fixed_shapes = fixed_shapes
        self._layout = stored.Layout(head.feature_mean.shape[0], head.tables, ontology.spellings)

    def records(self, root: str, split: str, seed: int, share: Share) -> tf.data.Dataset:
        return stored.read(root, split, seed, share)

    def examples(self, records: Batch) -> Batch:
        return records

    def bucket_lengths(self) -> list[int]:
        return length_buckets(stored.LONGEST, smallest=4, growth=1.4)

    def collate(self, examples: Batch, length: tf.Tensor) -> Batch:
        return self._layout.collate(examples, length if self._fixed_shapes else None)

    def learning_rate_scale(self, variable: keras.Variable) -> float:
        return 1.0 if variable.name == "kernel" else 3.0

    def totals(self, batch: Batch, training: bool, penalised: bool = True) -> Totals:
        """In validation, `correct` counts the right forms when the head goes on from its own."""
        read, labels = self._read(batch, training), batch["labels"]
        is_step, labelled = batch["ends"] > 0, batch["labelled"] > 0
        gold = tf.concat([batch["first"][:, None], labels[..., 0]], 1)
        # Where a form has no label, the head is shown its own.
        forms = tf.cond(
            tf.reduce_any(is_step & ~labelled),
            lambda: self._tracked(read, batch, labelled).keys,
            lambda: gold,
        )
        old = tf.ensure_shape(forms, gold.shape)[:, :-1]
        targets = tf.gather(labels, next_labelled(labelled), batch_dims=1)
        held = tf.reduce_any(tf.equal(old[..., None], targets), 3)

        ages, horizon = _ages(old), batch["ends"][:, :, None] + tf.zeros_like(old)
        if training:
            draws = keras.random.uniform(tf.shape(old), seed=self._head.seeds)
            forgets = (draws < _FORGETTING) & labelled[:, :, None]
            earlier = tf.pad(batch["ends"], [[0, 0], [1, 0]])[:, :-1, None]
            horizon -= tf.where(forgets, earlier, 0)
            ages = tf.where(forgets, OLDEST, ages)

        pack, unpack = self._packing(is_step)
        window = window_of(read.context, pack(read.ends), pack(horizon))
        slots = Slots.given(pack(old))._replace(ages=pack(ages))
        edits = self._head.edits(window, slots, read.values, read.holds, training)
        write, said = edits.writing(pack(targets))
        said = unpack(tf.cast(said, tf.float32)) > 0
        found = log_likelihood(unpack(edits.keep), unpack(write), held, said, labelled)

        counted = tf.cast(labelled, tf.float32) * batch["real"][:, None]
        # No edit gives a value that is neither known nor said, and that would swamp the loss.
        losses = tf.reduce_sum(tf.where(found > MASKED / 2, -found, 0.0), 2)
        sums = {"loss": tf.reduce_sum(losses * counted), "tokens": tf.reduce_sum(counted)}
        if training:
            return sums
        own = self._tracked(read, batch, tf.zeros_like(labelled)).keys[:, 1:]
        right = tf.cast(tf.reduce_all(self._agrees(own, labels), 2), tf.float32)
        return sums | {"correct": tf.reduce_sum(right * counted), "examples": sums["tokens"]}

    def outcomes(self, batch: Batch) -> tuple[tuple[tf.Tensor, tf.Tensor], ...]:
        """Returns the log-probability of each labelled form, and whether it was right.

        The same follows for each change that still stood at the next label.
        """
        counted = (batch["labelled"] > 0) & (batch["real"] > 0)[:, None]
        forms = self._tracked(self._read(batch, False), batch, tf.zeros_like(counted))
        keys, log_probs = forms.keys[:, 1:], forms.log_probs[:, 1:]
        right = self._agrees(keys, batch["labels"])
        later_keys, later_right, judged = (
            tf.gather(x, next_labelled(counted), batch_dims=1) for x in (keys, right, counted)
        )
        changed = tf.not_equal(keys, forms.keys[:, :-1]) & tf.equal(keys, later_keys)
        changed &= judged[:, :, None]
        return (
            (tf.reduce_sum(log_probs, 2)[counted], tf.reduce_all(right, 2)[counted]),
            (log_probs[changed], later_right[changed]),
        )

    def _read(self, batch: Batch, training: bool) -> _Read:
        head, tables, counts = self._head, self._tables, tf.reduce_max(batch["ends"], 1)
        room = tf.shape(batch["facts"])[1]
        pack, _ = self._packing(tf.sequence_mask(counts, room))
        sizes = tf.fill(tf.shape(counts), room) if self._fixed_shapes else counts
        ends = tf.maximum(batch["ends"], 1) + tf.cumsum(sizes, exclusive=True)[:, None]

        holds = tf.constant(tables.holds, tf.float32)
        if training:  # so that the head learns to copy values that it does not know
            draws = keras.random.uniform(tables.hidden.shape, seed=head.seeds)
            holds *= tf.cast(draws >= tables.hidden, tf.float32)[:, None]
        facts = Facts.unpack(batch["facts"])
        # No two conversations may share a step, as neighbours in one step see each other.
        apart = facts.step + (stored.LONGEST + 1) * tf.range(tf.size(counts))[:, None]
        padding = ~tf.sequence_mask(counts, room)
        facts = Facts(*map(pack, facts._replace(step=tf.where(padding, -2, apart))))
        mentions = find_mentions(facts, tables, holds)
        features = stored.dequantised(pack(batch["features"]))
        vectors = head.read(features, facts, mentions, training)
        return _Read(head.context(vectors, facts, mentions), ends, head.known_values(), holds)

    def _tracked(self, read: _Read, batch: Batch, forced: tf.Tensor) -> Slots:
        """Tracks each conversation, and takes the label instead at the steps that are `forced`.

        Returns the first form and that after each step. Each field is [batch, 1 + steps, slots].
        """
        first, steps = Slots.given(batch["first"]), tf.shape(forced)[1]
        read = tf.nest.map_structure(tf.stop_gradient, read)

        def advance(step: tf.Tensor, forms: Slots) -> tuple[tf.Tensor, Slots]:
            old, ends, horizon, gold, is_forced = tf.nest.map_structure(
                lambda x: tf.gather(x, step, axis=1),
                (forms, read.ends, batch["ends"], batch["labels"][..., 0], forced),
            )
            window = window_of(read.context, ends, horizon[:, None] + tf.zeros_like(old.keys))
            keys, *chances = self._head.edits(window, old, read.values, read.holds, False).best()
            new = old.edited(tf.where(is_forced[:, None], gold, keys), *chances)
            is_next = (tf.range(steps + 1) == step + 1)[:, None]
            return step + 1, tf.nest.map_structure(
                lambda x, each: tf.ensure_shape(tf.where(is_next, x[:, None], each), each.shape),
                new,
                forms,
            )

        forms = Slots(*(x[:, None] + tf.zeros([steps + 1, 1], x.dtype) for x in first))
        tracked: Slots = tf.while_loop(lambda step, _: step < steps, advance, (0, forms))[1]
        return tracked

    def _agrees(self, forms: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        """Returns bool[batch, steps, slots]. The items of a list may be in any of its slots."""
        same = tf.reduce_any(tf.equal(forms[:, :, :, None, None], labels[:, :, None]), 4)
        same &= self._tables.siblings  # [batch, steps, the form's slots, the label's]
        wanted = tf.reduce_any(same, 3) | (forms == UNSET)
        found = tf.reduce_any(same, 2) | (labels[..., 0] == UNSET)
        wrong = tf.cast(~(wanted & found), tf.float32)
        return tf.matmul(wrong, self._tables.siblings.astype("float32")) == 0

    def _packing(self, real: tf.Tensor) -> tuple[Callable[[tf.Tensor], tf.Tensor], ...]:
        """Returns functions to and from rows, which leave out what is not `real` where they can."""
        if self._fixed_shapes:
            return (
                lambda x: tf.reshape(x, [-1, *x.shape[2:]]),
                lambda x: tf.reshape(x, [*keras.ops.shape(real), x.shape[1]]),
            )
        where = tf.cast(tf.where(real), tf.int32)
        return (
            lambda x: tf.gather_nd(x, where),
            lambda x: tf.scatter_nd(where, x, [*keras.ops.shape(real), x.shape[1]]),
        )


def _ages(old: tf.Tensor) -> tf.Tensor:
    """Takes the keys before each step, [batch, steps, slots], and returns how old each is."""
    padded = tf.concat([tf.repeat(old[:, :1], OLDEST, axis=1), old], 1)
    ages = OLDEST + tf.zeros_like(old)
    for age in range(OLDEST - 1, 0, -1):
        ages = tf.where(tf.not_equal(padded[:, OLDEST - age : -age], old), age, ages)
    return ages
