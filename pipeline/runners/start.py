"""Starts a run: checks what can be checked at once, claims the folder, and picks a runner."""

import importlib.util
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from worldstep.components.run import run_folder
from worldstep.components.run.config import RunConfig
from worldstep.components.run.context import RunContext
from worldstep.components.run.lock import locked
from worldstep.data.datasets.in_memory import Examples, write_examples
from worldstep.data.datasets.parts import DEV_FOLD_PERCENT
from worldstep.data.datasets.registry import dataset_spec
from worldstep.data.datasets.sources import Source
from worldstep.data.utils import files
from worldstep.data.utils.progress import log
from worldstep.data.utils.versioned_json import read_json
from worldstep.models.runtime import limit_op_threads, prepare_environment
from worldstep.pipeline.config.resolve import DEFAULT_PRESET, load_config, resolve
from worldstep.pipeline.runners.faults import explaining_faults


def run(
    preset: str | os.PathLike[str] = DEFAULT_PRESET,
    *,
    data: str | os.PathLike[str] | Examples | None = None,
    schema: Any = None,
    world: str | None = None,
    out: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    steps: int | None = None,
    settings: Mapping[str, Any] | None = None,
    tfx: bool = True,
) -> dict[str, Any]:
    """Prepares the data, trains, evaluates and exports, and returns what `metrics.json` holds.

    Args:
        preset: A built-in preset's name, a TOML file, or an earlier run's `config.json`.
        data: A file or a folder of splits. Or episodes or dicts, as one list or as a list for each
            split. By default, the preset's dataset is generated or downloaded.
        schema: For a form: a JSON Schema, its file or a pydantic class. By default it is inferred.
        world: `module:Class`, for a world of your own.
        out: The run's folder. The default is `runs/PRESET`.
        seed: The seed of the weights and the batches.
        steps: The number of training steps.
        settings: Values by dotted key, as `--set` gives them.
        tfx: If False, the stages are called directly even where TFX is installed.

    Example:
        >>> small = {"data.train_limit": 200, "data.eval_limit": 4}
        >>> metrics = worldstep.run("gscan-length", steps=2, settings=small, tfx=False)
        >>> metrics["splits"]["dev"]["count"]
        4
    """
    if not isinstance(data, str | os.PathLike | None):
        flags = {"data.path": os.curdir, "world": world}
        bare = resolve(os.fspath(preset), settings or {}, flags)[0]
        data = write_examples(data, bare.get_world(), folder_for(bare, out))
    config = load_config(
        preset, settings, data=data, world=world, seed=seed, steps=steps, schema=schema
    )
    return execute(config, folder_for(config, out), tfx)


def folder_for(config: RunConfig, out: str | os.PathLike[str] | None) -> str:
    return os.path.join("runs", config.preset) if out is None else os.fspath(out)


def default_data(dataset: str) -> str | None:
    """Returns the folder of a dataset that cannot be generated, which is downloaded if need be."""
    if dataset_spec(dataset).generator:
        return None
    from worldstep.data.datasets.download import download

    return download(dataset)


def execute(config: RunConfig, out: str, tfx: bool) -> dict[str, Any]:
    if not config.data.path and (path := default_data(config.dataset)):
        config = replace(config, data=replace(config.data, path=path))
    prepare_environment()
    limit_op_threads(config.train.lanes)
    context = RunContext(config, out if files.is_remote(out) else os.path.abspath(out))
    context.source.check_beginnings()
    _ = context.training_key  # It reads train.start_from, so a missing model fails at once.
    if not context.is_chief:
        from worldstep.pipeline.runners.plain import help_chief

        help_chief(context)
        return read_json(os.path.join(out, run_folder.METRICS))
    with explaining_faults(out), locked(out):
        _describe(context.source)
        runner = _runner(config, out, tfx)
        run_folder.recover(out)
        runner(context)
        return read_json(os.path.join(out, run_folder.METRICS))


def _runner(config: RunConfig, out: str, tfx: bool) -> Callable[[RunContext], None]:
    obstacles = {
        "TFX is switched off": not tfx,
        "TFX is not installed": not importlib.util.find_spec("tfx"),
        "TFX's local runner needs a local folder": files.is_remote(out),
        "TFX's local runner has one worker": config.train.strategy == "multi_worker",
    }
    if cause := next((cause for cause, holds in obstacles.items() if holds), None):
        log.info("%s, so the same stages run in order without it.", cause)
        from worldstep.pipeline.runners.plain import run_plainly

        return run_plainly
    from worldstep.pipeline.runners.tfx_local import run_with_tfx

    return run_with_tfx


def _describe(source: Source) -> None:
    if not source.taken:
        log.info("No --data was given, so this run uses generated %s data.", source.dataset)
        return
    paths = dict.fromkeys(path for part in source.taken for path in part.paths)
    log.info("Taking %s.", ", ".join(map(os.path.basename, paths)))
    if source.config.synthetic:
        log.info("Adding %s synthetic episodes to train.", f"{source.config.synthetic:,}")
    if source.passed_over:
        log.info("Passing over %s.", ", ".join(source.passed_over))
    if any(part.fold_seed is not None for part in source.taken):
        log.info("There is no dev split, so a seeded %d%% of train is held out.", DEV_FOLD_PERCENT)
