"""T5's encoder and decoder, run apart, over the weights of a `T5Backbone`.

The backbone offers only a whole forward pass. Here hidden states are [batch * positions, width],
so that each projection is one matrix product: the gradient of a batched one holds a kernel for
every example.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from worldstep.data.records.tokenizer import PAD

KeysValues = tuple[tf.Tensor, tf.Tensor]  # each [batch, heads, positions, head width]

_MASKED = -1e9
_SEGMENT_SCALE = 0.5  # so that together they weigh about as much as the token itself


class Encoded(NamedTuple):
    hidden: tf.Tensor  # [batch, positions, width]
    bias: tf.Tensor  # [batch, 1, 1, positions], which hides the padding


def encode(
    backbone: keras.Model, inputs: tf.Tensor, training: bool, segments: Sequence[tf.Tensor] = ()
) -> Encoded:
    """Each of `segments` holds one more token for each of `inputs`, whose embedding is added."""
    batch, length = keras.ops.shape(inputs)
    blocks = backbone.encoder_transformer_layers
    padding = tf.where(inputs != PAD, 0.0, _MASKED)[:, None, None, :]
    bias = _position_bias(blocks[0].self_attention, length) + padding
    hidden = embed(backbone, inputs)
    if segments:
        hidden += _SEGMENT_SCALE * tf.add_n([embed(backbone, tokens) for tokens in segments])
    hidden = backbone.encoder_embedding_dropout(hidden, training=training)
    for block in blocks:
        hidden = feed_forward(
            block, _attend_to_self(block, hidden, batch, bias, training), training
        )
    hidden = backbone.encoder_dropout(
        normed(backbone.encoder_layer_norm, hidden), training=training
    )
    return Encoded(tf.reshape(hidden, [batch, length, backbone.hidden_dim]), padding)


def encoder_layers(
    backbone: keras.Model, inputs: tf.Tensor, depth: int, dtype: tf.DType
) -> list[tf.Tensor]:
    """Returns the embeddings, and the hidden states after each of the first `depth` blocks."""
    batch, length = keras.ops.shape(inputs)
    blocks = backbone.encoder_transformer_layers[:depth]
    padding = tf.where(inputs != PAD, 0.0, _MASKED)[:, None, None, :]
    bias = _position_bias(blocks[0].self_attention, length) + padding
    layers = [tf.cast(embed(backbone, inputs), dtype)]
    for block in blocks:
        attended = _attend_to_self(block, layers[-1], batch, bias, training=False)
        layers.append(feed_forward(block, attended, training=False))
    return layers


def teacher_force(
    backbone: keras.Model, encoded: Encoded, targets: tf.Tensor, training: bool
) -> tf.Tensor:
    """Returns the logits, [batch, positions, tokens], of each target given those before it."""
    batch, length = keras.ops.shape(targets)
    bias = causal_bias(backbone, length)
    before = tf.pad(targets[:, :-1], [[0, 0], [1, 0]], constant_values=PAD)  # T5 starts from PAD
    hidden = backbone.decoder_embedding_dropout(embed(backbone, before), training=training)
    blocks = backbone.decoder_transformer_layers
    for block, source in zip(blocks, sources(backbone, encoded), strict=True):
        hidden = _attend_to_self(block, hidden, batch, bias, training)
        hidden = attend_to_source(block, hidden, source, encoded.bias, training)
        hidden = feed_forward(block, hidden, training)
    logits = token_logits(backbone, hidden, training)
    return tf.reshape(logits, [batch, length, backbone.vocabulary_size])


def embed(backbone: keras.Model, tokens: tf.Tensor) -> tf.Tensor:
    rows = tf.gather(backbone.token_embedding.embeddings.value, tf.reshape(tokens, [-1]))
    return tf.cast(rows, backbone.token_embedding.compute_dtype)


def token_logits(backbone: keras.Model, hidden: tf.Tensor, training: bool) -> tf.Tensor:
    hidden = backbone.decoder_dropout(
        normed(backbone.decoder_layer_norm, hidden), training=training
    )
    embedding, tied = backbone.token_embedding, backbone.tie_embedding_weights
    if tied:
        hidden *= backbone.hidden_dim**-0.5
    kernel = tf.cast(embedding.embeddings if tied else embedding.reverse_embeddings, hidden.dtype)
    return tf.cast(tf.matmul(hidden, kernel, transpose_b=tied), tf.float32)


def causal_bias(backbone: keras.Model, length: Any) -> tf.Tensor:
    """Returns the decoder's position bias with its causal mask, [1, heads, length, length]."""
    position = tf.range(length)
    bias = _position_bias(backbone.decoder_transformer_layers[0].self_attention, length)
    return bias + tf.where(position[None, :] <= position[:, None], 0.0, _MASKED)


def sources(backbone: keras.Model, encoded: Encoded) -> list[KeysValues]:
    """Returns the cross-attention keys and values of each decoder block."""
    batch = keras.ops.shape(encoded.hidden)[0]
    hidden = tf.reshape(encoded.hidden, [-1, backbone.hidden_dim])
    blocks = backbone.decoder_transformer_layers
    return [keys_values(block.cross_attention, hidden, batch) for block in blocks]


def normed(layer: keras.Layer, hidden: tf.Tensor) -> tf.Tensor:
    exact = tf.cast(hidden, tf.float32)
    scale = tf.math.rsqrt(tf.reduce_mean(tf.square(exact), axis=1, keepdims=True) + layer.epsilon)
    return tf.cast(exact * scale * layer.weight.value, hidden.dtype)


def keys_values(attention: keras.Layer, hidden: tf.Tensor, batch: Any) -> KeysValues:
    return (
        _heads(attention, _project(attention.key_projector, hidden), batch),
        _heads(attention, _project(attention.value_projector, hidden), batch),
    )


def attend(
    attention: keras.Layer, hidden: tf.Tensor, source: KeysValues, bias: tf.Tensor, training: bool
) -> tf.Tensor:
    keys, values = source
    query = _heads(attention, _project(attention.query_projector, hidden), keras.ops.shape(keys)[0])
    scores = tf.cast(tf.matmul(query, keys, transpose_b=True), tf.float32)
    weights = tf.cast(tf.nn.softmax(scores + bias), hidden.dtype)
    mixed = tf.matmul(_dropped(attention.dropout_layer, weights, training), values)
    mixed = tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, attention.inner_dim])
    return _project(attention.output_projector, mixed)


def attend_to_source(
    block: keras.Layer, hidden: tf.Tensor, source: KeysValues, bias: tf.Tensor, training: bool
) -> tf.Tensor:
    query = normed(block.cross_attention_layer_norm, hidden)
    found = attend(block.cross_attention, query, source, bias, training)
    return hidden + block.cross_attention_dropout(found, training=training)


def feed_forward(block: keras.Layer, hidden: tf.Tensor, training: bool) -> tf.Tensor:
    inputs = normed(block.layer_norm, hidden)
    inner = block.input_projector.activation(_project(block.input_projector, inputs))
    if block.use_gated_activation:
        inner *= _project(block.gate_projector, inputs)
    outputs = _project(block.output_projector, _dropped(block.dropout_layer, inner, training))
    return hidden + _dropped(block.dropout_layer, outputs, training)


def _attend_to_self(
    block: keras.Layer, hidden: tf.Tensor, batch: Any, bias: tf.Tensor, training: bool
) -> tf.Tensor:
    attention, inputs = block.self_attention, normed(block.self_attention_layer_norm, hidden)
    found = attend(attention, inputs, keys_values(attention, inputs, batch), bias, training)
    return hidden + _dropped(block.self_attention_dropout, found, training)


def _dropped(dropout: keras.Layer, hidden: tf.Tensor, training: bool) -> tf.Tensor:
    """Outside training the layer is not called, as it would cast `hidden` to its own type."""
    return dropout(hidden, training=True) if training else hidden


def _position_bias(attention: keras.Layer, length: Any) -> tf.Tensor:
    return tf.cast(attention.compute_bias(length, length), tf.float32)


def _project(dense: keras.Layer, hidden: tf.Tensor) -> tf.Tensor:
    return tf.matmul(hidden, tf.cast(dense.kernel, hidden.dtype))


def _heads(attention: keras.Layer, projected: tf.Tensor, batch: Any) -> tf.Tensor:
    split = tf.reshape(projected, [batch, -1, attention.num_heads, attention.key_value_dim])
    return tf.transpose(split, [0, 2, 1, 3])
