"""Leaves out the turns whose confidence is below a threshold, inside a graph."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from worldstep.data.episode import NO_STATE
from worldstep.models.saved.serving import OF_A_TURN, Outputs, unanswered

# Takes `answer_rows`'s states, instructions, rows and well_formed, and returns its outputs.
Answer = Callable[[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor], Outputs]

_NOTHING_DONE = "Nothing was done. "
_INVALID = "The model wrote no valid state, or the turn is too long for it to read."
_WHY = ". The instruction may be unclear, or impossible in this state."


def abstaining(
    answer: Answer,
    states: tf.Tensor,
    instructions: tf.Tensor,
    rows: tf.Tensor,
    well_formed: tf.Tensor,
    threshold: tf.Tensor,
) -> Outputs:
    """Returns `answer`'s outputs without the doubtful turns, and `abstained` to mark every refusal.

    Later turns must not build on a doubtful one, so its row is run again without it. A clear
    instruction can be unusual after the turns before it, as when it is given twice. So the turn is
    also run alone, and keeps the confidence that it has there, if it leads to the same state.

    `answer` is called in one place only, since a graph is optimised anew for each.
    """
    batch, turns = tf.size(states), tf.size(instructions)
    index = tf.range(turns)
    is_first = rows != tf.pad(rows, [[1, 0]], constant_values=-1)[:-1]

    def run(
        doubts: tf.Tensor, wanted: tf.Tensor, said: tf.Tensor, sure: tf.Tensor, old: Any
    ) -> Any:
        """`doubts` marks at most one turn of each row. `sure` is -1 for a turn not yet checked."""
        where = tf.where(doubts)
        before = tf.where(is_first, tf.gather(states, rows), tf.roll(old["states"], 1, 0))
        found = answer(
            tf.concat([states, tf.gather_nd(before, where)], 0),
            tf.concat([tf.where(doubts, "", said), tf.gather_nd(said, where)], 0),
            tf.concat([rows, batch + tf.range(tf.size(where))], 0),
            tf.concat([wanted, tf.gather_nd(doubts, where)], 0),
        )
        agrees = found["states"][turns:] == tf.gather_nd(old["states"], where)
        alone = tf.where(agrees & found["valid"][batch:], found["confidence"][turns:], 0.0)
        best = tf.maximum(alone, tf.gather_nd(old["confidence"], where))
        sure = tf.tensor_scatter_nd_update(sure, where, best)

        dropped = doubts & (sure < threshold)
        replaced = tf.gather(wanted & ~in_row(doubts & ~dropped), rows)
        new = {name: tf.where(replaced, found[name][:turns], old[name]) for name in OF_A_TURN}
        new["valid"] = old["valid"] | found["valid"][:batch]
        said = tf.where(dropped, "", said)

        low = (new["confidence"] < threshold) & (sure < 0) & (said != "") & (new["reasons"] == "")
        low &= tf.gather(new["valid"], rows)
        first = tf.math.unsorted_segment_min(tf.where(low, index, turns), rows, batch)
        doubts = index == tf.gather(first, rows)
        return doubts, in_row(doubts), said, sure, new

    def in_row(marks: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(tf.cast(marks, tf.int32), rows, batch) > 0

    start = (
        tf.zeros([turns], tf.bool),
        well_formed,
        instructions,
        tf.fill([turns], -1.0),
        unanswered(instructions) | {"valid": tf.zeros([batch], tf.bool)},
    )
    *_, sure, found = tf.while_loop(
        lambda _, wanted, *__: tf.reduce_any(wanted),
        run,
        start,
        shape_invariants=tf.nest.map_structure(lambda _: tf.TensorShape([None]), start),
    )
    figures = tf.as_string(sure, precision=2), tf.as_string(threshold, shortest=True)
    doubt = tf.strings.join(["The confidence is ", figures[0], ", below ", figures[1], _WHY])
    reasons = tf.where((sure >= 0) & (sure < threshold), doubt, found["reasons"])
    invalid = tf.where(
        (found["states"] == NO_STATE) & tf.gather(found["valid"], rows), _INVALID, ""
    )
    return dict(found) | {
        "confidence": tf.where(sure >= 0, sure, found["confidence"]),
        "abstained": reasons != "",
        "reasons": tf.where(reasons != "", _NOTHING_DONE + reasons, invalid),
    }
