"""File access for local paths and bucket URLs. Local paths never import TensorFlow."""

import hashlib
import io
import os
from typing import IO, Any

from worldstep.data.errors import InputError


def is_remote(path: str) -> bool:
    return "://" in path


def gfile() -> Any:
    """`tf.io.gfile`, imported on first use."""
    import tensorflow as tf

    return tf.io.gfile


def exists(path: str) -> bool:
    return bool(gfile().exists(path)) if is_remote(path) else os.path.exists(path)


def is_folder(path: str) -> bool:
    return bool(gfile().isdir(path)) if is_remote(path) else os.path.isdir(path)


def names_in(folder: str) -> list[str]:
    names = gfile().listdir(folder) if is_remote(folder) else os.listdir(folder)
    return sorted(name.rstrip("/") for name in names)


class _RemoteReader(io.RawIOBase):
    def __init__(self, path: str) -> None:
        self._file = gfile().GFile(path, "rb")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._file.read(len(buffer))
        buffer[: len(block)] = block
        return len(block)


def open_binary(path: str) -> IO[bytes]:
    if not exists(path):
        raise InputError(f"{path}: no such file or folder")
    if is_folder(path):
        raise InputError(f"{path}: this is a folder; name a file in it")
    try:
        return io.BufferedReader(_RemoteReader(path)) if is_remote(path) else open(path, "rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def digest(path: str) -> str:
    with open_binary(path) as file:
        return digest_of(file)


def digest_of(file: IO[bytes]) -> str:
    sha = hashlib.sha256()
    while block := file.read(2**20):
        sha.update(block)
    return sha.hexdigest()


def write_bytes(path: str, contents: bytes) -> None:
    """Writes a whole file, and makes its folder if need be."""
    if is_remote(path):
        gfile().makedirs(os.path.dirname(path))
        with gfile().GFile(path, "wb") as remote:
            remote.write(contents)
        return
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "wb") as file:
        file.write(contents)
