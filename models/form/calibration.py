"""Platt scaling, which makes a confidence the share of such answers that are right on dev."""

from collections.abc import Iterable

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from scipy import optimize, special

from worldstep.data.records.batches import Batch
from worldstep.models.form.task import FormTask

FORMS, CHANGES = 0, 1  # the rows of `Head.calibration`

_SUREST = 0.9999  # so that rounding never claims certainty
_PRIOR = 0.5  # holds a tiny dev split's fit near the head's own probabilities


def calibrate(task: FormTask, dev: tf.data.Dataset) -> None:
    outcomes = tf.function(task.outcomes, [dev.element_spec], autograph=False)
    batches: Iterable[Batch] = dev
    found = [outcomes(batch) for batch in batches]
    fits = [
        _fit(*(tf.concat(column, 0) for column in zip(*kind, strict=True)))
        for kind in zip(*found, strict=True)
    ]
    task.network.calibration.assign(np.array(fits, np.float32))


def calibrated(log_probs: tf.Tensor, fit: tf.Tensor) -> tf.Tensor:
    """`fit` is the logarithm of the slope, and the intercept."""
    return tf.minimum(tf.sigmoid(tf.exp(fit[0]) * _logits(log_probs) + fit[1]), _SUREST)


def _logits(log_probs: tf.Tensor) -> tf.Tensor:
    bounded = tf.clip_by_value(log_probs, -30.0, -1e-5)
    return bounded - tf.math.log(-tf.math.expm1(bounded))


def _fit(log_probs: tf.Tensor, right: tf.Tensor) -> list[float]:
    logits, signs = _logits(log_probs).numpy().astype(float), np.where(right, 1, -1)

    def loss(fit: NDArray[np.float64]) -> float:
        fitted = special.log_expit(signs * (np.exp(fit[0]) * logits + fit[1]))
        return float(_PRIOR * fit @ fit - fitted.sum())

    return list(optimize.minimize(loss, np.zeros(2)).x)
