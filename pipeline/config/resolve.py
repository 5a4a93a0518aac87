"""Resolves a run's settings: the defaults, then a preset, then the user's own."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from worldstep.components.run.config import Origin, RunConfig
from worldstep.data.errors import InputError, excerpt, located
from worldstep.data.utils import files
from worldstep.data.utils.progress import log
from worldstep.data.utils.settings import Typed, build, defaults, flatten, nest, unknown_key
from worldstep.data.worlds.form.schema import Schema
from worldstep.pipeline.config.ignored_settings import find_ignored, warn_of_ignored
from worldstep.pipeline.config.overrides import (
    GENERATOR_KEYS,
    UNDER_A_BUDGET,
    combined,
    reset_by_files,
)
from worldstep.pipeline.config.preset_files import read_preset

DEFAULT_PRESET = "demo"

_FLAGS = {
    "data.path": "--data",
    "world": "--world",
    "seed": "--seed",
    "train.steps": "--steps",
    "schema": "--schema",
}


def parse_assignments(assignments: list[str]) -> dict[str, Any]:
    """Reads the `KEY=VALUE` texts of `--set`. Of several values for a key, the last is used."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {excerpt(assignment)}")
        if settings.get(key, value) != value:
            log.warning("--set %s=%s has no effect: a later --set replaces it.", key, settings[key])
        settings[key] = Typed(value)
    return settings


def load_config(
    preset: str | os.PathLike[str],
    settings: Mapping[str, Any] | None = None,
    *,
    data: str | os.PathLike[str] | None = None,
    world: str | None = None,
    seed: int | None = None,
    steps: int | None = None,
    schema: Any = None,
    target: str | None = None,
) -> RunConfig:
    """Resolves and checks the settings, and warns of any of the user's that have no effect.

    `settings` has dotted keys. `target` names the service that a pipeline is compiled for, whose
    files are not looked for on this machine.
    """
    path = None if data is None else os.fspath(data)
    flags = {"data.path": path, "world": world, "seed": seed, "train.steps": steps}
    flags["schema"] = None if schema is None else _as_text(Schema.of(schema))
    config, ignored = resolve(os.fspath(preset), settings or {}, flags, target)
    warn_of_ignored(ignored)
    return config


def resolve(
    preset: str, settings: Mapping[str, Any], flags: Mapping[str, Any], target: str | None = None
) -> tuple[RunConfig, dict[str, str]]:
    """Returns the config, and the reason for each of the user's keys that has no effect."""
    origin, user_keys, written_in = read_preset(preset)
    flags = {key: value for key, value in flags.items() if value is not None}
    given = flatten(settings) | flags
    # A section that is given as a mapping replaces the preset's whole section.
    whole = tuple(f"{key}." for key, value in settings.items() if isinstance(value, Mapping))
    inherited = {key: value for key, value in origin.preset.items() if not key.startswith(whole)}
    if "model.kind" in given:  # A built-in preset's keys for another kind of model are dropped.
        usable = {*defaults(RunConfig, given), *origin.own}
        inherited = {
            k: v for k, v in inherited.items() if k in usable or not k.startswith("model.")
        }
    origin = Origin(inherited, origin.given | given, origin.own)
    values = combined(origin)
    for key in [*given, *values]:
        if key.startswith("origin") or (key in given and key.startswith(UNDER_A_BUDGET)):
            raise unknown_key(key, list(defaults(RunConfig, values)))
    config = _with_schema(_with_absolute_path(build(RunConfig, nest(values)), target))
    # RunConfig cannot check this itself, because ExampleGen builds one that names no model.
    config.model.check_world(config.get_world())
    values = flatten(asdict(config))
    reset = reset_by_files(values)
    for key in given:
        _refuse_unusable(config, key, reset)
    for key, file in written_in.items():
        if key in inherited:
            in_use = key if config.supervision == "all" else key.removeprefix(UNDER_A_BUDGET)
            try:
                _refuse_unusable(config, in_use, reset)
            except InputError as error:
                raise located(file, error) from None

    # The checked values replace the text that `--set` gave.
    checked = {key: values[key] for key in origin.given if key in values}
    config = replace(config, origin=replace(origin, given=checked))
    if settings or "data.path" in flags:  # A change may leave an earlier run's setting unused.
        user_keys = [*origin.own, *origin.given]
    ignored = find_ignored(config, user_keys, target)
    for key in flags.keys() & settings.keys():
        if str(flags[key]) != str(settings[key]):
            ignored[f"{key}={settings[key]}"] = f"{_FLAGS[key]} takes its place"
    return replace(config, data=replace(config.data, **nest(reset).get("data", {}))), ignored


def _with_absolute_path(config: RunConfig, target: str | None) -> RunConfig:
    """The path is made absolute so that config.json repeats the run from any folder."""
    if (path := config.data.path) is None or target:
        return config
    files.require(path)
    path = path if files.is_remote(path) else os.path.abspath(path)
    return replace(config, data=replace(config.data, path=path))


def _with_schema(config: RunConfig) -> RunConfig:
    """A schema's file is read now, so that neither a worker nor config.json depends on it."""
    if not config.schema or config.schema.startswith("{"):
        return config
    return replace(config, schema=_as_text(Schema.of(config.schema)))


def _as_text(schema: Schema) -> str:
    return json.dumps(schema.to_json_schema())


def _refuse_unusable(config: RunConfig, key: str, reset: Mapping[str, Any]) -> None:
    """Refuses one of the user's keys if it is for another source of data than the run's."""
    if key in GENERATOR_KEYS and key in reset:
        raise InputError(f"{key} applies to generated data, and cannot be used with --data")
    if key == "data.synthetic" and config.data.synthetic:
        if config.data.path is None:
            raise InputError("data.synthetic adds to files, and needs --data")
        if key in reset:
            raise InputError(f"data.synthetic cannot generate episodes for {config.world_spec}")
