"""Lets an export of release 0.1.0, whose graph never refuses, refuse by its confidence."""

from typing import Any

import tensorflow as tf

from worldstep.models.saved.abstention import abstaining
from worldstep.models.saved.serving import Outputs


def follow_and_refuse(
    signatures: Any, greedy: bool, threshold: float, state: tf.Tensor, instructions: tf.Tensor
) -> Outputs:
    """Returns what a new export's `follow` does."""
    found = signatures["follow_greedy" if greedy else "follow"](
        state=state, instructions=instructions
    )
    found |= {
        "abstained": tf.zeros_like(instructions, tf.bool),
        "reasons": tf.zeros_like(instructions),
    }
    doubted = tf.reduce_any(found["confidence"] < threshold, axis=1) & found["valid"]
    if not len(where := tf.where(doubted)):
        return dict(found)

    def answer(states: tf.Tensor, texts: tf.Tensor, rows: tf.Tensor, wanted: tf.Tensor) -> Outputs:
        texts = tf.where(tf.gather(wanted, rows), texts, "")
        said = tf.RaggedTensor.from_value_rowids(texts, rows, tf.size(states))
        outputs = signatures["follow_greedy"](state=states, instructions=said.to_tensor(""))
        is_turn = tf.sequence_mask(said.row_lengths())
        flat = {name: x if name == "valid" else x[is_turn] for name, x in outputs.items()}
        return flat | {"reasons": tf.zeros_like(texts)}

    # A beam spreads one turn's doubt over the others, so these rows are run again without it.
    said = tf.gather_nd(instructions, where)
    rows = tf.repeat(tf.range(len(said)), said.shape[1])
    inputs = tf.gather_nd(state, where), tf.reshape(said, [-1]), rows, tf.ones(len(said), tf.bool)
    again = abstaining(answer, *inputs, tf.constant(threshold, tf.float32))
    return {
        name: tf.tensor_scatter_nd_update(x, where, tf.reshape(again[name], [-1, *x.shape[1:]]))
        for name, x in found.items()
    }
