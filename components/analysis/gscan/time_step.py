"""Tests whether a decoder's states reveal the time step, with PCA and a probe."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

_HELD_OUT = 5  # one example in this many
_POINTS_DRAWN = 3000


def analyse_states(
    states: NDArray[np.float32], steps: NDArray[np.int64], examples: NDArray[np.int64]
) -> dict[str, Any]:
    """Analyses [count, width] states, given each one's step, from 1, and its example's number."""
    pca = PCA(2, random_state=0).fit(states)
    drawn = np.random.default_rng(0).permutation(len(states))[:_POINTS_DRAWN]
    points = np.c_[pca.transform(states[drawn]).astype(float).round(3), steps[drawn]]
    return {
        "states": len(states),
        "explained": 100 * float(pca.explained_variance_ratio_.sum()),
        "points": points.tolist(),
    } | _probe(states, steps, held_out=examples % _HELD_OUT == 0)


def _probe(
    states: NDArray[np.float32], steps: NDArray[np.int64], held_out: NDArray[np.bool_]
) -> dict[str, float]:
    """Returns the percentage of held-out steps that a probe, or a constant, gets within 1."""
    seen, unseen = steps[~held_out], steps[held_out]
    centre, scale = seen.mean(), max(seen.std(), 1)
    probe = MLPRegressor(
        hidden_layer_sizes=(50,),
        batch_size=min(512, len(seen)),
        learning_rate_init=0.01,
        max_iter=50,
        n_iter_no_change=50,
        random_state=0,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the paper fixes the epochs
        probe.fit(states[~held_out], (seen - centre) / scale)
    guesses = probe.predict(states[held_out]) * scale + centre
    commonest = np.convolve(np.bincount(seen), np.ones(3), "same").argmax()
    return {
        "probe": 100 * float(np.mean(abs(guesses - unseen) <= 1)),
        "constant": 100 * float(np.mean(abs(commonest - unseen) <= 1)),
    }
