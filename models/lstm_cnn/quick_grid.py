"""The LSTM/CNN's view of a state, without dense convolutions."""

import keras
import tensorflow as tf

from worldstep.models.lstm_cnn.policy import LstmCnn
from worldstep.models.lstm_cnn.sparse_convolution import as_one_kernel, convolve
from worldstep.models.policy import IMPOSSIBLE, distinct_rows

_MASKS = 512


def look(plain: LstmCnn, state: tf.Tensor, training: bool) -> tf.Tensor:
    """As `plain.look`."""
    return _keys(plain, _convolved(plain, state, bias_share=1.0), tf.shape(state)[1], training)


def look_along(plain: LstmCnn, states: tf.Tensor, training: bool) -> tf.Tensor:
    """As `look`, for states that repeat.

    Along a turn the objects seldom change, and the agent has few places to be. So each distinct
    set of objects and each distinct agent is convolved once, and each distinct pair is added once.
    """
    fields, width = plain.world.fields, plain.world.layout.width
    of_objects = [int(field.visible and index < width) for index, field in enumerate(fields)]
    of_agent = [int(field.visible and index >= width) for index, field in enumerate(fields)]
    objects, which_objects = distinct_rows(states * of_objects)
    agents, which_agent = distinct_rows(states * of_agent)
    parts = tf.concat([objects, agents], 0)
    pairs, which = distinct_rows(tf.stack([which_objects, tf.shape(objects)[0] + which_agent], 1))
    features = tf.sparse.segment_sum(
        tf.reshape(_convolved(plain, parts, bias_share=0.5), [tf.shape(parts)[0], -1]),
        tf.reshape(pairs, [-1]),
        tf.range(tf.size(pairs)) // 2,
    )
    return tf.gather(_keys(plain, features, tf.shape(states)[1], training), which)


def dropped_out(dropout: keras.layers.Dropout, cells: tf.Tensor, channels: int) -> tf.Tensor:
    """[cells, channels]: IMPOSSIBLE where a feature is dropped, for the ReLU to make 0 of.

    Each cell takes its mask from a fresh pool, as random numbers are slow to draw.
    """
    pool = tf.where(dropout(tf.ones([_MASKS, channels]), training=True) == 0, IMPOSSIBLE, 0.0)
    return tf.gather(pool, keras.random.randint([cells], 0, _MASKS, seed=dropout.seed_generator))


def _convolved(plain: LstmCnn, state: tf.Tensor, bias_share: float) -> tf.Tensor:
    """[states * slots, channels]."""
    size, slots, fields = keras.ops.shape(state)
    cells = tf.reshape(state, [-1, fields])
    filled = tf.cast(tf.where(tf.reduce_sum(cells, axis=1))[:, 0], tf.int32)
    features = convolve(
        filled,
        plain.hot(tf.gather(cells, filled)),
        (size, *plain.world.layout.extent(slots)),
        as_one_kernel([layer.kernel for layer in plain.convolutions]),
    )
    bias = tf.concat([layer.bias for layer in plain.convolutions], 0)
    return tf.nn.bias_add(features, bias * bias_share)


def _keys(plain: LstmCnn, features: tf.Tensor, slots: tf.Tensor, training: bool) -> tf.Tensor:
    kernel = tf.convert_to_tensor(plain.grid_attention.key.kernel)
    channels, width = kernel.shape
    features = tf.reshape(features, [-1, channels])
    if training and (rate := plain.grid_dropout.rate):
        features = dropped_out(plain.grid_dropout, tf.shape(features)[0], channels) + features
        kernel /= 1 - rate
    return tf.reshape(tf.nn.relu(features) @ kernel, [-1, slots, width])
