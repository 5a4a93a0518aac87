"""The files of an exported SavedModel, and the checksums that show whether they are intact."""

import os
import re

from worldstep.components.run.own_files import copy_files
from worldstep.data.errors import InputError
from worldstep.data.utils import files
from worldstep.data.utils.versioned_json import read_json, write_json
from worldstep.models.saved.loaded import LoadedExport

GRAPH = "saved_model.pb"
EXPORT_FILE = (
    r"(saved_model|fingerprint)\.pb|variables/variables\.(index|data-\d+-of-\d+)"
    r"|assets\.extra/((worldstep|checksums|schema|ontology)\.json|tf_serving_warmup_requests)"
)

_CHECKSUMS = "assets.extra/checksums.json"


def export_files(export: str) -> list[str]:
    """Lists an export's own files. The graph comes last, because a server waits for that file."""
    names = [
        os.path.join(folder, name)
        for folder in ("variables", "assets.extra", "")
        if files.is_folder(path := os.path.join(export, folder).rstrip("/"))
        for name in files.names_in(path)
    ]
    return [name for name in names if re.fullmatch(EXPORT_FILE, name)]


def copy_export(source: str, target: str) -> None:
    copy_files(source, target, export_files(source))


def write_checksums(export: str, training_key: str) -> None:
    names = [name for name in export_files(export) if name != _CHECKSUMS]
    digests = {name: files.digest(os.path.join(export, name)) for name in names}
    write_json(os.path.join(export, _CHECKSUMS), {"training_key": training_key, "sha256": digests})


def training_key_of(export: str) -> str | None:
    """Returns the key of the training that made an export, if it has a readable one."""
    try:
        return read_json(os.path.join(export, _CHECKSUMS)).get("training_key")
    except InputError:
        return None


def verify(export: str) -> None:
    """Raises `InputError` if any file of the export is damaged or missing."""
    if not files.exists(os.path.join(export, _CHECKSUMS)):
        LoadedExport(export)  # With no checksums, loading is what checks every variable.
    verify_checksums(export)


def verify_checksums(export: str) -> None:
    """Does what `verify` does, as far as that can be done without loading the export."""
    if not files.exists(checksums := os.path.join(export, _CHECKSUMS)):
        return
    for name, digest in read_json(checksums).get("sha256", {}).items():
        if files.digest(path := os.path.join(export, name)) != digest:
            raise InputError(f"{path}: this file is damaged, as its checksum has changed")


def is_intact(export: str, training_key: str) -> bool:
    """Whether the folder holds an undamaged export of that training."""
    if training_key_of(export) != training_key:
        return False
    try:
        verify(export)
    except InputError:
        return False
    return True
