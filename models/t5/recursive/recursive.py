"""Recursive T5 reads its own last state and one instruction, and writes what changed.

It also reads the earlier steps, newest first, each with the old values of what it changed. That is
enough to undo a step, or to tell what "it" refers to.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from worldstep.data.episode import NO_STATE
from worldstep.data.records.batches import Batch
from worldstep.data.records.manifest import Manifest
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.models.t5.config import T5Config
from worldstep.models.t5.recursive.mirroring import with_mirror_images
from worldstep.models.t5.recursive.task import FAILED, Pairs, TextToTextTask
from worldstep.models.t5.task import repeated_over_padding
from worldstep.models.task import Answers

_MARKERS = 3  # in an input with no earlier step, with the stop token


class History(NamedTuple):
    """The steps taken so far. The texts are spelled, string[batch, steps shown], newest first."""

    steps: tf.Tensor  # int32[batch]
    instructions: tf.Tensor
    old_values: tf.Tensor


class RecursiveTask(TextToTextTask):
    """Trains on gold states, and at inference loops over its own."""

    shuffle_buffer = 4000

    def __init__(self, config: T5Config, world: BaseWorld, manifest: Manifest) -> None:
        super().__init__(config, world, manifest)
        self.form = f"The model reads its last state, and writes {self.notation.writes}."

    def pairs(self, parsed: Batch) -> Pairs:
        where = tf.cast(tf.where(parsed["instructions"] != ""), tf.int32)
        rows, turn = where[:, 0], where[:, 1]
        states = self.stored_states(parsed["states"])
        before, after = tf.gather_nd(states, where), tf.gather_nd(states[:, 1:], where)
        said = self.spell_instructions(tf.gather_nd(parsed["instructions"], where))
        # An episode's turns are consecutive examples. What lies further back is never shown.
        earlier = tf.maximum(
            tf.range(tf.size(rows))[:, None] - 1 - tf.range(self.config.history), 0
        )
        old_values = self._changes(after, before)
        history = History(turn, tf.gather(said, earlier), tf.gather(old_values, earlier))
        return Pairs(rows, self._input(before, said, history), self._changes(before, after))

    def training_examples(self, records: Batch) -> Batch:
        if self.config.mirror and isinstance(self.world, World) and self.world.mirror_words:
            records = with_mirror_images(self.world, records, self.config.earlier_instructions)
            examples = self.examples(records)
            kept = tf.boolean_mask(records["kept"], records["instructions"] != "")
            return {name: tf.boolean_mask(values, kept) for name, values in examples.items()}
        return self.examples(records)

    def token_counts(self, parsed: Batch) -> tf.Tensor:
        rows, inputs, targets = self.pairs(parsed)
        counts = tf.maximum(self.count_tokens(inputs), self.count_tokens(targets)) + 1
        return tf.math.unsorted_segment_max(counts, rows, tf.size(parsed["id"]))

    def accepts(self, state: tf.Tensor, instructions: tf.Tensor) -> tf.Tensor:
        first = self.count_tokens(self.vocabulary.state(self.notation.write(state)[0]))
        longest = tf.reduce_max(self.count_tokens(self.spell_instructions(instructions)), axis=1)
        return first + longest + _MARKERS <= self.input_limit

    def follow(
        self, state: tf.Tensor, instructions: tf.Tensor, wanted: tf.Tensor, greedy: tf.Tensor
    ) -> Answers:
        first, readable = self.notation.write(state)
        asked = instructions != ""

        def take_turn(index: tf.Tensor, current: tf.Tensor, history: History, *found: Any) -> Any:
            where = tf.where(asked[:, index] & readable)

            def own(values: tf.Tensor) -> tf.Tensor:
                return tf.gather_nd(values, where)

            def updated(values: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
                return tf.ensure_shape(
                    tf.tensor_scatter_nd_update(values, where, new), values.shape
                )

            after, longer, text, score = self._step(
                own(current), own(instructions[:, index]), History(*map(own, history))
            )
            return (
                index + 1,
                updated(current, after),
                History(*map(updated, history, longer)),
                found[0].write(index, updated(tf.fill(tf.shape(first), NO_STATE), text)),
                found[1].write(index, updated(tf.zeros(tf.shape(first)), tf.exp(score))),
            )

        turns, blank = tf.shape(asked)[1], tf.fill([tf.size(first), self.config.history], "")
        start = History(tf.zeros_like(first, tf.int32), blank, blank)
        arrays = (
            tf.TensorArray(kind, turns, element_shape=[None]) for kind in ("string", "float32")
        )
        *_, states, confidence = tf.while_loop(
            lambda index, *_: index < turns, take_turn, (0, first, start, *arrays)
        )
        return Answers(
            repeated_over_padding(self.codec.format(state), tf.transpose(states.stack()), asked),
            tf.zeros_like(instructions),
            tf.transpose(confidence.stack()),
        )

    def _step(
        self, before: tf.Tensor, instruction: tf.Tensor, history: History
    ) -> tuple[tf.Tensor, History, tf.Tensor, tf.Tensor]:
        """Returns the next state and history, that state for the user, and its log-probability.

        After an output that gives no valid state, the model goes on from the last valid one.
        """
        shown, said = self.notation.shown(before), self.spell_instructions(instruction)
        changes, score = self.write(self._input(shown, said, history))
        after = self.notation.apply(before, changes)
        text, valid = self.notation.read(after, self.codec)
        valid &= score > FAILED
        after = tf.where(valid, after, before)
        newest = said, self._changes(self.notation.shown(after), shown)
        longer = (
            tf.concat([new[:, None], old], axis=1)[:, : self.config.history]
            for new, old in zip(newest, history[1:], strict=True)
        )
        return after, History(history.steps + 1, *longer), tf.where(valid, text, NO_STATE), score

    def _changes(self, before: tf.Tensor, after: tf.Tensor) -> tf.Tensor:
        return self.vocabulary.state(self.notation.changes(before, after))

    def _input(self, state: tf.Tensor, said: tf.Tensor, history: History) -> tf.Tensor:
        words, age = self.vocabulary, tf.range(self.config.history)
        number = history.steps[:, None] - age
        recalled = f" {words.earlier_marker} " + history.instructions
        recalled = tf.where(age < self.config.earlier_instructions, recalled, "")
        steps = " " + words.step_marker(number) + " " + history.old_values + recalled
        parts = [words.instruction_marker, said, words.state_marker, words.state(state)]
        return tf.strings.join(parts, " ") + tf.strings.reduce_join(
            tf.where(number > 0, steps, ""), axis=1
        )
