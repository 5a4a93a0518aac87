"""Writes a generated dataset to files."""

import gzip
import json
import os
from collections.abc import Iterator
from typing import Any

from worldstep.data.datasets.registry import dataset_spec, generated
from worldstep.data.errors import InputError
from worldstep.data.generators.options import Generated, GeneratorOptions
from worldstep.data.utils.files import open_binary, write_bytes, writing
from worldstep.data.utils.progress import Progress, log, report

_SUFFIX = ".jsonl.gz"
_SIGNATURE = "worldstep-"  # starts the name in the gzip header of our own files
_GZIP_NAME_OFFSET = 10
_LINES_AT_ONCE = 4096
_GZIP_LEVEL = 4  # higher levels take longer than generating does


def write_dataset(dataset: str, options: GeneratorOptions, folder: str) -> dict[str, int]:
    """Writes `SPLIT.jsonl.gz` for each split, and returns the count of episodes by path."""
    source = generated(dataset, options)
    if dataset_spec(dataset).synthetic_limit:
        log.info("These episodes are synthetic, and tagged so. They are not the published dataset.")
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot write there ({error.strerror})") from None
    paths = {split: os.path.join(folder, split + _SUFFIX) for split in source.sizes}
    for path in filter(os.path.exists, paths.values()):
        if not _was_generated(path):
            raise InputError(f"{path}: worldstep did not generate this, and will not replace it")
    done, total = 0, sum(source.sizes.values())
    for split, path in paths.items():
        for count in _write_split(source, split, path):
            done += count
            report(Progress("Generating", done, total, split))
    if schema := dataset_spec(dataset).schema:
        _write_schema(schema, os.path.join(folder, "schema.json"))
    others = [
        n
        for n in os.listdir(folder)
        if n.endswith(_SUFFIX) and os.path.join(folder, n) not in paths.values()
    ]
    if others:
        log.warning("%s also holds %s, which a run would read.", folder, ", ".join(sorted(others)))
    return {path: source.sizes[split] for split, path in paths.items()}


def _write_schema(schema: dict[str, Any], path: str) -> None:
    if os.path.exists(path):
        log.info("%s is already there, and is left as it is.", path)
    else:
        write_bytes(path, json.dumps(schema, indent=2, ensure_ascii=False).encode() + b"\n")


def _was_generated(path: str) -> bool:
    with open_binary(path) as file:
        return file.read(64).startswith(_SIGNATURE.encode(), _GZIP_NAME_OFFSET)


def _write_split(source: Generated, split: str, path: str) -> Iterator[int]:
    """Writes the file whole or not at all, yielding counts of lines as it goes."""
    name = f"{_SIGNATURE}{split}.jsonl"
    # The gzip header has no time, so that a seed always gives the same bytes.
    with writing(path) as raw, gzip.GzipFile(name, "wb", _GZIP_LEVEL, raw, 0) as file:
        for start in range(0, source.sizes[split], _LINES_AT_ONCE):
            lines = list(source.lines(split, start, start + _LINES_AT_ONCE))
            file.write(b"".join(lines))
            yield len(lines)
