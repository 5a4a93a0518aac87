"""A SavedModel in memory, whose signatures take and return NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from worldstep.data.errors import InputError
from worldstep.models.runtime import import_for_serving, without_collection
from worldstep.models.saved.card import ModelCard

Arrays = dict[str, NDArray[Any]]  # each with the batch first

WITH_OPTIONS = "follow_with_options"
OWN_DEFAULT = -1.0  # the `min_confidence` of that signature that leaves the choice to the model

# For an export that acts and cannot refuse. On SCONE's dev, it loses under 1% of the right turns.
_EARLIER_THRESHOLD = 0.1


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
        self.BadInput: type[Exception] = self._tf.errors.InvalidArgumentError

    def follow(
        self, inputs: Arrays, greedy: bool = False, min_confidence: float | None = None
    ) -> Arrays:
        """Returns the outputs of `follow`. The options are those of `worldstep.load`."""
        tf, tensors = self._tf, self._tensors(inputs)
        if WITH_OPTIONS in self.signatures:
            asked = OWN_DEFAULT if min_confidence is None else float(min_confidence)
            options = {"greedy": tf.constant(greedy), "min_confidence": tf.constant(asked)}
            return _arrays(self.signatures[WITH_OPTIONS](**tensors, **options))

        from worldstep.models.saved.earlier_exports import follow_and_refuse

        greedy, threshold = greedy or bool(min_confidence), self.threshold(min_confidence)
        return _arrays(follow_and_refuse(self.signatures, greedy, threshold, **tensors))

    def threshold(self, min_confidence: float | None) -> float:
        """Returns the confidence below which `follow` refuses a turn, and runs its row again."""
        if min_confidence is not None:
            return min_confidence
        is_earlier = WITH_OPTIONS not in self.signatures
        return _EARLIER_THRESHOLD if is_earlier and self.card.acts else self.card.min_confidence

    def run(self, signature: str, inputs: Arrays) -> Arrays:
        return _arrays(self.signatures[signature](**self._tensors(inputs)))

    def _tensors(self, inputs: Arrays) -> dict[str, Any]:
        return {name: self._tf.constant(x, self._tf.string) for name, x in inputs.items()}


def _arrays(outputs: dict[str, Any]) -> Arrays:
    return {name: values.numpy() for name, values in outputs.items()}


def follow_inputs(states: list[str], instructions: list[list[str]]) -> Arrays:
    """Returns the inputs of `follow`, with short rows padded."""
    padded = np.full((len(states), max(map(len, instructions))), "", object)
    for row, said in zip(padded, instructions, strict=True):
        row[: len(said)] = said
    return {"state": np.array(states, object), "instructions": padded}
