"""Keys for what a stage makes. They change with the data, the settings and the code."""

import hashlib
import inspect
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from worldstep import components, data, models
from worldstep.components import run_folder
from worldstep.components.run_config import RunConfig
from worldstep.data import files
from worldstep.data.supervision import stable_hash
from worldstep.data.worlds.registry import get_world
from worldstep.models.card import find_export


def records_key(config: RunConfig, fingerprint: str) -> str:
    return f"{stable_hash(data_settings(config), fingerprint, _code(config)):016x}"


def training_key(config: RunConfig, fingerprint: str) -> str:
    settings = asdict(config)
    del settings["deploy"], settings["data"]["path"], settings["train"]["checkpoint_seconds"]
    return f"{stable_hash(settings, fingerprint, _code(config), _earlier_models(config)):016x}"


def checkpoint_folder(config: RunConfig, fingerprint: str, out: str) -> str:
    return os.path.join(out, run_folder.CHECKPOINTS, training_key(config, fingerprint))


def data_settings(config: RunConfig) -> dict[str, Any]:
    """Only what shapes the records, so that a new model or seed reuses them."""
    keys = ["dataset", "world", "supervision", "data"]
    keys += ["seed"] if config.supervision == "uniform" else []
    return {key: value for key, value in asdict(config).items() if key in keys}


def _code(config: RunConfig) -> str:
    """Of the layers that do the work, and of the files that define the world."""
    folders = [Path(layer.__path__[0]) for layer in (data, models, components)]
    paths = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    paths += _world_files(type(get_world(config.world_spec)).__module__)
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _world_files(module: str) -> list[Path]:
    """The world's module, and those under its folder or package that it imports, however deep."""
    if not (own := Path(getattr(sys.modules[module], "__file__", ""))).is_file():
        return []  # it was typed into a notebook
    root, found, waiting = own.parents[max(0, module.count(".") - 1)], {own}, [sys.modules[module]]
    while waiting and not module.startswith("worldstep."):
        for value in list(vars(waiting.pop()).values()):
            home = inspect.getmodule(value)
            path = Path(getattr(home, "__file__", None) or own)
            beside = (
                path.is_relative_to(root)
                and "site-packages" not in path.parts[len(root.parts) - 1 :]
            )
            if home and beside and path not in found:
                found.add(path)
                waiting.append(home)
    return sorted(found)


def _earlier_models(config: RunConfig) -> list[str]:
    """Digests of the files that training starts from, which may change and keep their names."""
    start = config.train.start_from
    if start and (files.is_folder(start) or not files.exists(start)):
        start = find_export(start)
    encoder = config.contrast.encoder if config.contrastive else None
    named = (start, getattr(config.model, "pretrained", None), encoder)
    return [digest for path in named if path for digest in files.digests_at(path)]
