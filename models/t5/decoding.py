"""Greedy generation with a key/value cache, over the backbone's own sublayers.

`T5Backbone` offers only a whole forward pass in one of the supported versions. The cache has a
fixed size, so the loop compiles under XLA.
"""

from typing import Any

import keras
import tensorflow as tf

from worldstep.data.tokenizer import PAD, STOP

KeysValues = tuple[tf.Tensor, tf.Tensor]  # each [batch, heads, positions, head width]

_MASKED = -1e9


def token_logits(backbone: keras.Model, hidden: tf.Tensor) -> tf.Tensor:
    if backbone.tie_embedding_weights:
        hidden *= backbone.hidden_dim**-0.5
    return backbone.token_embedding(hidden, reverse=True)


def generate(backbone: keras.Model, inputs: tf.Tensor, length: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Tokens int32[batch, length], padded after STOP, and their log-probability [batch]."""
    blocks = backbone.decoder_transformer_layers
    encoded = _encode(backbone, inputs)
    sources = [_keys_values(block.cross_attention, encoded) for block in blocks]
    source_bias = tf.where(inputs != PAD, 0.0, _MASKED)[:, None, None, :]
    first = blocks[0].self_attention
    position = tf.range(length)
    causal = tf.where(position[None, :] <= position[:, None], 0.0, _MASKED)
    position_bias = first.compute_bias(length, length) + causal  # [1, heads, length, length]

    def step(index: Any, token: Any, tokens: Any, score: Any, done: Any, caches: Any) -> Any:
        hidden = backbone.token_embedding(token)[:, None, :]
        bias = tf.gather(position_bias, [index], axis=2)
        here = (position == index)[:, None]
        updated = []
        for block, cache, source in zip(blocks, caches, sources, strict=True):
            normed = block.self_attention_layer_norm(hidden)
            pairs = zip(_keys_values(block.self_attention, normed), cache, strict=True)
            keys, values = (
                tf.ensure_shape(tf.where(here, new, old), old.shape) for new, old in pairs
            )
            updated.append((keys, values))
            hidden += _attend(block.self_attention, normed, (keys, values), bias)
            normed = block.cross_attention_layer_norm(hidden)
            hidden += _attend(block.cross_attention, normed, source, source_bias)
            hidden += _feed_forward(block, hidden)
        logits = token_logits(backbone, backbone.decoder_layer_norm(hidden)[:, 0])
        token = tf.where(done, PAD, tf.argmax(logits, axis=1, output_type=tf.int32))
        score += tf.where(done, 0.0, tf.reduce_max(tf.nn.log_softmax(logits), axis=1))
        tokens = tf.where(position == index, token[:, None], tokens)
        return index + 1, token, tokens, score, done | (token == STOP), updated

    batch = tf.shape(inputs)[0]
    empty = tf.zeros([batch, first.num_heads, length, first.key_value_dim])
    start = (
        0,
        tf.fill([batch], PAD),  # T5's decoder starts from the padding token
        tf.fill([batch, length], PAD),
        tf.zeros([batch]),
        tf.zeros([batch], tf.bool),
        [(empty, empty) for _ in blocks],
    )
    _, _, tokens, score, _, _ = tf.while_loop(
        lambda *loop: ~tf.reduce_all(loop[4]), step, start, maximum_iterations=length
    )
    return tokens, score


def _encode(backbone: keras.Model, inputs: tf.Tensor) -> tf.Tensor:
    hidden, bias = backbone.token_embedding(inputs), None
    mask = tf.cast(inputs != PAD, tf.int32)[:, None, :]
    for block in backbone.encoder_transformer_layers:
        hidden, bias = block(hidden, attention_mask=mask, position_bias=bias)[:2]
    return backbone.encoder_layer_norm(hidden)


def _heads(attention: keras.Layer, projected: tf.Tensor) -> tf.Tensor:
    batch, positions = tf.shape(projected)[0], projected.shape[1] or tf.shape(projected)[1]
    split = tf.reshape(projected, [batch, positions, attention.num_heads, attention.key_value_dim])
    return tf.transpose(split, [0, 2, 1, 3])


def _keys_values(attention: keras.Layer, hidden: tf.Tensor) -> KeysValues:
    keys, values = attention.key_projector(hidden), attention.value_projector(hidden)
    return _heads(attention, keys), _heads(attention, values)


def _attend(
    attention: keras.Layer, hidden: tf.Tensor, source: KeysValues, bias: tf.Tensor
) -> tf.Tensor:
    """For one position: `hidden` is [batch, 1, width]."""
    query = _heads(attention, attention.query_projector(hidden))
    weights = tf.nn.softmax(tf.matmul(query, source[0], transpose_b=True) + bias)
    mixed = tf.reshape(tf.matmul(weights, source[1]), [-1, 1, attention.inner_dim])
    return attention.output_projector(mixed)


def _feed_forward(block: keras.Layer, hidden: tf.Tensor) -> tf.Tensor:
    normed = block.layer_norm(hidden)
    inner = block.input_projector(normed)
    if block.use_gated_activation:
        inner *= block.gate_projector(normed)
    return block.output_projector(inner)
