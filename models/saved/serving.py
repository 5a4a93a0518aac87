"""Answers a batch of text inside a graph, so that no row can fail the batch or inflate it."""

from typing import Any

import tensorflow as tf

from worldstep.data.episode import NO_STATE
from worldstep.data.records.tokenizer import word_counts
from worldstep.data.utils.limits import MAX_TURNS, MAX_WORDS
from worldstep.data.worlds.base import World
from worldstep.data.worlds.layout import Row
from worldstep.models.policy import distinct_rows
from worldstep.models.task import InstructionTask

Outputs = dict[str, tf.Tensor]

# The outputs that have a value for each turn, with that of a row that is not run.
OF_A_TURN = {"states": NO_STATE, "actions": "", "confidence": 0.0, "reasons": ""}
_BATCHED_WORDS = 128  # A row with a longer instruction runs alone, as attention is quadratic.
_TURN_BUCKETS = (8, 32, 128, 512, 2048)  # A row is padded only to the turns of its own bucket.


def answer_rows(
    task: InstructionTask,
    states: tf.Tensor,
    instructions: tf.Tensor,
    rows: tf.Tensor,
    well_formed: tf.Tensor,
    last_only: tf.Tensor,
    greedy: tf.Tensor,
    refusing: tf.Tensor,
) -> Outputs:
    """Runs rows of like size together. A row that is bad or over a limit is not run.

    Args:
        task: The model.
        states: string[batch], each row's first state.
        instructions: string[turns], those of all the rows, in order. A blank one changes nothing.
        rows: int32[turns], the row of each instruction. Every row has at least one.
        well_formed: bool[batch], false for the rows that the caller has found to be bad.
        last_only: A scalar, true if only each row's last answer will be read.
        greedy: A scalar that switches off any beam.
        refusing: A scalar, false to make the model guess at what it would refuse.

    Returns:
        Those of `OF_A_TURN`, each [turns], and `valid`, bool[batch].
    """
    batch = tf.size(states)
    layout = task.world.layout if isinstance(task.world, World) else None
    turns = tf.math.unsorted_segment_sum(tf.ones_like(rows), rows, batch)
    starts = tf.cumsum(turns, exclusive=True)
    # Counting is slow, and a text of few bytes has few words.
    long = tf.where(tf.strings.length(instructions) > _BATCHED_WORDS, instructions, "")
    words = tf.math.unsorted_segment_max(word_counts(long), rows, batch)

    runnable = tf.where(well_formed & (words <= MAX_WORDS) & (turns <= MAX_TURNS))
    alone = tf.where(words > _BATCHED_WORDS, tf.range(batch), -1)
    keys = tf.stack([task.codec.slots(states), tf.searchsorted(_TURN_BUCKETS, turns), alone], 1)
    groups, group_of = distinct_rows(tf.gather_nd(keys, runnable))

    def answer_group(index: tf.Tensor, answers: Outputs, valid: tf.Tensor) -> Any:
        members = _select(runnable[:, 0], group_of == index)
        slots = layout.slots if isinstance(layout, Row) else groups[index, 0]
        state, good = task.codec.parse(tf.gather(states, members), slots)
        counts = tf.gather(turns, members)
        turn = tf.range(tf.reduce_max(counts))
        # [members, turns]: each turn's index in `instructions`, or -1 for padding.
        places = tf.where(turn < counts[:, None], tf.gather(starts, members)[:, None] + turn, -1)
        texts = tf.where(places >= 0, tf.gather(instructions, tf.maximum(places, 0)), "")
        good &= task.accepts(state, texts)
        members, state, texts, places = (_select(x, good) for x in (members, state, texts, places))

        def run() -> Outputs:
            last = places == tf.reduce_max(places, axis=1, keepdims=True)
            found, reasons = task.answer(state, texts, last | ~last_only, greedy, refusing)
            where = _select(places[:, :, None], places >= 0)
            return {
                name: tf.tensor_scatter_nd_update(answers[name], where, _select(x, places >= 0))
                for name, x in (found._asdict() | {"reasons": reasons}).items()
            }

        answers = tf.cond(tf.reduce_any(good), run, lambda: answers)
        valid = tf.tensor_scatter_nd_update(valid, members[:, None], _select(good, good))
        return index + 1, answers, valid

    _, answers, valid = tf.while_loop(
        lambda index, *_: index < tf.shape(groups)[0],
        answer_group,
        (0, unanswered(instructions), tf.zeros_like(states, tf.bool)),
        parallel_iterations=1,  # Groups that ran side by side would add up their memory.
    )
    return {**answers, "valid": valid}


def unanswered(instructions: tf.Tensor) -> Outputs:
    return {name: tf.fill(tf.shape(instructions), value) for name, value in OF_A_TURN.items()}


def _select(values: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Does what `tf.boolean_mask` does, in two ops rather than a dozen."""
    return tf.gather_nd(values, tf.where(mask))
