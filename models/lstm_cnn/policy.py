"""The gSCAN baseline of Ruis et al. (2020), which Recursive Decoding uses unchanged."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from worldstep.data.tokenizer import PAD, START, STOP
from worldstep.data.worlds.base import END, World
from worldstep.models.lstm_cnn.config import LstmCnnConfig
from worldstep.models.policy import IMPOSSIBLE, NO_ACTION, Memory, Policy

_SERVED_ROWS = 1024  # many, as each batch ends with a run of steps for a few long examples
_OBJECT_CHANNELS = 4
_OBJECT_SCORE = 6.0  # an object's lead over an empty cell, before the tanh and the softmax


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
        mixed = tf.tanh(keys + tf.expand_dims(self.query(query), 1))
        scores = tf.squeeze(_on_last_axis(self.energy, mixed), 2)
        if mask is not None:
            scores = tf.where(mask, scores, IMPOSSIBLE)
        return tf.squeeze(tf.expand_dims(tf.nn.softmax(scores), 1) @ keys, 1)


class LstmCnn(Policy):
    def __init__(
        self, config: LstmCnnConfig, world: World, words: int, actions: Sequence[int]
    ) -> None:
        """`words` counts the input tokens; `actions` are those that training shows, but for END."""
        super().__init__(name="lstm_cnn")
        self.recursive = config.recursive
        self.serving_batch = max(1, _SERVED_ROWS // config.beam)
        self.world, self._words = world, words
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
        mask = self.known(tokens)
        encoded, forward, _, backward, _ = self.encoder(self.embed(tokens, training), mask=mask)
        return self.remember(encoded, forward + backward, mask)

    def look(self, state: tf.Tensor, training: bool) -> tf.Tensor:
        """Attention keys, [batch, slots, width]."""
        size, slots, _ = keras.ops.shape(state)
        image = tf.cast(self.hot(state), tf.float32)
        # A row world is seen as a grid of one row.
        image = tf.reshape(image, [size, *self.world.layout.extent(slots), len(self._bits)])
        features = tf.nn.relu(tf.concat([layer(image) for layer in self.convolutions], 3))
        features = tf.reshape(features, [size, slots, features.shape[3]])
        return self.grid_attention.keys(self.grid_dropout(features, training=training))

    def step(
        self, memory: Memory, view: tf.Tensor, previous: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, Memory]:
        did = self.did(previous, training)
        said, seen = self.attend(memory, memory["hidden"], view)
        carried = [memory["hidden"], memory["cell"]]
        hidden, (_, cell) = self.decoder(tf.concat([did, said, seen], 1), carried)
        logits = self.head(self.readout(tf.concat([did, hidden, said, seen], 1)))
        return self.of_actions(logits), {"hidden": hidden, "cell": cell}

    def word_weights(self) -> list[keras.Variable]:
        return [self.word_embedding.embeddings]

    def attend_to_objects(self) -> None:
        """Sets a few initial weights so that cells with objects draw the grid's attention.

        From even attention over a large grid, it learns to read blurred positions from the empty
        cells, and is slow to start telling the objects apart.
        """
        narrow, key = self.convolutions[0].kernel, self.grid_attention.key.kernel
        by_bit, by_channel = narrow.numpy(), key.numpy()
        count = min(_OBJECT_CHANNELS, by_bit.shape[3])
        # An object is whatever has a value in the first visible field.
        by_bit[0, 0, :, :count] = [[field == self._bits[0][0]] for field, _ in self._bits]
        energy = self.grid_attention.energy.kernel.numpy()[:, 0]
        by_channel[:count] = energy / (energy @ energy) * _OBJECT_SCORE / count
        narrow.assign(by_bit)
        key.assign(by_channel)

    def known(self, tokens: tf.Tensor) -> tf.Tensor:
        """The published vocabulary has no unknown word, so those are skipped."""
        return (tokens < self._words) & (tokens != PAD)

    def embed(self, tokens: tf.Tensor, training: bool) -> tf.Tensor:
        embedded = self.word_embedding(tf.where(self.known(tokens), tokens, PAD))
        return self.word_dropout(embedded, training=training)

    def remember(self, encoded: tf.Tensor, last: tf.Tensor, mask: tf.Tensor) -> Memory:
        hidden, keys = self.first_hidden(last), self.command_attention.keys(encoded)
        return {"command": keys, "command_mask": mask, "hidden": hidden, "cell": hidden}

    def did(self, previous: tf.Tensor, training: bool) -> tf.Tensor:
        token = tf.gather(self._token_of, tf.maximum(previous, 0))
        did = self.action_embedding(tf.where(previous == NO_ACTION, START, token))
        return self.action_dropout(did, training=training)

    def attend(
        self, memory: Memory, hidden: tf.Tensor, view: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        said = self.command_attention.attend(hidden, memory["command"], memory["command_mask"])
        return said, self.grid_attention.attend(self.grid_query(tf.concat([hidden, said], 1)), view)

    def of_actions(self, logits: tf.Tensor) -> tf.Tensor:
        logits = tf.gather(logits, self._token_of, axis=-1)
        return tf.where(self._token_of != PAD, logits, IMPOSSIBLE)

    def hot(self, cells: tf.Tensor) -> tf.Tensor:
        """[..., fields] to bool[..., bits]."""
        fields, values = zip(*self._bits, strict=True)
        return tf.equal(tf.gather(cells, fields, axis=-1), values)


def _on_last_axis(dense: layers.Dense, inputs: tf.Tensor) -> tf.Tensor:
    # As one matrix product: the gradient of a batched one holds a kernel for every example.
    outputs = dense(tf.reshape(inputs, [-1, inputs.shape[-1]]))
    return tf.reshape(outputs, [*keras.ops.shape(inputs)[:2], dense.units])
