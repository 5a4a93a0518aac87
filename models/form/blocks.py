"""The layers of the head. Rows stay flat, so that each projection is one matrix product."""

import keras
import tensorflow as tf
from keras import layers

from worldstep.models.form.config import HEADS

MASKED = -1e4
_REACH = 2  # the words on each side that a convolution reads


def dense(inputs: int, units: int, name: str, start: str = "glorot_uniform") -> layers.Dense:
    layer = layers.Dense(units, kernel_initializer=start, name=name)
    layer.build((None, inputs))
    return layer


def projected(layer: layers.Dense, rows: tf.Tensor) -> tf.Tensor:
    """Applies a dense layer to a matrix, without the checks that make Keras slow to trace."""
    return tf.nn.bias_add(tf.matmul(rows, layer.kernel.value), layer.bias.value)


def unit(rows: tf.Tensor) -> tf.Tensor:
    """Applies RMS normalisation, without a learned scale."""
    return rows * tf.math.rsqrt(tf.reduce_mean(tf.square(rows), -1, keepdims=True) + 1e-6)


def shifted(rows: tf.Tensor, offset: int, fill: int = 0) -> tf.Tensor:
    """Returns the row `offset` places after each row."""
    others = [[0, 0]] * (len(rows.shape) - 1)
    ends = [[max(0, -offset), max(0, offset)], *others]
    padded = tf.pad(rows, ends, constant_values=tf.cast(fill, rows.dtype))
    return padded[offset:] if offset >= 0 else padded[:offset]


class WordBlock(layers.Layer):
    """A feed-forward layer that reads each word with its neighbours in the same step."""

    def __init__(self, width: int, dropout: float, name: str) -> None:
        super().__init__(name=name)
        self.narrow = dense(width, width // 4, "narrow")
        self.expand = dense(2 * width, 2 * width, "expand")
        self.contract = dense(2 * width, width, "contract")
        self.dropout = layers.Dropout(dropout)
        self.built = True

    def call(self, words: tf.Tensor, step: tf.Tensor, training: bool) -> tf.Tensor:
        own = unit(words)
        narrow = projected(self.narrow, own)
        beside = [
            shifted(narrow, offset)
            * tf.cast(tf.equal(shifted(step, offset, -1), step), tf.float32)[:, None]
            for offset in range(-_REACH, _REACH + 1)
            if offset
        ]
        wide = tf.nn.relu(projected(self.expand, tf.concat([own, *beside], 1)))
        return words + self.dropout(projected(self.contract, wide), training=training)


class SlotBlock(layers.Layer):
    """The slots attend to the words, then to each other, and pass through a feed-forward layer."""

    def __init__(self, width: int, slots: int, marks: int, dropout: float, name: str) -> None:
        super().__init__(name=name)
        self._slots, self._width = slots, width
        self.query = dense(width, width, "query")
        self.from_words = dense(width, width, "from_words")
        self.among_slots = dense(width, 3 * width // 2, "among_slots")
        self.from_slots = dense(width // 2, width, "from_slots")
        self.expand = dense(width, 2 * width, "expand")
        self.contract = dense(2 * width, width, "contract")
        self.mark_bias = self.add_weight((HEADS, marks), _one_each, name="mark_bias")
        self.dropout = layers.Dropout(dropout)
        self.built = True

    def call(
        self,
        slots: tf.Tensor,
        keys: tf.Tensor,
        values: tf.Tensor,
        marks: tf.Tensor,
        blocked: tf.Tensor,
        training: bool,
    ) -> tf.Tensor:
        """Returns new `slots`, [steps * slots, width].

        Args:
            slots: The state of each slot at each step.
            keys: [steps, heads, words, head width], as is `values`.
            values: See `keys`.
            marks: [steps, marks, slots * words]: what a word has to do with a slot.
            blocked: [steps, 1, slots, words], which is added to the logits.
            training: Whether to apply dropout.
        """
        own = unit(slots)
        bias = tf.matmul(self.mark_bias.value, marks)
        bias = tf.reshape(bias, [-1, HEADS, self._slots, keys.shape[2]]) + blocked
        found = _attend(self._heads(projected(self.query, own)), keys, values, bias)
        slots += self.dropout(projected(self.from_words, found), training=training)

        among = map(self._heads, tf.split(projected(self.among_slots, unit(slots)), 3, 1))
        slots += projected(self.from_slots, _attend(*among))

        wide = tf.nn.relu(projected(self.expand, unit(slots)))
        return slots + self.dropout(projected(self.contract, wide), training=training)

    def _heads(self, rows: tf.Tensor) -> tf.Tensor:
        return split_heads(tf.reshape(rows, [-1, self._slots, rows.shape[1]]))


def split_heads(rows: tf.Tensor) -> tf.Tensor:
    _, count, width = rows.shape
    return tf.transpose(tf.reshape(rows, [-1, count, HEADS, width // HEADS]), [0, 2, 1, 3])


def _attend(
    queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, bias: tf.Tensor | None = None
) -> tf.Tensor:
    width = queries.shape[-1]
    logits = tf.matmul(queries * width**-0.5, keys, transpose_b=True)
    mixed = tf.matmul(tf.nn.softmax(logits if bias is None else logits + bias), values)
    return tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, HEADS * width])


def _one_each(shape: tuple[int, int], dtype: object = None) -> tf.Tensor:
    """Each mark starts with a head that looks for it."""
    return 4 * keras.ops.eye(*shape)
