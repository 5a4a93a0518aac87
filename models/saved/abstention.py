"""Leaves out the turns that a model doubts."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worldstep.models.saved.loaded import Arrays


def abstaining(follow: Callable[[Arrays], Arrays], inputs: Arrays, threshold: float) -> Arrays:
    """Returns `follow`'s outputs with the doubtful turns left out, and `abstained` to mark them.

    Later turns must not build on a doubtful one, so a row is run again without it. `follow` must be
    greedy: with a beam, one bad instruction lowers the confidence of the turns before it.
    """
    said = inputs["instructions"].copy()
    outputs = {name: values.copy() for name, values in follow(inputs).items()}
    checked, confidence = np.zeros(said.shape, bool), np.zeros(said.shape, np.float32)
    while True:
        low = (outputs["confidence"] < threshold) & outputs["valid"][:, None] & ~checked
        if not len(rows := np.flatnonzero(low.any(axis=1))):
            return outputs | {
                "confidence": np.where(checked, confidence, outputs["confidence"]),
                "abstained": checked & (confidence < threshold),
            }
        turns = low[rows].argmax(axis=1)
        first = rows, turns
        before = np.column_stack([inputs["state"], outputs["states"]])[first]
        alone = follow({"state": before, "instructions": said[first][:, None]})
        checked[first] = True
        confidence[first] = rechecked(outputs["confidence"][first], outputs["states"][first], alone)

        doubted = confidence[first] < threshold
        if len(rows := rows[doubted]):
            said[rows, turns[doubted]] = ""
            again = follow({"state": inputs["state"][rows], "instructions": said[rows]})
            for name, values in again.items():
                outputs[name][rows] = values


def rechecked(confidence: NDArray[Any], after: NDArray[Any], alone: Arrays) -> NDArray[Any]:
    """Raises each turn's confidence to what it has `alone`, if it leads to the same state there.

    A clear instruction can be unusual after the turns before it, as when it is given twice.
    """
    agrees = alone["valid"] & (alone["states"][:, 0] == after)
    return np.where(agrees, np.maximum(confidence, alone["confidence"][:, 0]), confidence)
