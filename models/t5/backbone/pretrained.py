"""Puts a pretrained checkpoint, v1.0 or v1.1, into a `T5Backbone`."""

from collections.abc import Iterator

import keras
import keras_nlp
import tensorflow as tf

from worldstep.data.errors import InputError
from worldstep.data.records.tokenizer import PAD
from worldstep.models.t5.backbone.pretrained_files import PretrainedFiles, Weights
from worldstep.models.t5.backbone.word_pieces import token_order

Named = Iterator[tuple[str, keras.Variable]]

# The backbone has these built in.
_FIXED = {"relative_attention_num_buckets": 32, "relative_attention_max_distance": 128}
_GELU_SCALE = 1.5957691216  # twice the root of 2 / pi


@tf.custom_gradient
def tanh_gelu(x: tf.Tensor) -> tf.Tensor:
    """v1.1's activation, as a sigmoid and with its gradient by hand: that takes fewer passes."""
    squared = tf.square(x)
    gate = tf.sigmoid(x * (_GELU_SCALE + _GELU_SCALE * 0.044715 * squared))
    y = x * gate

    def gradient(upstream: tf.Tensor) -> tf.Tensor:
        slope = _GELU_SCALE + 3 * _GELU_SCALE * 0.044715 * squared
        return upstream * (gate + y * (1 - gate) * slope)

    return y, gradient


def empty_backbone(
    pretrained: PretrainedFiles, dropout: float, dtype: str = "float32"
) -> keras.Model:
    """Returns the pretrained model's architecture, with random weights."""
    config = pretrained.config
    feed_forward = config.get("feed_forward_proj", "relu")
    wanted = _FIXED | {"num_decoder_layers": config.get("num_layers")}
    odd = [name for name, value in wanted.items() if (config.get(name) or value) != value]
    odd += [] if feed_forward in ("relu", "gated-gelu") else ["feed_forward_proj"]
    for name in odd:
        raise InputError(f"{pretrained.source}: T5Backbone cannot have {name} = {config[name]}")
    # A tied backbone scales its outputs, and starts to decode from the padding's embedding.
    tied = _is_tied(pretrained) and _is_scaled(pretrained)
    tied = tied and _start_id(pretrained) == pretrained.token_id("pad", PAD)
    try:
        backbone = keras_nlp.models.T5Backbone(
            vocabulary_size=config["vocab_size"],
            num_layers=config["num_layers"],
            num_heads=config["num_heads"],
            hidden_dim=config["d_model"],
            intermediate_dim=config["d_ff"],
            key_value_dim=config["d_kv"],
            dropout=dropout,
            activation="relu" if feed_forward == "relu" else tanh_gelu,
            use_gated_activation=feed_forward != "relu",
            layer_norm_epsilon=config.get("layer_norm_epsilon", 1e-6),
            tie_embedding_weights=tied,
            dtype=dtype,
            name="t5",
        )
    except KeyError as error:
        raise InputError(f"{pretrained.source}: its config.json lacks {error}") from None
    return backbone


def load_weights(
    backbone: keras.Model, pretrained: PretrainedFiles, encoder_only: bool = False
) -> None:
    weights = pretrained.weights()
    weights |= _token_tables(pretrained, weights)
    for name, variable in named_weights(backbone):
        if encoder_only and name.startswith(("decoder.", "lm_head.")):
            continue
        if name not in weights:
            raise InputError(f"{pretrained.source}: its weights lack {name}")
        # PyTorch keeps a dense layer as [outputs, inputs].
        value = weights[name] if variable.name in ("embeddings", "weight") else weights[name].T
        if value.shape != tuple(variable.shape):
            raise InputError(f"{pretrained.source}: {name} does not have config.json's sizes")
        variable.assign(value)


def _token_tables(pretrained: PretrainedFiles, weights: Weights) -> Weights:
    """Returns the embeddings and the output layer, with a row for each of `word_pieces`' ids."""
    # A file keeps a tied weight under any one of its names.
    names = ["shared", "encoder.embed_tokens", "decoder.embed_tokens"]
    names += ["lm_head"] * _is_tied(pretrained)
    shared = next((weights[f"{n}.weight"] for n in names if f"{n}.weight" in weights), None)
    if shared is None or len(shared) != pretrained.config["vocab_size"]:
        return {}
    order = token_order(pretrained)
    tables = {"shared.weight": shared[order]}
    tables["shared.weight"][PAD] = shared[_start_id(pretrained)]
    head = weights.get("lm_head.weight", shared if _is_tied(pretrained) else None)
    if head is not None and head.shape == shared.shape:
        scale = head.shape[1] ** -0.5 if _is_scaled(pretrained) else 1.0
        tables["lm_head.weight"] = head[order] * scale
    return tables


def _is_tied(pretrained: PretrainedFiles) -> bool:
    return bool(pretrained.config.get("tie_word_embeddings", True))


def _is_scaled(pretrained: PretrainedFiles) -> bool:
    """Transformers 5 saves every T5 as tied, and tells v1.1 by its unscaled outputs."""
    return bool(pretrained.config.get("scale_decoder_outputs", _is_tied(pretrained)))


def _start_id(pretrained: PretrainedFiles) -> int:
    return pretrained.token_id("decoder_start", pretrained.token_id("pad", PAD))


def named_weights(backbone: keras.Model) -> Named:
    """Yields every weight, under the name that Transformers gives it."""
    yield "shared.weight", backbone.token_embedding.embeddings
    if not backbone.tie_embedding_weights:
        yield "lm_head.weight", backbone.token_embedding.reverse_embeddings
    for side in ("encoder", "decoder"):
        yield f"{side}.final_layer_norm.weight", getattr(backbone, f"{side}_layer_norm").weight
        for number, block in enumerate(getattr(backbone, f"{side}_transformer_layers")):
            for name, variable in _block_weights(block):
                yield f"{side}.block.{number}.layer.{name}.weight", variable


def _block_weights(block: keras.Layer) -> Named:
    attentions = [("0", "SelfAttention", block.self_attention, block.self_attention_layer_norm)]
    if block.is_decoder:
        attentions += [
            ("1", "EncDecAttention", block.cross_attention, block.cross_attention_layer_norm)
        ]
    for place, kind, attention, norm in attentions:
        yield f"{place}.layer_norm", norm.weight
        for part in ("query", "key", "value", "output"):
            yield f"{place}.{kind}.{part[0]}", getattr(attention, f"{part}_projector").kernel
        if attention.use_relative_attention_bias:
            yield f"{place}.{kind}.relative_attention_bias", attention.relative_attention_bias

    place = str(len(attentions))
    yield f"{place}.layer_norm", block.layer_norm.weight
    yield f"{place}.DenseReluDense.wo", block.output_projector.kernel
    if block.use_gated_activation:
        yield f"{place}.DenseReluDense.wi_0", block.input_projector.kernel
        yield f"{place}.DenseReluDense.wi_1", block.gate_projector.kernel
    else:
        yield f"{place}.DenseReluDense.wi", block.input_projector.kernel
