"""Fetches, verifies and unpacks the published datasets."""

import hashlib
import os
import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

import pooch
import requests

from worldstep.data.datasets.archives import Offer, Remote
from worldstep.data.datasets.registry import dataset_spec
from worldstep.data.errors import InputError, WorldstepError
from worldstep.data.utils import files
from worldstep.data.utils.progress import Progress, log, report

RETRIES = 3
TIMEOUT_SECONDS = 30
MAX_UNPACKED_BYTES = 16 * 2**30  # gSCAN's dataset.txt takes about 4 GB

_BLOCK = 2**20


class DownloadError(WorldstepError):
    """A file could not be fetched, or is not the published one."""


def download(
    dataset: str, folder: str | os.PathLike[str] | None = None, *, mirror: str | None = None
) -> str:
    """Returns a folder that `run` takes as its data. Nothing is fetched twice.

    `mirror` is the address of a server with the same files, to use in place of the real hosts.

    Example:
        >>> folder = worldstep.download("tangrams", "scone")
        >>> worldstep.read(folder, "train")[0].world
        'tangrams'
    """
    if by_hand := dataset_spec(dataset).by_hand:
        raise DownloadError(
            f"{dataset} is not downloaded for you, because its archive has no checksum to verify. "
            f"{by_hand}. Or make a fresh draw with `worldstep generate {dataset}`"
        )
    if not (offers := dataset_spec(dataset).offers):
        raise InputError(f"{dataset} has no published files; `worldstep generate` writes some")
    cache = Path(files.cache_folder())
    target, fetched = Path(folder or cache / dataset), cache / "downloads"
    failures = []
    # What is already here comes first, whether it was fetched by this command or by hand.
    for offer in sorted(
        offers, key=lambda offer: not all((fetched / r.name).exists() for r in offer)
    ):
        try:
            _take(offer, fetched, target, mirror)
        except DownloadError as error:
            failures.append(str(error))
        else:
            return str(target)
    wanted = offers[0][0]
    raise DownloadError(
        f"could not get {dataset}: {'; '.join(failures)}. Fetch {wanted.url} by hand, save it as "
        f"{fetched / wanted.name}, and repeat this command"
    )


def _take(offer: Offer, fetched: Path, target: Path, mirror: str | None) -> None:
    for remote in offer:
        _fetch(remote, fetched, mirror)
    for remote in offer:
        path = fetched / remote.name
        if remote.members is None:
            with path.open("rb") as source:
                _place(source, target / path.name, remote.sha256, path.stat().st_size)
            continue
        try:
            _unpack(path, remote.members, target)
        except (DownloadError, zipfile.BadZipFile, zlib.error, EOFError) as error:
            # Set aside, or it would be taken from the cache for ever. It may be the user's own.
            aside = path.replace(path.with_name(path.name + ".rejected"))
            raise DownloadError(f"{remote.name} was moved to {aside} ({error})") from None


def _fetch(remote: Remote, fetched: Path, mirror: str | None) -> None:
    url = f"{mirror.rstrip('/')}/{remote.name}" if mirror else remote.url
    held = fetched / remote.name
    if remote.sha256 and held.exists() and files.digest(str(held)) != remote.sha256:
        log.warning("%s does not have the published checksum, so it is fetched again.", held)
    pooch.get_logger().disabled = True
    store = pooch.create(
        fetched,
        "",
        registry={remote.name: remote.sha256},
        urls={remote.name: url},
        retry_if_failed=RETRIES,
    )
    try:
        store.fetch(remote.name, downloader=_stream)
    except requests.HTTPError as error:
        raise DownloadError(f"{url} answered {error.response.status_code}") from None
    except requests.RequestException as error:
        raise DownloadError(f"{url} could not be read ({type(error).__name__})") from None
    except ValueError:
        raise DownloadError(f"{url} does not have the published checksum") from None


def _stream(url: str, path: str, _: object) -> None:
    log.info("Fetching %s.", url)
    with (
        requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as answer,
        open(path, "wb") as file,
    ):
        answer.raise_for_status()
        total = int(answer.headers.get("Content-Length", 0))
        for block in answer.iter_content(_BLOCK):
            file.write(block)
            _report("Fetching", min(file.tell(), total), total)
        if answer.raw.tell() < total:  # which older versions of urllib3 do not notice
            raise requests.ConnectionError("the answer was cut short")


def _unpack(archive: Path, members: dict[str, str | None], target: Path) -> None:
    """Members are found by file name, so the archive's paths cannot redirect a write."""
    with zipfile.ZipFile(archive) as zipped:
        for name, sha256 in members.items():
            found = [
                info for info in zipped.infolist() if PurePosixPath(info.filename).name == name
            ]
            if len(found) != 1:
                raise DownloadError(f"it holds {len(found)} files named {name}")
            if found[0].file_size > MAX_UNPACKED_BYTES:
                raise DownloadError(f"its {name} is too large to be the published one")
            with zipped.open(found[0]) as source:
                _place(source, target / name, sha256, found[0].file_size)


def _place(source: IO[bytes], path: Path, sha256: str | None, size: int) -> None:
    """Writes a file whole or not at all, and never over another."""
    if path.exists():
        if path.stat().st_size == size and files.digest(str(path)) == (
            sha256 or files.digest_of(source)
        ):
            return
        raise InputError(f"{path}: this is not the published file; move it away, and try again")
    path.parent.mkdir(parents=True, exist_ok=True)
    if shutil.disk_usage(path.parent).free < size:
        raise InputError(f"{path.parent}: {path.name} needs {size / 1e9:.1f} GB of free space")
    digest = hashlib.sha256()
    with files.writing(str(path)) as file:
        while block := source.read(_BLOCK):
            file.write(block)
            digest.update(block)
            _report("Unpacking", file.tell(), size)
        if sha256 not in (None, digest.hexdigest()):
            raise DownloadError(f"its {path.name} does not have the published checksum")


def _report(activity: str, done: int, total: int) -> None:
    if total >= _BLOCK:
        report(Progress(activity, done // _BLOCK, total // _BLOCK, "MiB"))
