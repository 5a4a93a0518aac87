"""The LSTM/CNN's view of a state, without dense convolutions."""

import keras
import numpy as np
import tensorflow as tf

from worldstep.models.lstm_cnn.policy import LstmCnn
from worldstep.models.lstm_cnn.sparse_convolution import SparseConvolution
from worldstep.models.policy import IMPOSSIBLE, distinct_rows

_MASKS = 512


class QuickGrid:
    """For states of one size, and the weights as they are now.

    The convolutions are linear, and along a turn the objects seldom change. So the objects'
    features are found apart from the agent's, and are used again.
    """

    def __init__(self, plain: LstmCnn, slots: tf.Tensor) -> None:
        self._plain, self._slots = plain, slots
        layout, layers = plain.world.layout, plain.convolutions
        self._convolve = SparseConvolution([x.kernel for x in layers], *layout.extent(slots))
        self._bias = tf.concat([layer.bias for layer in layers], 0)
        self._key = tf.convert_to_tensor(plain.grid_attention.key.kernel)
        visible = np.array([field.visible for field in plain.world.fields], np.int32)
        self._of_objects = visible * (np.arange(len(visible)) < layout.width)
        self._of_agent = visible - self._of_objects

    def look(self, state: tf.Tensor, training: bool) -> tf.Tensor:
        """As `plain.look`."""
        return self._keys(tf.nn.bias_add(self._convolved(state), self._bias), training)

    def look_along(self, states: tf.Tensor, training: bool) -> tf.Tensor:
        """As `look`. Each distinct set of objects, agent, and pair of those is found once."""
        objects, which_objects = distinct_rows(states * self._of_objects)
        agents, which_agent = distinct_rows(states * self._of_agent)
        parts = tf.concat([objects, agents], 0)
        both = tf.stack([which_objects, tf.shape(objects)[0] + which_agent], 1)
        pairs, which = distinct_rows(both)
        halves = tf.nn.bias_add(self._convolved(parts), self._bias / 2)
        features = tf.sparse.segment_sum(
            tf.reshape(halves, [tf.shape(parts)[0], -1]),
            tf.reshape(pairs, [-1]),
            tf.range(tf.size(pairs)) // 2,
        )
        return tf.gather(self._keys(features, training), which)

    def objects(self, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The state without its agent, and the features of that, for `look_again`."""
        objects = state * self._of_objects
        features = tf.nn.bias_add(self._convolved(objects), self._bias)
        return objects, tf.reshape(features, [-1, self._slots, features.shape[1]])

    def look_again(self, earlier: tf.Tensor, features: tf.Tensor, state: tf.Tensor) -> tf.Tensor:
        """As `look`, convolving only the cells that differ from an earlier state's."""
        changes = self._convolved(state, without=earlier)
        return self._keys(changes + tf.reshape(features, [-1, features.shape[2]]), False)

    def _convolved(self, state: tf.Tensor, without: tf.Tensor | None = None) -> tf.Tensor:
        """[states * slots, channels]."""
        cells = tf.reshape(state, [-1, state.shape[2]])
        earlier = 0 if without is None else tf.reshape(without, [-1, state.shape[2]])
        places = tf.squeeze(tf.where(tf.reduce_any(cells != earlier, axis=1)), 1)

        def things(cells: tf.Tensor) -> tf.Tensor:
            return tf.cast(self._plain.hot(tf.gather(cells, places)), tf.int32)

        gone = 0 if without is None else things(earlier)
        return self._convolve(places, things(cells) - gone, tf.shape(cells)[0])

    def _keys(self, features: tf.Tensor, training: bool) -> tf.Tensor:
        kernel, dropout = self._key, self._plain.grid_dropout
        channels, width = kernel.shape
        features = tf.reshape(features, [-1, channels])
        if training and dropout.rate:
            features = dropped_out(dropout, tf.shape(features)[0], channels) + features
            kernel /= 1 - dropout.rate
        return tf.reshape(tf.nn.relu(features) @ kernel, [-1, self._slots, width])


def dropped_out(dropout: keras.layers.Dropout, cells: tf.Tensor, channels: int) -> tf.Tensor:
    """[cells, channels]: IMPOSSIBLE where a feature is dropped, for the ReLU to make 0 of.

    Each cell takes its mask from a fresh pool, as random numbers are slow to draw.
    """
    pool = tf.where(dropout(tf.ones([_MASKS, channels]), training=True) == 0, IMPOSSIBLE, 0.0)
    return tf.gather(pool, keras.random.randint([cells], 0, _MASKS, seed=dropout.seed_generator))
