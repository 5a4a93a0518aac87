"""A T5 checkpoint and a TF-Hub module, small enough to write in a test."""

import json
import string
import struct

import msgpack
import numpy as np
import tensorflow as tf
from safetensors.numpy import save_file

WORDS = ("zero", "one", "two", "three", "four", "empty", "Instruction", "the", "swap", "figure")
PIECES = ["▁", *string.ascii_letters, *string.digits, ",", ":", *(f"▁{word}" for word in WORDS)]
SIZES = {"vocab_size": 3 + len(PIECES) + 4, "d_model": 8, "d_kv": 3, "num_heads": 2, "d_ff": 10}


def vocabulary(order=None):
    """A SentencePiece model, as its protobuf: each piece has a text, a score and a type."""
    typed = [("<pad>", 3), ("</s>", 3), ("<unk>", 2), *((piece, 1) for piece in PIECES)]
    if order:
        typed = [typed[index] if index < len(typed) else ("<spare>", 3) for index in order]
    pieces = [
        bytes([10, len(text.encode()), *text.encode(), 21, *struct.pack("<f", -1), 24, kind])
        for text, kind in typed
    ]
    return b"".join(bytes([10, len(piece)]) + piece for piece in pieces)


def weights(gated):
    shapes = {"shared": (SIZES["vocab_size"], 8)}
    shapes |= {"lm_head": (SIZES["vocab_size"], 8)} if gated else {}
    for side, kinds in (("encoder", ["Self"]), ("decoder", ["Self", "EncDec"])):
        layer = f"{side}.block.0.layer"
        shapes |= {f"{side}.final_layer_norm": (8,)}
        shapes |= {f"{layer}.0.SelfAttention.relative_attention_bias": (32, 2)}
        for place, kind in enumerate(kinds):
            shapes |= {f"{layer}.{place}.{kind}Attention.{part}": (6, 8) for part in "qkv"}
            shapes |= {f"{layer}.{place}.{kind}Attention.o": (8, 6)}
        dense = f"{layer}.{len(kinds)}.DenseReluDense"
        shapes |= {f"{dense}.{part}": (10, 8) for part in (["wi_0", "wi_1"] if gated else ["wi"])}
        shapes |= {f"{dense}.wo": (8, 10)}
        shapes |= {f"{layer}.{place}.layer_norm": (8,) for place in range(len(kinds) + 1)}
    rng = np.random.default_rng(0)
    return {
        f"{name}.weight": rng.normal(0, 0.5, shape).astype("f4") for name, shape in shapes.items()
    }


def write_checkpoint(folder, gated=True, **changes):
    folder.mkdir(exist_ok=True)
    kind = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False} if gated else {}
    config = {"model_type": "t5", "num_layers": 1} | SIZES | kind | changes
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "spiece.model").write_bytes(vocabulary())
    save_file(weights(gated), folder / "model.safetensors")
    return str(folder)


def as_flax(named):
    tree = {}
    for name, value in named.items():
        *path, _ = name.split(".")
        table = path[-1] in ("shared", "relative_attention_bias")
        leaf = "embedding" if table else "weight" if value.ndim == 1 else "kernel"
        value = value.T if leaf == "kernel" else value
        branch = tree
        for key in path:
            branch = branch.setdefault(key, {})
        branch[leaf] = msgpack.ExtType(1, msgpack.packb((value.shape, "float32", value.tobytes())))
    return msgpack.packb(tree)


class SentenceT5(tf.Module):
    """Called as the TF-Hub module is: raw strings in, and a list of one output back."""

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def __call__(self, lines):
        return [tf.cast(tf.strings.length(lines), tf.float32)[:, None] * [1.0, -1.0]]
