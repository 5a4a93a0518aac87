"""Checkpoints: all that training needs to go on as if it had never stopped."""

import io
import json
import os
import re
import zipfile
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worldstep.data.errors import InputError
from worldstep.data.utils import files
from worldstep.data.utils.progress import log
from worldstep.data.utils.versioned_json import unversioned, versioned
from worldstep.models import version_1
from worldstep.models.weight_names import Named

SUFFIX = ".npz"

# Matches a checkpoint's name, and that of one whose writing was cut short.
FILE_PATTERN = r"step-\d+\.npz|\.step-\d+\.npz\.\w+\.partial"

_KEPT = 2
_NAME = re.compile(rf"step-([0-9]+){re.escape(SUFFIX)}")

Arrays = dict[str, NDArray[Any]]  # by the names of their variables


class DamagedCheckpoint(InputError):
    pass


@dataclass
class Checkpoint:
    facts: dict[str, Any]  # as JSON; `step` is also the place in the data
    arrays: dict[str, Arrays]  # by group

    def save(self, path: str) -> None:
        """Writes a zip file, whose checksums catch damage. It appears whole or not at all."""
        sizes = {group: len(arrays) for group, arrays in self.arrays.items()}
        header = json.dumps(versioned({"facts": self.facts, "sizes": sizes}))
        named: dict[str, Any] = {
            f"{group}.{name}": array
            for group, arrays in self.arrays.items()
            for name, array in arrays.items()
        }
        named["header"] = np.frombuffer(header.encode(), np.uint8)
        # np.savez leaves its archive open when a write fails, which prints a traceback later.
        with files.writing(path) as file, zipfile.ZipFile(file, "w") as archive:
            for name, array in named.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)

    @staticmethod
    def load(path: str) -> "Checkpoint":
        with files.open_binary(path) as file:
            contents: Any = io.BytesIO(file.read())
        try:
            with np.lib.npyio.NpzFile(contents) as stored:
                if damaged := stored.zip.testzip():
                    raise zipfile.BadZipFile(f"{damaged} fails its checksum")
                header = unversioned(json.loads(stored["header"].tobytes()), path)
                arrays: dict[str, Arrays] = {group: {} for group in header["sizes"]}
                for member in stored.files:
                    if member != "header":
                        group, name = member.split(".", 1)
                        arrays[group][name] = stored[member]
                if {group: len(found) for group, found in arrays.items()} != header["sizes"]:
                    raise zipfile.BadZipFile("some arrays are missing")
        except InputError:
            raise
        except (zipfile.BadZipFile, ValueError, KeyError, EOFError, OSError, RuntimeError) as error:
            raise DamagedCheckpoint(f"{path}: the checkpoint is damaged ({error})") from None
        return Checkpoint(header["facts"], arrays)


def values_of(variables: Named) -> Arrays:
    return {name: variable.numpy() for name, variable in variables.items()}


def matched(stored: Arrays, variables: Named) -> Arrays:
    """Returns the stored value of each variable, or raises `InputError` if the two sets differ.

    Only an earlier release may lack some. The shapes are not compared.
    """
    if version_1.is_by_position(stored):
        if (named := version_1.by_name(stored, variables)) is None:
            raise InputError(f"it has {len(stored)} weights, and this one {len(variables)}")
        return named
    if lacking := [name for name in variables if name not in stored]:
        raise InputError(f"it lacks the weight {lacking[0]}")
    if extra := [name for name in stored if name not in variables]:
        raise InputError(f"it has the weight {extra[0]}, which this one lacks")
    return stored


def latest(folder: str) -> Checkpoint | None:
    """Returns the newest checkpoint that is not damaged."""
    for _, path in reversed(_listed(folder)):
        try:
            return Checkpoint.load(path)
        except DamagedCheckpoint as error:
            log.warning("%s. Training goes back to before it.", error)
    return None


def add(folder: str, checkpoint: Checkpoint) -> None:
    """Saves a checkpoint, and only then removes the older ones."""
    step = checkpoint.facts["step"]
    path = os.path.join(folder, f"step-{step}{SUFFIX}")
    if os.path.islink(path):  # Saving would overwrite the link's target.
        os.remove(path)
    checkpoint.save(path)
    # A later step can be here only if it is damaged.
    kept = [path for number, path in _listed(folder) if number <= step][-_KEPT:]
    for name in files.names_in(folder):
        found = os.path.join(folder, name)
        if re.fullmatch(FILE_PATTERN, name) and found not in kept and not files.is_folder(found):
            files.remove(found)


def _listed(folder: str) -> list[tuple[int, str]]:
    names = files.names_in(folder) if files.exists(folder) else []
    found = filter(None, map(_NAME.fullmatch, names))
    return sorted((int(match[1]), os.path.join(folder, match[0])) for match in found)
