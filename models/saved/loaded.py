"""A SavedModel in memory, whose signatures take and return NumPy arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worldstep.data.errors import InputError
from worldstep.models.runtime import import_for_serving, without_collection
from worldstep.models.saved.card import ModelCard

Arrays = dict[str, NDArray[Any]]  # each with the batch first


class LoadedExport:
    """Loads the export in `folder`, or raises `InputError`."""

    def __init__(self, folder: str) -> None:
        self.folder, self.card = folder, ModelCard.load(folder)
        self._tf = import_for_serving(small_ops=self.card.acts)
        try:
            with without_collection():
                self._saved = self._tf.saved_model.load(folder)  # its variables live while it does
        except Exception as error:  # TensorFlow and protobuf raise many kinds for a damaged file
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"{folder}: the SavedModel does not load ({cause})") from error
        self.signatures = self._saved.signatures
        # The earliest exports have no greedy signature.
        self.greedy = "follow_greedy" if "follow_greedy" in self.signatures else "follow"

    def run(self, signature: str, inputs: Arrays) -> Arrays:
        tensors = {name: self._tf.constant(x, self._tf.string) for name, x in inputs.items()}
        return {name: x.numpy() for name, x in self.signatures[signature](**tensors).items()}


def follow_inputs(states: list[str], instructions: list[list[str]]) -> Arrays:
    """Returns the inputs of `follow`, with short rows padded."""
    padded = np.full((len(states), max(map(len, instructions))), "", object)
    for row, said in zip(padded, instructions, strict=True):
        row[: len(said)] = said
    return {"state": np.array(states, object), "instructions": padded}


def abstaining(follow: Callable[[Arrays], Arrays], inputs: Arrays, threshold: float) -> Arrays:
    """Returns `follow`'s outputs with the doubtful turns left out, and `abstained` to mark them.

    Later turns must not build on a doubtful one, so a row is run again without it. `follow` must be
    greedy: with a beam, one bad instruction lowers the confidence of the turns before it.
    """
    said = inputs["instructions"].copy()
    outputs = {name: values.copy() for name, values in follow(inputs).items()}
    abstained, doubts = np.zeros(said.shape, bool), np.zeros(said.shape, np.float32)
    while True:
        low = (outputs["confidence"] < threshold) & outputs["valid"][:, None] & ~abstained
        if not len(rows := np.flatnonzero(low.any(axis=1))):
            confidence = np.where(abstained, doubts, outputs["confidence"])
            return outputs | {"confidence": confidence, "abstained": abstained}
        first = rows, low[rows].argmax(axis=1)
        abstained[first], doubts[first], said[first] = True, outputs["confidence"][first], ""
        again = follow({"state": inputs["state"][rows], "instructions": said[rows]})
        for name, values in again.items():
            outputs[name][rows] = values
