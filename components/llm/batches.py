"""Writes the direct mode's requests as OpenAI batch files, each within a batch's limits."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from worldstep.components.llm.modes import Asker
from worldstep.data.episode import Episode
from worldstep.data.errors import InputError
from worldstep.data.predictions.harnesses import turn_id
from worldstep.data.utils import files

MAX_REQUESTS, MAX_BYTES = 50_000, 200_000_000

_NAME = re.compile(r"batch-\d{3,}\.jsonl")


def batch_lines(asker: Asker, episodes: Sequence[Episode]) -> Iterator[dict[str, Any]]:
    for episode in episodes:
        for turn, body in enumerate(asker.direct_bodies(episode)):
            name = turn_id(episode.id, turn, len(episode.instructions))
            yield {"custom_id": name, "method": "POST", "url": "/v1/chat/completions", "body": body}


def one_batch(lines: Iterable[bytes], count: int) -> list[bytes]:
    """Returns the `count` lines, or raises `InputError` if they do not fit in one batch."""
    batches = _batches(lines)
    first = list(next(batches)) if count <= MAX_REQUESTS else []
    if len(first) < count:
        raise InputError(
            f"these {count:,} requests do not fit in one batch, which holds {MAX_REQUESTS:,} "
            f"requests and {MAX_BYTES // 10**6} MB; give --out DIR, to write several files"
        )
    return first


def write_batches(lines: Iterable[bytes], folder: str) -> list[str]:
    """Replaces the folder's batch files, and returns their paths."""
    if files.exists(folder) and not files.is_folder(folder):
        raise InputError(f"{folder}: this is a file, and --out names a folder")
    names = []
    for number, batch in enumerate(_batches(lines), 1):
        names.append(f"batch-{number:03}.jsonl")
        with files.writing(os.path.join(folder, names[-1])) as file:
            file.writelines(batch)
    # The rest of an earlier, longer set would otherwise be sent and paid for with these.
    for stale in set(filter(_NAME.fullmatch, files.names_in(folder))) - set(names):
        files.remove(os.path.join(folder, stale))
    return [os.path.join(folder, name) for name in names]


def _batches(lines: Iterable[bytes]) -> Iterator[Iterator[bytes]]:
    number = count = size = 0

    def batch_of(line: bytes) -> int:
        nonlocal number, count, size
        if count == MAX_REQUESTS or size + len(line) > MAX_BYTES:
            number, count, size = number + 1, 0, 0
        count, size = count + 1, size + len(line)
        return number

    return (batch for _, batch in groupby(lines, batch_of))
