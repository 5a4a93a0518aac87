"""A grid policy's observation: the grid relative to the agent's position and heading."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from worldstep.data.worlds.base import Field, World
from worldstep.data.worlds.layout import COLUMN_STEP, HEADINGS, ROW_STEP, Grid

DIRECTIONS = len(HEADINGS)  # ahead, right, behind and left
AXES = 2  # along a row, and along a column


class EgocentricFeatures(NamedTuple):
    bearing: tf.Tensor  # [batch, directions]: the share of attention that lies in each direction
    aligned: list[tf.Tensor]  # by axis, [batch, 1]: the share that has no offset along it
    axes: list[tf.Tensor]  # by axis, [batch, directions]: 1 for the two that run along it
    free: tf.Tensor  # [batch, directions]: 1 where the next cell is on the grid, and empty


def attribute_table(world: World, ordered: bool) -> NDArray[np.float32]:
    """Returns [values, attributes], the encoding of each value of each object field."""
    blocks = []
    for field in object_fields(world).values():
        count = len(field.values)
        as_number = np.arange(count)[:, None] - (count - 1) / 2
        block = as_number if ordered and field.ordered else np.eye(count)
        blocks.append(np.pad(block, [(1, 0), (0, 0)]))
    table = np.zeros(np.sum([block.shape for block in blocks], axis=0), np.float32)
    row = column = 0
    for block in blocks:
        table[row : row + block.shape[0], column : column + block.shape[1]] = block
        row, column = row + block.shape[0], column + block.shape[1]
    return table


def egocentric_features(world: World, state: tf.Tensor, attention: tf.Tensor) -> EgocentricFeatures:
    """Locates the attended cells. `attention` is [batch, slots]."""
    size, slots = tf.shape(state)[0], tf.shape(state)[1]
    side, _ = world.layout.extent(slots)
    by_field = tf.unstack(state, axis=2)  # each [batch, slots]
    attention = tf.reshape(attention, [size, side, side])

    cell = tf.reduce_sum(by_field[-2] * tf.range(slots), axis=1)
    row, column = cell[:, None] // side, cell[:, None] % side
    north, same_row, south = _shares(tf.reduce_sum(attention, axis=2), row)
    west, same_column, east = _shares(tf.reduce_sum(attention, axis=1), column)
    directions = (
        tf.reduce_max(by_field[-1], axis=1, keepdims=True) - 1 + tf.range(DIRECTIONS)
    ) % DIRECTIONS

    rows, columns = (
        row + tf.gather(ROW_STEP, directions),
        column + tf.gather(COLUMN_STEP, directions),
    )
    inside = (tf.minimum(rows, columns) >= 0) & (tf.maximum(rows, columns) < side)
    beside = tf.gather(
        occupied(world, state), tf.where(inside, rows * side + columns, 0), batch_dims=1
    )
    along_row = tf.cast(rows == row, tf.float32)
    return EgocentricFeatures(
        tf.gather(tf.stack([east, south, west, north], axis=1), directions, batch_dims=1),
        [same_column[:, None], same_row[:, None]],
        [along_row, 1 - along_row],
        tf.cast(inside & ~beside, tf.float32),
    )


def object_fields(world: World) -> dict[int, Field]:
    """Returns the visible fields of an object, by their index within a layer."""
    assert isinstance(world.layout, Grid)
    fields = world.fields[: world.layout.width // world.layout.layers]
    return {index: field for index, field in enumerate(fields) if field.visible}


def occupied(world: World, state: tf.Tensor) -> tf.Tensor:
    """Returns bool[batch, slots]: the cells with an object that the agent can handle."""
    return tf.add_n([state[:, :, index] for index in object_fields(world)]) > 0


def facing_axis(state: tf.Tensor) -> tf.Tensor:
    """Returns [..., axes] for states of any rank: 1 for the axis that the agent faces along."""
    heading = tf.reduce_max(state[..., -1], axis=-1) - 1
    return tf.one_hot(tf.abs(tf.gather(ROW_STEP, heading % DIRECTIONS)), AXES)


def _shares(attention: tf.Tensor, place: tf.Tensor) -> list[tf.Tensor]:
    """Splits attention, [batch, side], into the shares before, at and after `place`."""
    offset = tf.range(tf.shape(attention)[1]) - place
    sides = offset < 0, offset == 0, offset > 0
    return [tf.reduce_sum(tf.where(side, attention, 0.0), axis=1) for side in sides]
