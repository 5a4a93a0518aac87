"""Starts a run: checks what can be checked at once, claims the folder, and picks a runner."""

import contextlib
import importlib.util
import os
from collections.abc import Iterator, Mapping
from typing import Any

import filelock

from worldstep.components import run_folder
from worldstep.components.run_config import RunConfig
from worldstep.data import files
from worldstep.data.errors import InputError
from worldstep.data.parts import DEV_FOLD_PERCENT
from worldstep.data.progress import log
from worldstep.data.sources import Source
from worldstep.data.stored import read_json
from worldstep.models.environment import prepare_environment
from worldstep.pipeline.config import DEFAULT_PRESET, load_config

_MARKER = ".worldstep"  # marks a folder as a run's, and is its lock
_OWNED = (
    *(run_folder.CONFIG, run_folder.MODEL, run_folder.SERVING, run_folder.PREDICTIONS),
    *(run_folder.METRICS, run_folder.REPORT, run_folder.WORK),
)


def run(
    preset: str | os.PathLike[str] = DEFAULT_PRESET,
    *,
    data: str | os.PathLike[str] | None = None,
    world: str | None = None,
    out: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    steps: int | None = None,
    settings: Mapping[str, Any] | None = None,
    tfx: bool = True,
) -> dict[str, Any]:
    """Prepares, trains, evaluates and exports, and returns what `metrics.json` holds.

    `settings` maps dotted keys to values, as `--set` does. `tfx=False` calls the stages directly.
    """
    config = load_config(preset, settings, data=data, world=world, seed=seed, steps=steps)
    return execute(config, folder_for(config, out), tfx)


def folder_for(config: RunConfig, out: str | os.PathLike[str] | None) -> str:
    return os.path.join("runs", config.preset) if out is None else os.fspath(out)


def execute(config: RunConfig, out: str, tfx: bool) -> dict[str, Any]:
    source = config.source()
    source.check_beginnings()
    fingerprints = source.fingerprints()
    with _claimed(out):
        _describe(source)
        prepare_environment()
        if tfx and importlib.util.find_spec("tfx"):
            from worldstep.pipeline.tfx_runner import run_with_tfx as runner
        else:
            cause = "not installed" if tfx else "switched off"
            log.info("TFX is %s, so the same stages run in order without it.", cause)
            from worldstep.pipeline.plain_runner import run_plainly as runner
        run_folder.finish_results(out)
        runner(config, fingerprints, os.path.abspath(out))
        return read_json(os.path.join(out, run_folder.METRICS))


def _describe(source: Source) -> None:
    if not source.taken:
        log.info("No --data was given, so this run uses generated %s data.", source.dataset)
        return
    log.info("Taking %s.", ", ".join(os.path.basename(part.path) for part in source.taken))
    if source.config.synthetic:
        log.info("Adding %s synthetic episodes to train.", f"{source.config.synthetic:,}")
    if source.passed_over:
        log.info("Passing over %s.", ", ".join(source.passed_over))
    if any(part.fold_seed is not None for part in source.taken):
        log.info("There is no dev split, so a seeded %d%% of train is held out.", DEV_FOLD_PERCENT)


@contextlib.contextmanager
def _claimed(out: str) -> Iterator[None]:
    if files.is_remote(out) or not out:
        raise InputError(f"--out must be a local folder, not {out!r}")
    marker = os.path.join(out, _MARKER)
    if not os.path.isdir(marker):
        for name in _OWNED:
            if os.path.exists(os.path.join(out, name)):
                raise InputError(f"{out}: not a run's folder, and a run would replace its {name}")
    try:
        os.makedirs(marker, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out}: cannot write there ({error.strerror})") from None
    lock = filelock.FileLock(os.path.join(marker, "lock"), timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"{out}: another run is using this folder") from None
    try:
        yield
    finally:
        lock.release()
