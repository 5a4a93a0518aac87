"""Saves a task as a SavedModel that takes text and returns text, and needs no worldstep."""

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from worldstep.data.episode import Episode
from worldstep.models.saved.abstention import abstaining
from worldstep.models.saved.constants import merge_constants
from worldstep.models.saved.dev_threshold import dev_threshold
from worldstep.models.saved.loaded import OWN_DEFAULT, WITH_OPTIONS
from worldstep.models.saved.serving import Outputs, answer_rows
from worldstep.models.saved.warm_up import write_warm_up
from worldstep.models.task import InstructionTask
from worldstep.models.weight_names import named_weights

_STATES = tf.TensorSpec([None], tf.string, name="state")
_INSTRUCTIONS = tf.TensorSpec([None, None], tf.string, name="instructions")
_EXAMPLES = tf.TensorSpec([None], tf.string, name="examples")
# Ragged, so that neither a missing value nor a long list affects the other examples.
_TEXTS = tf.io.RaggedFeature(tf.string, row_splits_dtype=tf.int64)
_GREEDY = tf.TensorSpec([], tf.bool, name="greedy")
_MIN_CONFIDENCE = tf.TensorSpec([], tf.float32, name="min_confidence")
_FLAG = tf.TensorSpec([], tf.bool)
# The first four tensors that `answer_rows` takes.
_ROWS = [tf.TensorSpec([None], dtype) for dtype in (tf.string, tf.string, tf.int32, tf.bool)]


def export(task: InstructionTask, folder: str, dev: Iterable[Episode] = ()) -> float:
    """Writes the signatures `follow`, `follow_greedy`, `follow_with_options` and `serving_default`.

    Returns the confidence below which they refuse by default. A model that acts decides for itself
    whether an instruction applies, and gets 0. One that writes states takes it from `dev`.
    """

    # Each of these functions is traced once, and shared by the signatures.
    @tf.function(input_signature=[*_ROWS, *[_FLAG] * 3], autograph=False)
    def run(*inputs: tf.Tensor) -> Outputs:
        return answer_rows(task, *inputs)

    own = 0.0 if task.acts else dev_threshold(task, lambda *x: run(*x, False, True, False), dev)

    @tf.function(input_signature=[*_ROWS, _FLAG, _FLAG, _MIN_CONFIDENCE], autograph=False)
    def answer(*inputs: tf.Tensor) -> Outputs:
        states, texts, rows, well_formed, last_only, greedy, asked = inputs
        threshold = tf.where(asked < 0, own, asked)
        # With a beam, one bad instruction lowers the confidence of the turns before it.
        flags = last_only & (threshold == 0), greedy | (threshold > 0), asked != 0
        return abstaining(lambda *x: run(*x, *flags), states, texts, rows, well_formed, threshold)

    @tf.function(
        input_signature=[_STATES, _INSTRUCTIONS, _GREEDY, _MIN_CONFIDENCE], autograph=False
    )
    def follow_with_options(
        state: tf.Tensor, instructions: tf.Tensor, greedy: tf.Tensor, min_confidence: tf.Tensor
    ) -> Outputs:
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
        outputs = answer(state, texts, where[:, 0], well_formed, False, greedy, min_confidence)

        latest = tf.cumsum(tf.reshape(tf.cast(kept, tf.int32), [-1])) - 1
        latest = tf.reshape(latest, [rows, turns + 1])[:, :turns]
        valid, blank = outputs["valid"], blank[:, :turns]
        certain = tf.cast(valid, tf.float32)[:, None]
        if_blank = {"actions": "", "confidence": certain, "abstained": False, "reasons": ""}
        return {"states": tf.gather(outputs["states"], latest), "valid": valid} | {
            name: tf.where(blank, value, tf.gather(outputs[name], latest))
            for name, value in if_blank.items()
        }

    def following(greedy: bool) -> Any:
        def follow(state: tf.Tensor, instructions: tf.Tensor) -> Any:
            return follow_with_options(state, instructions, greedy, OWN_DEFAULT)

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
        rows = texts.value_rowids()
        outputs = answer(state, texts.values, rows, one_state, True, False, OWN_DEFAULT)
        last = texts.row_limits() - 1
        return {
            "answer": task.codec.comparable(tf.gather(outputs[task.world.scored_by], last)),
            "confidence": tf.gather(outputs["confidence"], last),
            "valid": outputs["valid"],
        }

    # Keras's own archive would store every weight twice.
    module = tf.Module()
    module.weights = {name: weight.value for name, weight in named_weights(task.served).items()}
    module.tables = task.resources
    signatures = {
        "follow": following(greedy=False),
        "follow_greedy": following(greedy=True),
        WITH_OPTIONS: follow_with_options,
        "serving_default": serving_default,
    }
    tf.saved_model.save(module, folder, signatures)
    merge_constants(folder)
    write_warm_up(folder, task.world.example_state, " ".join(task.words[-3:]) or "wait")
    return own
