"""Scores each object as the referent of a command's phrases. A perfect fit scores 0."""

from typing import NamedTuple

import tensorflow as tf

from worldstep.data.worlds.base import World
from worldstep.data.worlds.layout import Grid
from worldstep.models.compact.config import RelationalConfig
from worldstep.models.compact.grid_features import object_fields
from worldstep.models.compact.phrase_reader import MAX_PHRASES, Phrases
from worldstep.models.policy import under_xla

MAX_OBJECTS = 64

_ABSENT = -1e4  # the score of padding; small enough for several to be added


class Objects(NamedTuple):
    """A scene as a padded list. Each field is [batch, objects], or has one more axis."""

    real: tf.Tensor  # bool
    cell: tf.Tensor
    in_first_layer: tf.Tensor  # bool
    at_hand: tf.Tensor  # bool: in the first layer of the agent's cell
    place: tf.Tensor  # float: the row and the column
    values: tf.Tensor  # of the visible fields


def by_layer(world: World, state: tf.Tensor) -> tf.Tensor:
    """Returns int32[batch, slots * layers, visible fields], with each cell's layers together."""
    layout = world.layout
    assert isinstance(layout, Grid)
    shape = [tf.shape(state)[0], -1, layout.width // layout.layers]
    return tf.gather(tf.reshape(state[:, :, :-2], shape), list(object_fields(world)), axis=2)


def list_objects(world: World, state: tf.Tensor) -> Objects:
    """Lists the objects in the order of their cells, which says nothing of their roles."""
    values = by_layer(world, state)
    places, real = tf.shape(values)[1], tf.reduce_any(values > 0, axis=2)
    most = (
        MAX_OBJECTS if under_xla() else tf.reduce_max(tf.math.count_nonzero(real, 1, dtype="int32"))
    )
    _, index = tf.math.top_k(tf.cast(real, tf.float32), tf.clip_by_value(most, 2, places))
    layers, (side, _) = places // tf.shape(state)[1], world.layout.extent(tf.shape(state)[1])
    cell, in_first_layer = index // layers, index % layers == 0
    return Objects(
        tf.gather(real, index, batch_dims=1),
        cell,
        in_first_layer,
        in_first_layer & (tf.gather(state[:, :, -2], cell, batch_dims=1) > 0),
        tf.cast(tf.stack([cell // side, cell % side], axis=2), tf.float32),
        tf.gather(values, index, batch_dims=1),
    )


class ReferentScorer:
    """Has no weights of its own: the words supply every penalty."""

    def __init__(self, config: RelationalConfig, world: World) -> None:
        self._config, fields = config, list(object_fields(world).values())
        self._ordered = [i for i, field in enumerate(fields) if field.ordered]
        self._named = {
            i: len(field.values)
            for i, field in enumerate(fields)
            if not (field.ordered and config.comparison)
        }
        self.sizes = {
            "filters": sum(self._named.values()),
            "comparisons": 4 * len(self._ordered),
            "relations": 3 + len(fields) + len(self._ordered),
        }

    def scores(self, phrases: Phrases, objects: Objects, set_aside: tf.Tensor) -> tf.Tensor:
        """Returns [batch, objects], by folding the clauses into the head from right to left."""
        fits = self._fits(phrases, objects, 0.0)
        if self._config.set_aside:
            taken = tf.pad(tf.exp(tf.stop_gradient(fits))[:, :-1], [[0, 0], [1, 0], [0, 0]])
            fits = self._fits(phrases, objects, set_aside * taken)
        fits, related = (
            tf.unstack(fits, axis=1),
            tf.unstack(self._related(phrases, objects), axis=1),
        )

        # Clauses that wait for their owner, and those that the phrase being read has taken.
        pending, attached = tf.zeros_like(fits[0]), tf.zeros_like(fits[0])
        # [batch, owners, objects]: what the pending clauses would lose without that object.
        needed = tf.zeros_like(related[0])
        for index in range(MAX_PHRASES - 1, 0, -1):
            present, defers = phrases.present[:, index, None], phrases.defers[:, index]
            if not self._config.nesting:
                defers = tf.ones_like(defers) * (index > 1)
            partners = related[index] + (fits[index] + attached)[:, None] - needed
            best = tf.reduce_max(partners, axis=2)
            pending += present * tf.maximum(best, -100.0)
            if self._config.distinct:
                needed += present[:, :, None] * _lead_of_best(partners)
            attached, pending = (1 - defers) * pending, defers * pending
            needed *= tf.stop_gradient(defers)[:, :, None]
        return tf.where(objects.real & objects.in_first_layer, fits[0] + attached, _ABSENT)

    def _fits(self, phrases: Phrases, objects: Objects, handicap: tf.Tensor) -> tf.Tensor:
        """Returns how well each phrase's own words fit each object, [batch, phrases, objects]."""
        named = [tf.one_hot(objects.values[:, :, i] - 1, n) for i, n in self._named.items()]
        fits = -tf.matmul(phrases.filters, tf.concat(named, axis=2), transpose_b=True)
        fits -= handicap * (1 - phrases.is_it)
        meant = objects.real[:, None] & (objects.at_hand[:, None] | (phrases.is_it == 0))
        fits = tf.where(meant, fits, _ABSENT)
        pool, results = tf.exp(tf.stop_gradient(fits))[:, :, None], []
        for index in self._ordered if self._config.comparison else ():
            value = objects.values[:, None, :, index]
            for differs in (
                value[:, :, None] > value[..., None],
                value[:, :, None] < value[..., None],
            ):
                # Whether the pool has a greater, or a lesser, one. Comparatives and superlatives
                # penalise opposite answers.
                exists = tf.reduce_max(tf.where(differs, pool, 0.0), axis=3)
                results += [exists, 1 - exists]
        if not results:
            return fits
        return fits - tf.einsum("bpof,bpf->bpo", tf.stack(results, axis=3), phrases.comparisons)

    def _related(self, phrases: Phrases, objects: Objects) -> tf.Tensor:
        """Returns how well each relation holds, [batch, phrases, owners, objects]."""
        apart = objects.place[:, :, None] - objects.place[:, None]  # [batch, owners, objects, 2]
        values = tf.cast(objects.values, tf.float32)
        features = [
            tf.reduce_max(tf.abs(apart), axis=3, keepdims=True) > 1,
            values[:, :, None] != values[:, None],
            # An ordered field may be the side of a square, whose corner is the object's cell.
            (tf.reduce_min(apart, axis=3, keepdims=True) < 0)
            | (
                tf.reduce_max(apart, axis=3, keepdims=True)
                >= tf.gather(values, tf.constant(self._ordered, tf.int32), axis=2)[:, None]
            ),
        ]
        features = tf.cast(tf.concat(features, axis=3), tf.float32)
        penalty = tf.einsum("bijf,bpf->bpij", features, phrases.relations[:, :, 2:])
        for axis in range(2):
            offset = phrases.offsets[:, :, axis, None, None] if self._config.offsets else 0.0
            distance = tf.abs(apart[:, None, :, :, axis] - offset)
            penalty += phrases.relations[:, :, axis, None, None] * distance
            # This adds 0. It lets a relation that wants nearness learn an offset along an axis
            # that has no weight yet, and could not gain any while its offset is wrong.
            nearness = phrases.relations[:, :, 2, None, None]
            penalty += tf.stop_gradient(nearness) * (distance - tf.stop_gradient(distance))
        return tf.eye(tf.shape(apart)[1]) * _ABSENT - penalty  # Nothing is related to itself.


def _lead_of_best(partners: tf.Tensor) -> tf.Tensor:
    """Returns the best partner's lead over the next, at its own place, and 0 elsewhere."""
    partners = tf.stop_gradient(partners)
    is_best = tf.one_hot(tf.argmax(partners, axis=2), tf.shape(partners)[2])
    best, second = (tf.reduce_max(x, 2, True) for x in (partners, partners + is_best * _ABSENT))
    return is_best * tf.minimum(best - second, 100.0)
