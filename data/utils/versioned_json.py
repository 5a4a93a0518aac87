"""Small JSON documents that carry a format version."""

import json
from typing import Any

from worldstep.data.errors import InputError, excerpt
from worldstep.data.utils import files
from worldstep.data.utils.limits import TOO_DEEP, nests_too_deeply

# Raise it whenever anything stored gains a key or changes its meaning, so that an older release
# says "upgrade". models/version_1.py has the migrations.
FORMAT_VERSION = 2


def read_json(path: str) -> dict[str, Any]:
    """Returns a stored document, without its version. One from a newer release is refused."""
    with files.open_binary(path) as file:
        try:
            document = json.load(file)
        except ValueError as error:
            raise InputError(f"{path}: malformed JSON ({error})") from None
        except RecursionError:
            raise InputError(f"{path}: a value is {TOO_DEEP}") from None
    if nests_too_deeply(document):
        raise InputError(f"{path}: a value is {TOO_DEEP}")
    return unversioned(document, path)


def write_json(path: str, document: dict[str, Any]) -> None:
    files.write_bytes(path, json.dumps(versioned(document), indent=2).encode() + b"\n")


def versioned(document: dict[str, Any]) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION} | document


def unversioned(document: Any, path: str) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected a JSON object")
    version = document.pop("format_version", FORMAT_VERSION)
    if not isinstance(version, int | float):
        raise InputError(f"{path}: format_version must be a number, not {excerpt(version)}")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path}: this is format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade worldstep"
        )
    return document
