"""Lets a model with a fixed vocabulary copy words that it does not know.

Within one example, each such word becomes its own placeholder token, in the input and in the
target. Training hides known words in the same way, so that the model learns to copy placeholders.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from worldstep.data.records.batches import Batch


def with_placeholders(
    batch: Batch, placeholders: Sequence[int], dropout: NDArray[np.float32], seed: tf.Tensor | None
) -> Batch:
    """Replaces the tokens that are past the vocabulary, and with a seed some others at random.

    Args:
        batch: `inputs` and perhaps `targets`, each int32[batch, tokens].
        placeholders: The tokens to use. Once they run out, a word becomes the unknown token.
        dropout: The chance of hiding each token of the vocabulary, whose last is the unknown one.
        seed: For stateless random ops, or None outside training.
    """
    inputs, unknown = batch["inputs"], len(dropout) - 1
    shape = [tf.shape(inputs)[0], len(placeholders)]
    spare = tf.broadcast_to(tf.constant(placeholders, tf.int32), shape)
    first = _first_match(inputs, inputs)
    hidden = inputs > unknown
    if seed is not None:
        seeds = tf.random.split(seed, 3)
        noise = tf.gather(
            tf.random.stateless_uniform(tf.shape(inputs), seeds[0]), first, batch_dims=1
        )
        # New words come in groups, as in a name, so some examples lose many and others few.
        scale = 2 * tf.random.stateless_uniform([shape[0], 1], seeds[2])
        chance = tf.gather(dropout, inputs)
        hidden = (noise < scale * chance) | (chance == 1)
        if placeholders:
            spare = tf.gather(
                placeholders, tf.argsort(tf.random.stateless_uniform(shape, seeds[1]))
            )

    is_new = tf.cast(hidden & (first == tf.range(tf.shape(inputs)[1])), tf.int32)
    rank = tf.gather(tf.cumsum(is_new, axis=1, exclusive=True), first, batch_dims=1)
    spare = tf.pad(spare, [[0, 0], [0, 1]], constant_values=unknown)
    drawn = tf.gather(spare, tf.minimum(rank, len(placeholders)), batch_dims=1)
    replaced = {"inputs": tf.where(hidden, drawn, inputs)}
    if (targets := batch.get("targets")) is not None:
        place = _first_match(targets, inputs)
        is_copy = tf.gather(inputs, place, batch_dims=1) == targets
        copies = tf.gather(replaced["inputs"], place, batch_dims=1)
        replaced["targets"] = tf.where(is_copy, copies, tf.minimum(targets, unknown))
    return replaced


def _first_match(tokens: tf.Tensor, among: tf.Tensor) -> tf.Tensor:
    """Returns each token's first position in its row of `among`, or 0 if it has none."""
    return tf.argmax(tokens[:, :, None] == among[:, None, :], axis=2, output_type=tf.int32)
