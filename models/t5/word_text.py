"""A state as the words that T5 reads and writes: each slot's marker, then its fields' values."""

import numpy as np
import tensorflow as tf

from worldstep.data.tokenizer import PAD, STOP, Tokenizer
from worldstep.data.worlds.base import World
from worldstep.data.worlds.spelling import Row

_NOTHING = "<nothing>"


def _markers(layout: Row) -> list[str]:
    return [f"<slot {slot + 1}>" for slot in range(layout.slots)]


def state_words(world: World, layout: Row) -> list[str]:
    """Values are plain words, so that "green" is one token in a state and in an instruction."""
    return [_NOTHING, *_markers(layout), *(v for field in world.fields for v in field.values)]


class StateTokens:
    """Empty fields at the end of a slot are left out, as are slots that the layout omits."""

    def __init__(self, world: World, layout: Row, tokenizer: Tokenizer) -> None:
        self._layout = layout
        self._markers = np.array([tokenizer.ids[word] for word in _markers(layout)], np.int32)
        self.longest = layout.slots * (1 + layout.width)

        most = max(len(field.values) for field in world.fields)
        self._token = np.full((layout.width, most + 1), PAD, np.int32)  # by field and value
        self._value = np.zeros((layout.width, tokenizer.unknown + 1), np.int32)  # and by token
        for index, field in enumerate(world.fields):
            ids = [tokenizer.ids[word] for word in (_NOTHING, *field.values)]
            self._token[index, : len(ids)] = ids
            self._value[index, ids] = np.arange(len(ids))

    def encode(self, state: tf.Tensor) -> tf.RaggedTensor:
        """int32[batch, (tokens)]."""
        field = tf.broadcast_to(tf.range(self._layout.width), tf.shape(state))
        values = tf.gather_nd(self._token, tf.stack([field, state], axis=3))
        markers = tf.broadcast_to(self._markers[:, None], tf.shape(state[:, :, :1]))
        written = tf.cumsum(state, axis=2, reverse=True) > 0
        marked = written[:, :, :1] | (not self._layout.omits_empty)
        return tf.ragged.boolean_mask(
            tf.reshape(tf.concat([markers, values], axis=2), [-1, self.longest]),
            tf.reshape(tf.concat([marked, written], axis=2), [-1, self.longest]),
        )

    def target(self, state: tf.Tensor) -> tf.Tensor:
        """int32[batch, longest + 1]: the tokens, STOP, then padding."""
        stop = tf.fill([tf.shape(state)[0], 1], STOP)
        return tf.concat([self.encode(state), stop], 1).to_tensor(
            PAD, shape=[None, self.longest + 1]
        )

    def decode(self, target: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The inverse of `target`, and bool[batch]: whether the tokens were those of a state."""
        width = self._layout.width
        is_marker = target[:, None, :] == self._markers[None, :, None]  # [batch, slots, tokens]
        after = tf.argmax(is_marker, axis=2, output_type=tf.int32)[:, :, None] + 1 + tf.range(width)
        tokens = tf.gather(target, tf.minimum(after, self.longest), batch_dims=1)
        field = tf.broadcast_to(tf.range(width), tf.shape(tokens))
        values = tf.gather_nd(self._value, tf.stack([field, tokens], axis=3))

        is_value = (values > 0) | (tokens == self._token[0, 0])
        in_slot = tf.math.cumprod(tf.cast(is_value, tf.int32), axis=2)
        state = tf.where(tf.reduce_any(is_marker, axis=2, keepdims=True), values * in_slot, 0)
        state = tf.ensure_shape(state, [None, self._layout.slots, width])
        return state, tf.reduce_all(self.target(state) == target, axis=1)
