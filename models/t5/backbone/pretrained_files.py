"""The files of a pretrained T5, in Hugging Face's layout, from a folder or by name."""

import json
import os
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from worldstep.data.errors import InputError
from worldstep.data.utils import files

Weights = dict[str, NDArray[Any]]  # by Transformers' PyTorch names, and in its shapes

T = TypeVar("T", dict[str, Any], list[Any])

_WHOLE, _SHARDED, _FLAX = "model.safetensors", "model.safetensors.index.json", "flax_model.msgpack"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


class PretrainedFiles:
    """Reads the config, vocabulary and weights of `source`, a folder or a Hugging Face name."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._local = files.is_folder(source)
        self._fetched: dict[str, str | None] = {}
        if not self._local and not _HUB_NAME.fullmatch(source):
            raise InputError(f"{source}: no such folder, and not a Hugging Face name")

    @cached_property
    def config(self) -> dict[str, Any]:
        config = self.read_json("config.json", dict)
        if config.get("model_type") != "t5":
            raise InputError(f"{self.source}: this is a {config.get('model_type')} model, not T5")
        return config

    def token_id(self, role: str, default: int) -> int:
        """Returns the checkpoint's own id for "pad", "eos" or "decoder_start"."""
        found = self.config.get(f"{role}_token_id")
        found = found[0] if isinstance(found, list) and len(found) == 1 else found
        if found is None:
            return default
        if not (isinstance(found, int) and 0 <= found < self.config.get("vocab_size", 0)):
            raise InputError(f"{self.source}: its {role}_token_id, {found}, is not one token's id")
        return found

    def vocabulary(self) -> bytes:
        return self._read("spiece.model")

    def has(self, name: str) -> bool:
        return self._find(name) is not None

    def weights(self, subfolder: str = "") -> Weights:
        """Returns the model's weights, or those of a further layer that has its own folder."""
        from safetensors import SafetensorError

        try:
            if subfolder or self._find(_WHOLE):
                return _from_safetensors(self._read(posixpath.join(subfolder, _WHOLE)))
            if self._find(_SHARDED):
                shards = sorted(set(self.read_json(_SHARDED, dict)["weight_map"].values()))
                return {k: v for s in shards for k, v in _from_safetensors(self._read(s)).items()}
            if self._find(_FLAX):  # all that Google's own v1.1 checkpoints offer, without pickles
                return _from_flax(self._read(_FLAX))
        except InputError:
            raise
        except (SafetensorError, ValueError, KeyError) as error:
            raise InputError(f"{self.source}: the weights are damaged ({error})") from None
        raise self._lacks(f"{_WHOLE} or {_FLAX}")

    def read_json(self, name: str, kind: type[T]) -> T:
        text = self._read(name)
        try:
            return kind(json.loads(text))
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.source}: {name} is malformed ({error})") from None

    def _read(self, name: str) -> bytes:
        if (path := self._find(name)) is None:
            raise self._lacks(name)
        with files.open_binary(path) as file:
            return file.read()

    def _find(self, name: str) -> str | None:
        """None means that there is no such file. A failure to look for it is an error."""
        if self._local:
            path = os.path.join(self.source, name)
            return path if files.exists(path) else None
        from worldstep.models.t5.backbone.pretrained_hub import fetch

        if name not in self._fetched:
            self._fetched[name] = fetch(self.source, name)
        return self._fetched[name]

    def _lacks(self, name: str) -> InputError:
        if self._local:
            return InputError(f"{self.source}: it has no {name}")
        from worldstep.models.t5.backbone.pretrained_hub import unavailable

        return unavailable(self.source, f"Hugging Face has no {name} under that name")


def _from_safetensors(contents: bytes) -> Weights:
    from safetensors import deserialize

    return {
        name: _array(tensor["data"], tensor["dtype"], tensor["shape"])
        for name, tensor in deserialize(contents)  # type: ignore[no-untyped-call]
    }


def _from_flax(contents: bytes) -> Weights:
    import msgpack

    def unpack_array(code: int, packed: bytes) -> NDArray[Any]:
        shape, dtype, data = msgpack.unpackb(packed)
        return _array(data, dtype, shape)

    def leaves(tree: dict[str, Any], prefix: str) -> Iterator[tuple[str, NDArray[Any]]]:
        for key, value in tree.items():
            if isinstance(value, dict):
                yield from leaves(value, f"{prefix}{key}.")
            else:
                yield f"{prefix}weight", value.T if key == "kernel" else value

    return dict(leaves(msgpack.unpackb(contents, ext_hook=unpack_array), ""))


def _array(data: bytes, dtype: str, shape: list[int]) -> NDArray[Any]:
    if dtype in ("BF16", "bfloat16"):  # the upper half of a float32
        data, dtype = (np.frombuffer(data, "<u2").astype("<u4") << 16).tobytes(), "F32"
    return np.frombuffer(data, {"F32": "<f4", "F16": "<f2"}.get(dtype, dtype)).reshape(shape)
