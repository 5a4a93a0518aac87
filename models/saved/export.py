"""Saves a task as a SavedModel that takes text and returns text, and needs no worldstep."""

from typing import Any

import tensorflow as tf

from worldstep.models.saved.constants import merge_constants
from worldstep.models.saved.serving import answer_rows
from worldstep.models.saved.warm_up import write_warm_up
from worldstep.models.task import InstructionTask

_STATES = tf.TensorSpec([None], tf.string, name="state")
_INSTRUCTIONS = tf.TensorSpec([None, None], tf.string, name="instructions")
_EXAMPLES = tf.TensorSpec([None], tf.string, name="examples")
# Ragged, so that neither a missing value nor a long list affects the other examples.
_TEXTS = tf.io.RaggedFeature(tf.string, row_splits_dtype=tf.int64)
_ROWS = [  # the tensors that `answer_rows` takes
    *(tf.TensorSpec([None], dtype) for dtype in (tf.string, tf.string, tf.int32, tf.bool)),
    *[tf.TensorSpec([], tf.bool)] * 2,
]

Outputs = dict[str, tf.Tensor]


def export(task: InstructionTask, folder: str) -> None:
    """Writes the signatures `follow`, `follow_greedy` and `serving_default`."""

    # Traced once, and shared by the signatures.
    @tf.function(input_signature=_ROWS, autograph=False)
    def answer(*inputs: tf.Tensor) -> Outputs:
        return answer_rows(task, *inputs)

    def following(greedy: bool) -> Any:
        def follow(state: tf.Tensor, instructions: tf.Tensor) -> Outputs:
            rows, turns = tf.unstack(tf.shape(instructions))
            cause = "state and instructions must have the same number of rows"
            with tf.control_dependencies([tf.Assert(tf.size(state) == rows, [cause])]):
                # A blank turn at the end gives every row a first turn.
                texts = tf.pad(tf.strings.strip(instructions), [[0, 0], [0, 1]], constant_values="")
            # Blank turns are padding. They are not run, but for the first, which yields a state.
            blank = texts == ""
            kept = ~blank | (tf.range(turns + 1) == 0)
            where = tf.cast(tf.where(kept), tf.int32)
            texts, well_formed = tf.gather_nd(texts, where), tf.ones([rows], tf.bool)
            outputs = answer(state, texts, where[:, 0], well_formed, False, greedy)

            latest = tf.cumsum(tf.reshape(tf.cast(kept, tf.int32), [-1])) - 1
            latest = tf.reshape(latest, [rows, turns + 1])[:, :turns]
            valid, blank = outputs["valid"], blank[:, :turns]
            certain = tf.cast(valid, tf.float32)[:, None]
            return {
                "states": tf.gather(outputs["states"], latest),
                "actions": tf.where(blank, "", tf.gather(outputs["actions"], latest)),
                "confidence": tf.where(blank, certain, tf.gather(outputs["confidence"], latest)),
                "valid": valid,
            }

        return tf.function(follow, [_STATES, _INSTRUCTIONS], autograph=False)

    @tf.function(input_signature=[_EXAMPLES], autograph=False)
    def serving_default(examples: tf.Tensor) -> Outputs:
        features = tf.io.parse_example(examples, {"state": _TEXTS, "instructions": _TEXTS})
        states, size = features["state"], tf.size(examples)
        state = tf.strings.unsorted_segment_join(states.values, states.value_rowids(), size)
        one_state = states.row_lengths() == 1
        # Blank instructions are dropped, and an example that has no other gets one back.
        texts = tf.strings.strip(features["instructions"])
        texts = tf.ragged.boolean_mask(texts, texts != "")
        blank = tf.ragged.boolean_mask(tf.fill([size, 1], ""), texts.row_lengths()[:, None] == 0)
        texts = tf.concat([texts, blank], axis=1).with_row_splits_dtype(tf.int32)
        outputs = answer(state, texts.values, texts.value_rowids(), one_state, True, False)
        last = texts.row_limits() - 1
        return {
            "answer": task.codec.comparable(tf.gather(outputs[task.world.scored_by], last)),
            "confidence": tf.gather(outputs["confidence"], last),
            "valid": outputs["valid"],
        }

    # Keras's own archive would store every weight twice.
    module = tf.Module()
    module.weights = [weight.value for weight in task.served.weights]
    module.tables = task.resources
    signatures = {
        "follow": following(greedy=False),
        "follow_greedy": following(greedy=True),
        "serving_default": serving_default,
    }
    tf.saved_model.save(module, folder, signatures)
    merge_constants(folder)
    write_warm_up(folder, task.world.example_state, " ".join(task.words[-3:]) or "wait")
