"""The gSCAN baseline of Ruis et al. (2020), which Recursive Decoding uses unchanged."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from worldstep.data.records.tokenizer import PAD, START, STOP
from worldstep.data.worlds.base import END, World
from worldstep.models.lstm_cnn.config import LstmCnnConfig
from worldstep.models.lstm_cnn.grid_encoder import GridEncoder
from worldstep.models.policy import IMPOSSIBLE, NO_ACTION, Cache, Policy, TurnHistory, on_cpu

_SERVED_ROWS = 1024  # Large, because each batch ends with many steps for a few long examples.
_DROPPED_ROWS = 8  # Rows leave a training batch in groups, because oneDNN plans each new shape.
_OBJECT_CHANNELS = 4
_OBJECT_SCORE = 6.0  # An object's lead over an empty cell, before the tanh and the softmax.


class AdditiveAttention(layers.Layer):
    """Bahdanau attention without biases, whose values are the projected keys."""

    def __init__(self, width: int, name: str) -> None:
        super().__init__(name=name)
        self.key = layers.Dense(width, use_bias=False, name="key")
        self.query = layers.Dense(width, use_bias=False, name="query")
        self.energy = layers.Dense(1, use_bias=False, name="energy")
        self.built = True

    def keys(self, inputs: tf.Tensor) -> tf.Tensor:
        """Projects [batch, positions, features] to keys, [batch, positions, width]."""
        return _on_last_axis(self.key, inputs)

    def attend(self, query: tf.Tensor, keys: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        """Returns the context, [batch, width]. `mask` is False at the positions to ignore."""
        batch, positions, width = keras.ops.shape(keys)
        # When shapes are unknown, gathering the queries is much faster than broadcasting them.
        row = tf.range(batch * positions) // positions
        mixed = tf.add_n([tf.reshape(keys, [-1, width]), tf.gather(self.query(query), row)])
        scores = tf.reshape(self.energy(tf.tanh(mixed)), [batch, positions])
        if mask is not None:
            scores = tf.where(mask, scores, IMPOSSIBLE)
        weights = tf.expand_dims(tf.nn.softmax(scores), 1)
        # oneDNN is slow at many small products, and leaves this version of the op alone.
        return tf.squeeze(tf.raw_ops.BatchMatMulV3(x=weights, y=keys, Tout=tf.float32), 1)


class LstmCnn(Policy):
    """An LSTM decoder that attends to a BiLSTM's command and a CNN's grid, and emits actions."""

    def __init__(
        self, config: LstmCnnConfig, world: World, words: int, actions: Sequence[int]
    ) -> None:
        """`words` counts the input tokens; `actions` are those that training shows, but for END."""
        super().__init__(name="lstm_cnn")
        self.recursive = config.recursive
        self.serving_batch = max(1, _SERVED_ROWS // config.beam)
        self._words = words

        # The published decoder's vocabulary is pad, start, end, and the actions in training.
        outputs = STOP + 1 + len(actions)
        token_of = np.full(len(world.actions), PAD, np.int32)
        token_of[[END, *actions]] = np.arange(STOP, outputs)
        self._token_of = token_of

        # Stored weights load by position, so the layers must stay in this order.
        normal = keras.initializers.RandomNormal
        self.word_embedding = layers.Embedding(
            words, config.word_width, normal(stddev=1.0), name="words"
        )
        self.word_dropout = layers.Dropout(config.dropout)
        # cuDNN refuses the gaps that unknown words leave, and would tie an export to a GPU.
        encoder = layers.LSTM(
            config.width, return_sequences=True, return_state=True, use_cudnn=False, name="lstm"
        )
        self.encoder = layers.Bidirectional(encoder, merge_mode="sum", name="command")
        self.grid_encoder = GridEncoder(config, world)

        self.first_hidden = layers.Dense(config.width, "tanh", name="first_hidden")
        self.command_attention = AdditiveAttention(config.width, "command_attention")
        self.grid_query = layers.Dense(config.width, "tanh", name="grid_query")
        self.grid_attention = AdditiveAttention(config.width, "grid_attention")
        self.action_embedding = layers.Embedding(
            outputs, config.width, normal(stddev=1.0), name="actions"
        )
        self.action_dropout = layers.Dropout(config.dropout)
        self.decoder = layers.LSTMCell(config.width, name="decoder")
        self.readout = layers.Dense(config.width, use_bias=False, name="readout")
        self.head = layers.Dense(outputs, use_bias=False, name="head")
        self.readout.build((None, 4 * config.width))
        self.head.build((None, config.width))

    def encode_instruction(self, tokens: tf.Tensor, training: bool) -> Cache:
        """Encodes commands, int32[batch, words], as attention keys and a first decoder state."""
        # The published vocabulary has no unknown word, so those are skipped like padding.
        mask = (tokens < self._words) & (tokens != PAD)
        embedded = self.word_embedding(tf.where(mask, tokens, PAD))
        embedded = self.word_dropout(embedded, training=training)
        encoded, forward, _, backward, _ = self.encoder(embedded, mask=mask)
        hidden = self.first_hidden(forward + backward)
        keys = self.command_attention.keys(encoded)
        return {"command": keys, "command_mask": mask, "hidden": hidden, "cell": hidden}

    def encode_state(self, state: tf.Tensor, training: bool) -> tf.Tensor:
        """Encodes states as the grid attention's keys, [batch, slots, width]."""
        return self.grid_attention.keys(self.grid_encoder.encode(state, training))

    def initial_cache(self, state: tf.Tensor, past: TurnHistory, training: bool) -> Cache:
        """Caches the turn's first keys or, for Recursive Decoding, its convolved objects."""
        if not self.recursive:
            return super().initial_cache(state, past, training)
        objects, preactivations = self.grid_encoder.encode_objects(state)
        return {"objects": objects, "preactivations": preactivations}

    def observe(self, cache: Cache, state: tf.Tensor) -> tf.Tensor:
        """Returns the grid attention's keys for one step of decoding, from the cache."""
        if not self.recursive:
            return super().observe(cache, state)
        features = self.grid_encoder.update(cache["objects"], cache["preactivations"], state)
        return self.grid_attention.keys(features)

    def step(
        self, cache: Cache, observation: tf.Tensor, previous: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, Cache]:
        """Returns the next action's logits, [batch, actions], and the decoder's new state."""
        embedded = self._embed_actions(previous, training)
        output, state = self._decoder_step(cache, observation, embedded)
        return self._logits(embedded, output), state

    def teacher_forced_logits(
        self,
        cache: Cache,
        states: tf.Tensor,
        previous: tf.Tensor,
        lengths: tf.Tensor,
        training: bool,
    ) -> tf.Tensor:
        """Returns teacher-forced logits, [batch, steps, actions], valid up to each row's length.

        Most of a batch of mixed lengths is padding. So, as with PyTorch's packed sequences, rows
        are sorted longest first and each step runs only those that have not ended.
        """
        if not on_cpu():
            return super().teacher_forced_logits(cache, states, previous, lengths, training)
        batch, steps = keras.ops.shape(previous)
        order = tf.argsort(lengths, direction="DESCENDING", stable=True)
        sizes = tf.reduce_sum(tf.cast(tf.sequence_mask(lengths), tf.int32), 0)  # rows at each step
        sizes = tf.minimum((sizes + _DROPPED_ROWS - 1) // _DROPPED_ROWS * _DROPPED_ROWS, batch)
        # A packed tensor holds the last step's rows first, and step 0's last.
        sizes = tf.reverse(sizes, [0])
        ranks = tf.ragged.range(sizes)
        row = tf.gather(order, ranks.values)
        step = tf.size(sizes) - 1 - tf.cast(ranks.value_rowids(), tf.int32)
        indices = tf.stack([row, step], axis=1)  # [packed, 2]

        embedded = self._embed_actions(tf.gather_nd(previous, indices), training)
        inputs = {"embedded": embedded}
        names = ["command", "command_mask", "hidden", "cell"]
        if self.recursive:
            features, index = self.grid_encoder.encode_distinct(
                tf.gather_nd(states, indices), training
            )
            inputs["observation"] = tf.gather(self.grid_attention.keys(features), index)
        else:
            names.append("first_observation")
        cache = {name: tf.gather(cache[name], order) for name in names}
        logits = self._logits(embedded, self._decode_packed(cache, inputs, sizes))
        return tf.scatter_nd(indices, logits, [batch, steps, logits.shape[1]])

    def word_weights(self) -> list[keras.Variable]:
        """Returns the word embeddings, the only weights with a row for each word."""
        return [self.word_embedding.embeddings]

    def attend_to_objects(self) -> None:
        """Sets a few initial weights so that cells with objects draw the grid's attention.

        From even attention over a large grid, it learns to read blurred positions from the empty
        cells, and is slow to start telling the objects apart.
        """
        pointwise, key = self.grid_encoder.convolutions[0].kernel, self.grid_attention.key.kernel
        pointwise_values, key_values = pointwise.numpy(), key.numpy()
        count = min(_OBJECT_CHANNELS, pointwise_values.shape[3])
        # An object is whatever has a value in the first visible field.
        fields = [field for field, _ in self.grid_encoder.input_channels]
        pointwise_values[0, 0, :, :count] = [[field == fields[0]] for field in fields]
        energy = self.grid_attention.energy.kernel.numpy()[:, 0]
        key_values[:count] = energy / (energy @ energy) * _OBJECT_SCORE / count
        pointwise.assign(pointwise_values)
        key.assign(key_values)

    def _embed_actions(self, previous: tf.Tensor, training: bool) -> tf.Tensor:
        """Embeds the previous actions, int32[batch], as [batch, width]."""
        token = tf.gather(self._token_of, tf.maximum(previous, 0))
        embedded = self.action_embedding(tf.where(previous == NO_ACTION, START, token))
        return self.action_dropout(embedded, training=training)

    def _decoder_step(
        self, cache: Cache, observation: tf.Tensor, embedded: tf.Tensor
    ) -> tuple[tf.Tensor, Cache]:
        """Returns the LSTM's output with both contexts, [batch, 3 * width], and its new state."""
        hidden, cell = cache["hidden"], cache["cell"]
        command = self.command_attention.attend(hidden, cache["command"], cache["command_mask"])
        grid = self.grid_attention.attend(
            self.grid_query(tf.concat([hidden, command], 1)), observation
        )
        _, (hidden, cell) = self.decoder(tf.concat([embedded, command, grid], 1), [hidden, cell])
        return tf.concat([hidden, command, grid], 1), {"hidden": hidden, "cell": cell}

    def _decode_packed(self, cache: Cache, inputs: Cache, sizes: tf.Tensor) -> tf.Tensor:
        """Runs the decoder on each step's rows. `sizes`, the inputs and the output are packed."""
        # Steps are popped off a stack. Reading a TensorArray would need a gradient of zeros as
        # large as all the inputs, which takes a tenth of the time.
        stacks = {
            name: tf.raw_ops.TensorListSplit(
                tensor=x, element_shape=[-1] * x.shape.rank, lengths=tf.cast(sizes, tf.int64)
            )
            for name, x in inputs.items()
        }
        # The loop must not touch the inputs themselves, or it would need those zeros after all.
        row_shapes = {name: keras.ops.shape(x)[1:] for name, x in inputs.items()}

        def body(left: tf.Tensor, cache: Cache, stacks: Cache, outputs: tf.TensorArray) -> Any:
            now, rest = {}, {}
            for name, row_shape in row_shapes.items():
                rest[name], top = tf.raw_ops.TensorListPopBack(
                    input_handle=stacks[name], element_shape=-1, element_dtype=tf.float32
                )
                now[name] = tf.reshape(top, [-1, *row_shape])
            # The gradient of a split is much faster than that of a slice.
            cache = {name: tf.split(x, [sizes[left - 1], -1])[0] for name, x in cache.items()}
            observation = now["observation"] if self.recursive else cache["first_observation"]
            output, state = self._decoder_step(cache, observation, now["embedded"])
            return left - 1, cache | state, rest, outputs.write(left - 1, output)

        steps, width = tf.size(sizes), 3 * self.decoder.units
        outputs = tf.TensorArray(tf.float32, steps, infer_shape=False, element_shape=[None, width])
        shapes = {name: tf.TensorShape([None, *x.shape[1:]]) for name, x in cache.items()}
        scalar = tf.TensorShape([])
        *_, outputs = tf.while_loop(
            lambda left, *_: left > 0,
            body,
            (steps, cache, stacks, outputs),
            shape_invariants=(scalar, shapes, dict.fromkeys(stacks, scalar), None),
        )
        return outputs.concat()

    def _logits(self, embedded: tf.Tensor, output: tf.Tensor) -> tf.Tensor:
        """Returns logits over the world's actions. One that training lacks is IMPOSSIBLE."""
        # Both layers are linear, and the head is narrow, so it is cheaper to multiply them first.
        kernel = tf.gather(self.readout.kernel @ self.head.kernel, self._token_of, axis=1)
        logits = tf.concat([embedded, output], 1) @ kernel
        return tf.where(self._token_of != PAD, logits, IMPOSSIBLE)


def _on_last_axis(dense: layers.Dense, inputs: tf.Tensor) -> tf.Tensor:
    """Applies a layer to [batch, positions, features] as one matrix product."""
    # The gradient of a batched product would hold a copy of the kernel for every example.
    outputs = dense(tf.reshape(inputs, [-1, inputs.shape[-1]]))
    return tf.reshape(outputs, [*keras.ops.shape(inputs)[:2], dense.units])
