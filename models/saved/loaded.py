"""A SavedModel in memory, whose signatures take and return NumPy arrays."""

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
