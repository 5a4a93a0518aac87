"""The gSCAN baseline of Ruis et al. (2020), which Recursive Decoding uses unchanged."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from worldstep.data.tokenizer import PAD, START, STOP
from worldstep.data.worlds.base import END, World
from worldstep.models.lstm_cnn.config import LstmCnnConfig
from worldstep.models.policy import IMPOSSIBLE, NO_ACTION, Memory, Policy, distinct_rows


class AdditiveAttention(layers.Layer):
    """Without biases. The values are the projected keys."""

    def __init__(self, width: int, name: str) -> None:
        super().__init__(name=name)
        self.key = layers.Dense(width, use_bias=False, name="key")
        self.query = layers.Dense(width, use_bias=False, name="query")
        self.energy = layers.Dense(1, use_bias=False, name="energy")
        self.built = True

    def keys(self, inputs: tf.Tensor) -> tf.Tensor:
        return _on_last_axis(self.key, inputs)

    def attend(self, query: tf.Tensor, keys: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        """[batch, width], from keys of [batch, positions, width]."""
        scores = _on_last_axis(self.energy, tf.tanh(keys + self.query(query)[:, None]))[:, :, 0]
        if mask is not None:
            scores = tf.where(mask, scores, IMPOSSIBLE)
        return tf.reduce_sum(tf.nn.softmax(scores)[:, :, None] * keys, axis=1)


class LstmCnn(Policy):
    costly_look = True

    def __init__(
        self, config: LstmCnnConfig, world: World, words: int, actions: Sequence[int]
    ) -> None:
        """`words` counts the input tokens; `actions` are those that training shows, but for END."""
        super().__init__(name="lstm_cnn")
        self.recursive = config.recursive
        self._world, self._words = world, words
        self._bits = tuple(  # one input channel for each value of each visible field
            (index, value + 1)
            for index, field in enumerate(world.fields)
            for value in range(len(field.values))
            if field.visible
        )

        # The published decoder's vocabulary is pad, start, end, and the actions seen.
        outputs = STOP + 1 + len(actions)
        token_of = np.full(len(world.actions), PAD, np.int32)
        token_of[[END, *actions]] = np.arange(STOP, outputs)
        self._token_of = token_of

        unit_normal = keras.initializers.RandomNormal
        self.word_embedding = layers.Embedding(
            words, config.word_width, unit_normal(stddev=1.0), name="words"
        )
        self.word_dropout = layers.Dropout(config.dropout)
        # cuDNN refuses the gaps that unknown words leave, and would tie an export to a GPU.
        encoder = layers.LSTM(
            config.width, return_sequences=True, return_state=True, use_cudnn=False, name="lstm"
        )
        self.encoder = layers.Bidirectional(encoder, merge_mode="sum", name="command")
        self.convolutions = [
            layers.Conv2D(config.channels, size, padding="same", name=f"convolution_{index}")
            for index, size in enumerate((1, 5, config.kernel))
        ]
        self.grid_dropout = layers.Dropout(config.grid_dropout)

        self.first_hidden = layers.Dense(config.width, "tanh", name="first_hidden")
        self.command_attention = AdditiveAttention(config.width, "command_attention")
        self.grid_query = layers.Dense(config.width, "tanh", name="grid_query")
        self.grid_attention = AdditiveAttention(config.width, "grid_attention")
        self.action_embedding = layers.Embedding(
            outputs, config.width, unit_normal(stddev=1.0), name="actions"
        )
        self.action_dropout = layers.Dropout(config.dropout)
        self.decoder = layers.LSTMCell(config.width, name="decoder")
        self.readout = layers.Dense(config.width, use_bias=False, name="readout")
        self.head = layers.Dense(outputs, use_bias=False, name="head")

    def read(self, tokens: tf.Tensor, training: bool) -> Memory:
        known = tokens < self._words  # the published vocabulary has no unknown word: skip those
        embedded = self.word_embedding(tf.where(known, tokens, PAD))
        mask = known & (tokens != PAD)
        encoded, forward, _, backward, _ = self.encoder(
            self.word_dropout(embedded, training=training), mask=mask
        )
        hidden = self.first_hidden(forward + backward)
        return {
            "command": self.command_attention.keys(encoded),
            "command_mask": mask,
            "hidden": hidden,
            "cell": hidden,
        }

    def look(self, state: tf.Tensor, training: bool) -> tf.Tensor:
        """Attention keys, [batch, slots, width]."""
        image = self._image(state, slice(None))
        return self._keys(tf.concat([layer(image) for layer in self.convolutions], 3), training)

    def look_at_similar(self, states: tf.Tensor, training: bool) -> tf.Tensor:
        # Convolution is linear, so objects and agent can be convolved apart and added. Far fewer
        # are distinct: the objects stand still while the agent travels, and it has few poses.
        objects = self._world.layout.width
        if objects == len(self._world.fields):
            return self.look(states, training)
        first_agent_bit = sum(field < objects for field, _ in self._bits)
        parts: list[tf.Tensor] = []
        for fields, bits in (
            (tf.range(states.shape[2]) < objects, slice(None, first_agent_bit)),
            (tf.range(states.shape[2]) >= objects, slice(first_agent_bit, None)),
        ):
            distinct, index = distinct_rows(tf.where(fields, states, 0))
            image = self._image(distinct, bits)
            kernels = [layer.kernel[:, :, bits] for layer in self.convolutions]
            features = tf.concat([tf.nn.conv2d(image, k, 1, "SAME") for k in kernels], 3)
            if not parts:
                features += tf.concat([layer.bias for layer in self.convolutions], 0)
            parts.append(tf.gather(features, index))
        return self._keys(parts[0] + parts[1], training)

    def step(
        self, memory: Memory, view: tf.Tensor, previous: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, Memory]:
        hidden = memory["hidden"]
        said = self.command_attention.attend(hidden, memory["command"], memory["command_mask"])
        seen = self.grid_attention.attend(self.grid_query(tf.concat([hidden, said], 1)), view)

        token = tf.gather(self._token_of, tf.maximum(previous, 0))
        did = self.action_embedding(tf.where(previous == NO_ACTION, START, token))
        did = self.action_dropout(did, training=training)
        hidden, (_, cell) = self.decoder(tf.concat([did, said, seen], 1), [hidden, memory["cell"]])

        logits = self.head(self.readout(tf.concat([did, hidden, said, seen], 1)))
        logits = tf.gather(logits, self._token_of, axis=1)
        return tf.where(self._token_of != PAD, logits, IMPOSSIBLE), {"hidden": hidden, "cell": cell}

    def word_weights(self) -> list[keras.Variable]:
        return [self.word_embedding.embeddings]

    def _image(self, state: tf.Tensor, bits: slice) -> tf.Tensor:
        """[batch, rows, columns, bits]. A row world is seen as a grid of one row."""
        fields, values = zip(*self._bits[bits], strict=True)
        hot = tf.cast(tf.gather(state, fields, axis=2) == tf.constant(values), tf.float32)
        extent = self._world.layout.extent(state.shape[1] or tf.shape(state)[1])
        return tf.reshape(hot, [tf.shape(state)[0], *extent, len(fields)])

    def _keys(self, convolved: tf.Tensor, training: bool) -> tf.Tensor:
        batch, rows, columns, channels = keras.ops.shape(convolved)
        features = tf.reshape(tf.nn.relu(convolved), [batch, rows * columns, channels])
        return self.grid_attention.keys(self.grid_dropout(features, training=training))


def _on_last_axis(dense: layers.Dense, inputs: tf.Tensor) -> tf.Tensor:
    # As one matrix product: the gradient of a batched one holds a kernel for every example.
    outputs = dense(tf.reshape(inputs, [-1, inputs.shape[-1]]))
    return tf.reshape(outputs, [*keras.ops.shape(inputs)[:2], dense.units])
