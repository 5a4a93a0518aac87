"""Saves a task as a SavedModel that takes text and returns text, and needs no worldstep."""

from typing import Any

import tensorflow as tf

from worldstep.data.episode import NO_STATE
from worldstep.data.worlds.spelling import Row
from worldstep.models.task import Answers, Task
from worldstep.models.warm_up import write_warm_up

_STATES = tf.TensorSpec([None], tf.string, name="state")
_INSTRUCTIONS = tf.TensorSpec([None, None], tf.string, name="instructions")
_WANTED = tf.TensorSpec([None, None], tf.bool)
_GREEDY = tf.TensorSpec([], tf.bool)
_EXAMPLES = tf.TensorSpec([None], tf.string, name="examples")
_FEATURES = {
    "state": tf.io.FixedLenFeature([], tf.string, default_value=NO_STATE),
    "instructions": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
}


def export(task: Task, folder: str) -> None:
    # Traced once, and shared by the signatures.
    @tf.function(input_signature=[_STATES, _INSTRUCTIONS, _WANTED, _GREEDY], autograph=False)
    def answer(
        state: tf.Tensor, instructions: tf.Tensor, wanted: tf.Tensor, greedy: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        answers, valid = _answer(task, state, instructions, wanted, greedy)
        return answers._asdict() | {"valid": valid}

    def following(greedy: bool) -> Any:
        def follow(state: tf.Tensor, instructions: tf.Tensor) -> dict[str, tf.Tensor]:
            said = _tidy(instructions)
            outputs = answer(state, said, tf.ones_like(said, tf.bool), greedy)
            turns = tf.shape(instructions)[1]
            return {name: x if name == "valid" else x[:, :turns] for name, x in outputs.items()}

        return tf.function(follow, [_STATES, _INSTRUCTIONS], autograph=False)

    @tf.function(input_signature=[_EXAMPLES], autograph=False)
    def serving_default(examples: tf.Tensor) -> dict[str, tf.Tensor]:
        features = tf.io.parse_example(examples, _FEATURES)
        said = _tidy(features["instructions"])
        turn = tf.range(tf.shape(said)[1])
        last = tf.reduce_max(tf.where(said != "", turn, 0), axis=1)
        outputs = answer(features["state"], said, turn == last[:, None], False)
        return {
            "answer": tf.gather(outputs[task.world.scored_by], last, batch_dims=1),
            "confidence": tf.gather(outputs["confidence"], last, batch_dims=1),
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
    write_warm_up(folder, task.world.example_state, " ".join(task.words[-3:]) or "wait")


def _tidy(instructions: tf.Tensor) -> tf.Tensor:
    """Blank instructions become padding, and there is at least one turn."""
    missing = tf.maximum(1 - tf.shape(instructions)[1], 0)
    return tf.pad(tf.strings.strip(instructions), [[0, 0], [0, missing]], constant_values="")


def _answer(
    task: Task, text: tf.Tensor, instructions: tf.Tensor, wanted: tf.Tensor, greedy: tf.Tensor
) -> tuple[Answers, tf.Tensor]:
    """Runs the rows of each grid size together. Bad rows are not run, and get no state."""
    layout = task.world.layout
    slots = task.codec.slots(text)
    sizes = tf.unique(slots).y

    def one_size(index: tf.Tensor, answers: Answers, valid: tf.Tensor) -> Any:
        rows = tf.where(slots == sizes[index])
        size = layout.slots if isinstance(layout, Row) else sizes[index]
        state, good = task.codec.parse(tf.gather_nd(text, rows), size)
        good &= task.accepts(state, tf.gather_nd(instructions, rows))
        rows, state = tf.boolean_mask(rows, good), tf.boolean_mask(state, good)

        def run() -> Answers:
            said, asked = tf.gather_nd(instructions, rows), tf.gather_nd(wanted, rows)
            found = task.follow(state, said, asked, greedy)
            return Answers(*map(tf.tensor_scatter_nd_update, answers, [rows] * len(found), found))

        answers = tf.cond(tf.reduce_any(good), run, lambda: answers)
        return (
            index + 1,
            answers,
            tf.tensor_scatter_nd_update(valid, rows, tf.boolean_mask(good, good)),
        )

    shape = tf.shape(instructions)
    blank = Answers(tf.fill(shape, NO_STATE), tf.fill(shape, ""), tf.zeros(shape))
    _, answers, valid = tf.while_loop(
        lambda index, *_: index < tf.size(sizes), one_size, (0, blank, tf.zeros_like(text, tf.bool))
    )
    return answers, valid
