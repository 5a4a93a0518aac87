"""The datasets that worldstep can generate."""

import functools
import gzip
import os
from collections.abc import Iterator

from worldstep.data.errors import unknown
from worldstep.data.generators.gscan.dataset import GscanDataset
from worldstep.data.generators.options import Generated, GeneratorOptions
from worldstep.data.generators.scone.dataset import SconeDataset

WORLD_OF = {
    "alchemy": "alchemy",
    "scene": "scene",
    "tangrams": "tangrams",
    "gscan": "gscan",
    "gscan-length": "gscan",
}

_LINES_AT_ONCE = 4096
_GZIP_LEVEL = 4  # higher levels take longer than generating does


def world_of(dataset: str) -> str:
    if dataset not in WORLD_OF:
        raise unknown("dataset", dataset, WORLD_OF)
    return WORLD_OF[dataset]


@functools.lru_cache(maxsize=1)
def generated(dataset: str, options: GeneratorOptions) -> Generated:
    """Cached, because each worker draws many ranges from one dataset."""
    if world_of(dataset) == "gscan":
        return GscanDataset(options, by_length=dataset == "gscan-length")
    return SconeDataset(dataset, options)


def split_path(folder: str, split: str) -> str:
    return os.path.join(folder, f"{split}.jsonl.gz")


def write_split(source: Generated, split: str, folder: str) -> Iterator[int]:
    """Writes one split's file, whole or not at all, yielding counts of lines as it goes."""
    partial = os.path.join(folder, f".{split}.partial")
    try:
        # No name or time in the gzip header, so that a seed always gives the same bytes.
        with open(partial, "wb") as raw, gzip.GzipFile("", "wb", _GZIP_LEVEL, raw, 0) as file:
            for start in range(0, source.sizes[split], _LINES_AT_ONCE):
                lines = list(source.lines(split, start, start + _LINES_AT_ONCE))
                file.write(b"".join(lines))
                yield len(lines)
        os.replace(partial, split_path(folder, split))
    finally:
        if os.path.exists(partial):
            os.remove(partial)
