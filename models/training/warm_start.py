"""Starts training from earlier weights. Words are matched by name, so the data may differ."""

import os

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from worldstep.data.errors import InputError
from worldstep.models.saved.card import ModelCard, find_export
from worldstep.models.task import InstructionTask
from worldstep.models.training.checkpoints import SUFFIX, Arrays, Checkpoint


def load_earlier_weights(task: InstructionTask, source: str) -> int:
    """Copies weights into `task` by position, and returns how many of its words are new.

    `source` is a checkpoint file, or anything that `worldstep.load` accepts.
    """
    words, values = _from_checkpoint(source) if source.endswith(SUFFIX) else _from_export(source)
    variables, by_word = task.served.weights, set(map(id, task.word_weights()))
    added = set(map(id, task.added_weights()))
    if len(values) == len(variables) - len(added):
        variables = [variable for variable in variables if id(variable) not in added]
    if len(values) != len(variables):
        raise _mismatch_error(
            source, f"it has {len(values)} weights, and this one {len(variables)}"
        )
    places = {word: row for row, word in enumerate(words)}
    shared = [(row, places[word]) for row, word in enumerate(task.words) if word in places]
    for variable, value in zip(variables, values, strict=True):
        if id(variable) in by_word and value.shape[1:] == tuple(variable.shape[1:]):
            value = _rearranged(value, variable.numpy(), shared, len(words))
        if value.shape != tuple(variable.shape):
            raise _mismatch_error(
                source, f"{variable.path} is {value.shape}, not {tuple(variable.shape)}"
            )
        variable.assign(value)
    return len(task.words) - len(shared)


def _rearranged(
    old: NDArray[np.float32],
    new: NDArray[np.float32],
    shared: list[tuple[int, int]],
    old_words: int,
) -> NDArray[np.float32]:
    if len(old) < old_words:
        return old
    for row, old_row in shared:
        new[row] = old[old_row]
    if len(old) > old_words:  # the last row is the unknown word's
        new[-1] = old[-1]
    return new


def _from_checkpoint(path: str) -> tuple[list[str], Arrays]:
    saved = Checkpoint.load(path)
    return saved.facts["words"], saved.arrays["weights"][: saved.facts["served_weights"]]


def _from_export(model: str) -> tuple[list[str], Arrays]:
    export = find_export(model)
    try:
        reader = tf.train.load_checkpoint(os.path.join(export, "variables", "variables"))
        values: Arrays = []
        while reader.has_tensor(key := f"weights/{len(values)}/.ATTRIBUTES/VARIABLE_VALUE"):
            values.append(reader.get_tensor(key))
    except (tf.errors.OpError, ValueError, IndexError) as error:
        raise InputError(f"{export}: its weights do not load ({error})") from None
    return ModelCard.load(export).words, values


def _mismatch_error(source: str, cause: str) -> InputError:
    return InputError(f"train.start_from: {source} is another kind or size of model: {cause}")
