"""A run's settings: the defaults, then one preset, then the user's own."""

import dataclasses
import os
import sys
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from worldstep.components.run_config import RunConfig
from worldstep.data import files
from worldstep.data.errors import InputError, excerpt, unknown
from worldstep.data.generators.options import GeneratorOptions
from worldstep.data.progress import log
from worldstep.data.settings import Typed, build
from worldstep.data.sources import DataConfig
from worldstep.data.stored import read_json

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

DEFAULT_PRESET = "demo"

_ABOUT = "about"  # a preset's description and cost, which are not settings
_UNDER_A_BUDGET = "under_a_budget"  # settings that replace its others, unless supervision is "all"
_FILE_KEYS = {"data.seed", "data.shots", "data.random_headings"}
_GENERATOR_KEYS = {f"data.{f.name}" for f in dataclasses.fields(GeneratorOptions)} - _FILE_KEYS


def built_in_presets() -> dict[str, dict[str, Any]]:
    folder = resources.files("worldstep.pipeline").joinpath("presets")
    found = {file.name.removesuffix(".toml"): file for file in folder.iterdir()}
    return {name: tomllib.loads(found[name].read_text("utf-8")) for name in sorted(found)}


def parse_assignments(assignments: list[str]) -> dict[str, Any]:
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {excerpt(assignment)}")
        settings[key.strip()] = Typed(value.strip())
    return settings


def load_config(
    preset: str | os.PathLike[str],
    settings: Mapping[str, Any] | None = None,
    *,
    data: str | os.PathLike[str] | None = None,
    world: str | None = None,
    seed: int | None = None,
    steps: int | None = None,
    elsewhere: bool = False,
) -> RunConfig:
    """`elsewhere` is for a run on another machine, whose files are not looked for here."""
    values = _preset_values(os.fspath(preset))
    path = None if data is None else os.fspath(data)
    flags = {"data.path": path, "world": world, "seed": seed, "train.steps": steps}
    given = dict(settings or {}) | {key: value for key, value in flags.items() if value is not None}
    changes = values.pop(_UNDER_A_BUDGET, {})
    if given.get("supervision", values.get("supervision", "all")) != "all":
        _merge(values, changes)
    for key, value in given.items():
        _assign(values, key, value)
    config = build(RunConfig, values)

    if (path := config.data.path) is None:
        if "data.synthetic" in given and config.data.synthetic:
            raise InputError("data.synthetic adds to files, and needs --data")
        if "data.shots" in given and "data.train_limit" not in given:  # a sample would lose them
            whole = dataclasses.replace(config.data, train_limit=None)
            return dataclasses.replace(config, data=whole)
        return config
    for key in sorted(_GENERATOR_KEYS & given.keys()):
        raise InputError(f"{key} applies to generated data, and cannot be used with --data")
    if not elsewhere and not files.exists(path):
        raise InputError(f"{path}: no such file or folder")
    # Absolute, so that config.json repeats the run from anywhere.
    path = path if elsewhere or files.is_remote(path) else os.path.abspath(path)
    # A preset's synthetic episodes are of its own world, and no use to another.
    synthetic = config.data.synthetic if config.world_spec == config.dataset else 0
    if "data.synthetic" in given and synthetic != config.data.synthetic:
        raise InputError(f"data.synthetic cannot generate episodes for {config.world_spec}")
    for_files = DataConfig(
        config.data.seed,
        shots=max(1, config.data.shots),
        random_headings=config.data.random_headings,
        path=path,
        synthetic=synthetic,
    )
    if config.data.turns != for_files.turns:
        log.warning("The preset's settings for generated data do not apply to --data.")
    return dataclasses.replace(config, data=for_files)


def _preset_values(preset: str) -> dict[str, Any]:
    presets = built_in_presets()
    if preset in presets:
        values = presets[preset]
    elif preset.endswith(".json"):
        values = read_json(preset)
        values.pop("worldstep_version", None)
    elif preset.endswith(".toml") or os.path.isfile(preset):
        with files.open_binary(preset) as file:
            try:
                values = tomllib.loads(file.read().decode("utf-8-sig"))
            except ValueError as error:
                raise InputError(f"{preset}: malformed TOML: {error}") from None
    else:
        raise unknown("preset", preset, presets)
    values.pop(_ABOUT, None)
    return {"preset": Path(preset).stem} | values


def _merge(values: dict[str, Any], changes: Any, prefix: str = "") -> None:
    if not isinstance(changes, dict):
        raise InputError(f"{_UNDER_A_BUDGET} must be a table of settings")
    for name, value in changes.items():
        if isinstance(value, dict):
            _merge(values, value, f"{prefix}{name}.")
        else:
            _assign(values, prefix + name, value)


def _assign(values: dict[str, Any], key: str, value: Any) -> None:
    *sections, name = key.split(".")
    for section in sections:
        values = values.setdefault(section, {})
        if not isinstance(values, dict):
            raise InputError(f"unknown setting {key!r}; {section!r} is not a section")
    values[name] = value
