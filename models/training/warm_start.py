"""Starts training from earlier weights. Words are matched by name, so the data may differ."""

import os
import re

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from worldstep.data.errors import InputError
from worldstep.models import version_1
from worldstep.models.saved.card import ModelCard, find_export
from worldstep.models.task import InstructionTask
from worldstep.models.training.checkpoints import SUFFIX, Arrays, Checkpoint, matched
from worldstep.models.weight_names import TRAINING_ONLY, named_weights

# A variable's key in an export. TensorFlow writes each "/" of its name as ".S".
_WEIGHT_KEY = re.compile(r"weights/([^/]+)/\.ATTRIBUTES/VARIABLE_VALUE")


def load_earlier_weights(task: InstructionTask, source: str) -> int:
    """Copies weights into `task` by name, and returns how many of its words are new.

    `source` is a checkpoint file, or anything that `worldstep.load` accepts.
    """
    words, values = _from_checkpoint(source) if source.endswith(SUFFIX) else _from_export(source)
    variables, by_word = named_weights(task.served), set(map(id, task.word_weights()))
    try:
        values = matched(values, variables)
    except InputError as error:
        raise _mismatch_error(source, str(error)) from None
    places = {word: row for row, word in enumerate(words)}
    shared = [(row, places[word]) for row, word in enumerate(task.words) if word in places]
    for name, value in values.items():
        variable = variables[name]
        if id(variable) in by_word and value.shape[1:] == tuple(variable.shape[1:]):
            value = _rearranged(value, variable.numpy(), shared, len(words))
        if value.shape != tuple(variable.shape):
            raise _mismatch_error(source, f"{name} is {value.shape}, not {tuple(variable.shape)}")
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
    words, weights = saved.facts["words"], saved.arrays["weights"]
    if version_1.is_by_position(weights):
        return words, version_1.served_weights(weights, saved.facts)
    return words, {name: x for name, x in weights.items() if not name.startswith(TRAINING_ONLY)}


def _from_export(model: str) -> tuple[list[str], Arrays]:
    export = find_export(model)
    words = ModelCard.load(export).words  # The card comes first, as it may say "upgrade".
    try:
        reader = tf.train.load_checkpoint(os.path.join(export, "variables", "variables"))
        keys = filter(None, map(_WEIGHT_KEY.fullmatch, sorted(reader.get_variable_to_shape_map())))
        values = {key[1].replace(".S", "/"): reader.get_tensor(key[0]) for key in keys}
    except (tf.errors.OpError, ValueError, IndexError) as error:
        raise InputError(f"{export}: its weights do not load ({error})") from None
    return words, values


def _mismatch_error(source: str, cause: str) -> InputError:
    return InputError(f"train.start_from: {source} is another kind or size of model: {cause}")
