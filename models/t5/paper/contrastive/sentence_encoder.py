"""A vector for each instruction, from a frozen encoder. They are computed once, and cached."""

import functools
import glob
import importlib
import io
import os
import types
import zipfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from worldstep.data.datasets.split_names import SELECTING_SPLITS
from worldstep.data.errors import InputError
from worldstep.data.records.batches import read_records
from worldstep.data.records.supervision import stable_hash
from worldstep.data.records.tokenizer import PAD
from worldstep.data.utils import files
from worldstep.data.utils.progress import Progress, log, report
from worldstep.models.t5.backbone import passes
from worldstep.models.t5.backbone.pretrained import empty_backbone, load_weights
from worldstep.models.t5.backbone.pretrained_files import PretrainedFiles
from worldstep.models.t5.backbone.word_pieces import END_OF_TEXT, word_pieces

Encoder = Callable[[tf.Tensor], tf.Tensor]  # string[batch] to float32[batch, width]

_BATCH, _LINES_AT_ONCE = 64, 1024
_CACHE_VERSION = 2  # Vectors of version 1 may lack the last layers, if the Hub failed just then.


class Embedded(NamedTuple):
    lines: list[str]
    vectors: NDArray[np.float32]  # [lines, width]


def instructions_in(records: str) -> list[str]:
    """Returns the distinct instructions of train and dev, sorted by length to reduce padding."""
    texts = {
        line.decode()
        for split in SELECTING_SPLITS
        for parsed in read_records(records, split, seed=0, endless=False)
        for line in parsed["instructions"].numpy().flat
    }
    return sorted(texts - {""}, key=lambda line: (len(line), line))


def embed(lines: Sequence[str], encoder: str) -> Embedded:
    """Returns each line's vector, and computes only those that the cache lacks."""
    key = stable_hash(_CACHE_VERSION, encoder, files.digests_at(encoder))
    folder = os.path.join(files.cache_folder(), "sentences", f"{key:016x}")
    known = dict(_cached(folder))
    if missing := [line for line in lines if stable_hash(line) not in known]:
        log.info("Encoding %s instructions with %s.", f"{len(missing):,}", encoder)
        encode = _from_hub(encoder) if _is_hub_module(encoder) else _from_checkpoint(encoder)
        for start in range(0, len(missing), _LINES_AT_ONCE):
            some = missing[start : start + _LINES_AT_ONCE]
            keys, vectors = list(map(stable_hash, some)), encode(tf.constant(some)).numpy()
            known.update(zip(keys, vectors, strict=True))
            _add_to_cache(folder, keys, vectors)
            report(Progress("Encoding", start + len(some), len(missing)))
    return Embedded(list(lines), np.array([known[stable_hash(line)] for line in lines], np.float32))


def _cached(folder: str) -> Iterator[tuple[int, NDArray[np.float32]]]:
    for path in glob.glob(os.path.join(glob.escape(folder), "*.npz")):
        try:
            with np.load(path) as stored:
                yield from zip(stored["keys"].tolist(), stored["vectors"], strict=True)
        except (ValueError, EOFError, KeyError, zipfile.BadZipFile):
            log.warning("%s is damaged, so it is being computed again.", path)
            files.remove(path)


def _add_to_cache(folder: str, keys: list[int], vectors: NDArray[np.float32]) -> None:
    packed = io.BytesIO()
    np.savez(packed, keys=np.array(keys, np.uint64), vectors=vectors)
    try:
        files.write_bytes(os.path.join(folder, f"{stable_hash(keys):016x}.npz"), packed.getvalue())
    except OSError as error:
        log.warning("The instructions' vectors could not be cached: %s", error)


def _is_hub_module(encoder: str) -> bool:
    return files.is_address(encoder) or files.exists(os.path.join(encoder, "saved_model.pb"))


def _from_checkpoint(source: str) -> Encoder:
    """Mean-pools a T5 encoder, and applies any further layers that sentence-T5 lists."""
    pretrained = PretrainedFiles(source)
    backbone, pieces = empty_backbone(pretrained, dropout=0.0), word_pieces(pretrained)
    layers = list(_layers_after_pooling(pretrained))
    load_weights(backbone, pretrained, encoder_only=True)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def encode(lines: tf.Tensor) -> tf.Tensor:
        end = tf.fill([tf.size(lines), 1], END_OF_TEXT)
        tokens = tf.concat([pieces.tokenize(lines), end], axis=1).to_tensor(PAD)
        real = tf.cast(tokens != PAD, tf.float32)[:, :, None]
        hidden = passes.encode(backbone, tokens, training=False).hidden
        vectors = tf.reduce_sum(hidden * real, axis=1) / tf.reduce_sum(real, axis=1)
        for layer in layers:
            vectors = layer(vectors)
        return vectors

    def in_batches(lines: tf.Tensor) -> tf.Tensor:
        # Lines of one length need no padding, which would otherwise take a third of the time.
        order = tf.argsort(pieces.tokenize(lines).row_lengths())
        batches = (tf.gather(lines, order[at : at + _BATCH]) for at in range(0, len(order), _BATCH))
        return tf.gather(tf.concat(list(map(encode, batches)), 0), tf.argsort(order))

    return in_batches


def _layers_after_pooling(pretrained: PretrainedFiles) -> Iterator[Encoder]:
    """Reads the `modules.json` of the sentence-transformers library. A plain T5 has none."""
    modules = pretrained.read_json("modules.json", list) if pretrained.has("modules.json") else []
    for module in modules:
        kind, folder = module["type"].rpartition(".")[2], module["path"]
        if kind == "Normalize":
            yield functools.partial(tf.math.l2_normalize, axis=1)
        elif kind != "Transformer":
            config = pretrained.read_json(f"{folder}/config.json", dict)
            modes = [name for name, on in config.items() if "pooling_mode" in name and on]
            if kind == "Dense" and config["activation_function"].endswith("Identity"):
                weights = pretrained.weights(folder)
                kernel, bias = weights["linear.weight"].T, weights.get("linear.bias", 0.0)
                yield functools.partial(_dense, kernel=kernel, bias=bias)
            elif not (
                modes == ["pooling_mode_mean_tokens"] or config.get("pooling_mode") == "mean"
            ):
                raise InputError(
                    f"{pretrained.source}: its module {folder} is neither mean pooling nor a "
                    "linear layer, which are all that sentence-T5 has"
                )


def _dense(vectors: tf.Tensor, kernel: Any, bias: Any) -> tf.Tensor:
    return tf.matmul(vectors, tf.cast(kernel, tf.float32)) + tf.cast(bias, tf.float32)


def _from_hub(handle: str) -> Encoder:
    """Loads a module with sentence-T5's interface: raw strings in, and a list of outputs back."""
    hub = _import_hub()
    try:
        module = hub.load(handle)
    except Exception as error:  # urllib, tarfile and TensorFlow each raise their own
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{handle}: this TF-Hub module could not be loaded ({cause}). Set contrast.encoder to "
            "a folder that holds it, or to another encoder"
        ) from None

    def encode(lines: tf.Tensor) -> tf.Tensor:
        outputs = module(lines)
        if not isinstance(outputs, Sequence) or outputs[0].shape[:-1] != lines.shape:
            raise InputError(f"{handle}: expected a list of outputs, the first [sentences, width]")
        return outputs[0]

    return encode


def _import_hub() -> Any:
    """The release that TFX pins subclasses part of tf.estimator, which TensorFlow has dropped."""
    v1 = importlib.import_module("tensorflow.compat.v1")
    if not hasattr(v1, "estimator"):
        vars(v1)["estimator"] = types.SimpleNamespace(Exporter=object)
        try:
            importlib.import_module("tensorflow_hub")
        finally:
            del vars(v1)["estimator"]
    return importlib.import_module("tensorflow_hub")
