"""Reads a built-in preset, a user's TOML file, or an earlier run's config.json."""

import os
import sys
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from worldstep.components.run.config import Origin, RunConfig
from worldstep.data.errors import InputError, located, unknown
from worldstep.data.formats.text import open_text
from worldstep.data.utils.limits import TOO_DEEP, nests_too_deeply
from worldstep.data.utils.settings import build, defaults, flatten
from worldstep.data.utils.versioned_json import read_json
from worldstep.models import version_1
from worldstep.pipeline.config.overrides import UNDER_A_BUDGET, combined, override, reset_by_files

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

# What `worldstep presets` lists first: forms, then our models, then one for each paper.
MAIN_PRESETS = ["form", "woz", "multiwoz", "alchemy", "scene", "tangrams", "gscan", "reascan"]
MAIN_PRESETS += ["gscan-rd", "tangrams-t5"]


class Preset(NamedTuple):
    origin: Origin
    new_keys: list[str]  # those that the user wrote, and that no run has used yet
    written_in: dict[str, str]  # the user's file that sets each key, unless a run wrote that file


def built_in_presets() -> dict[str, dict[str, Any]]:
    """Each preset's own TOML table, without what it extends."""
    folder = resources.files("worldstep.pipeline").joinpath("presets")
    found = {file.name.removesuffix(".toml"): file for file in folder.iterdir()}
    return {name: tomllib.loads(found[name].read_text("utf-8")) for name in sorted(found)}


def read_preset(name: str, children: tuple[str, ...] = ()) -> Preset:
    """Reads a name or a file. `children` are the presets that led here through `extends`."""
    presets = built_in_presets()
    if name in presets:
        table = presets[name]
    elif os.path.realpath(name) in (os.path.realpath(c) for c in children if c not in presets):
        raise InputError(f"presets extend one another in a cycle: {' -> '.join([*children, name])}")
    elif name.endswith(".json"):
        table = read_json(name)
        table.pop("worldstep_version", None)
        if {"preset", "deploy"} <= table.keys():  # A run stores every section.
            return _read_stored(table)
    elif name.endswith(".toml") or os.path.isfile(name):
        table = _read_toml(name)
    else:
        error = unknown("preset", name, presets)
        raise located(children[-1], error) if children else error

    table.pop("about", None)  # The description and the cost are not settings.
    parent, own, written_in = Preset(Origin(), [], {})
    if (base := table.pop("extends", None)) is not None:
        if not isinstance(base, str):
            raise located(name, "extends must name one preset or file")
        if base not in presets and "://" not in base and Path(base).suffix:
            base = os.path.join(os.path.dirname(name), base)
        parent, own, written_in = read_preset(base, (*children, name))
    if not isinstance(budget := table.pop(UNDER_A_BUDGET.rstrip("."), {}), dict):
        raise located(name, "under_a_budget must be a table of settings")
    values = flatten(table) | flatten(budget, UNDER_A_BUDGET)
    if name not in presets:
        own, written_in = sorted({*own, *values}), written_in | dict.fromkeys(values, name)
    inherited = override(parent.preset, parent.given) | {"preset": Path(name).stem}
    return Preset(Origin(override(inherited, values), own=own), own, written_in)


def _read_toml(path: str) -> dict[str, Any]:
    with open_text(path) as file:
        text = "".join(line for _, line in file.lines())
    try:
        table = tomllib.loads(text)
    except ValueError as error:
        raise located(path, f"malformed TOML: {error}") from None
    except RecursionError:
        raise located(path, f"a value is {TOO_DEEP}") from None
    if nests_too_deeply(table):
        raise located(path, f"a value is {TOO_DEEP}")
    return table


def _read_stored(table: dict[str, Any]) -> Preset:
    """Finds an origin that resolves to exactly the stored values, and the user's edits to them."""
    recorded = table.pop("origin", None)
    stored = flatten(table)
    usual = defaults(RunConfig, stored)
    stored = usual | stored
    usual["model.kind"] = RunConfig().model.kind  # `defaults` takes the stored kind for granted.
    if recorded:
        origin = build(Origin, recorded)
    elif name := version_1.preset_of(stored, built_in_presets()):
        origin = read_preset(name).origin
    else:
        origin = Origin()

    def known(values: dict[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in values.items() if k.removeprefix(UNDER_A_BUDGET) in stored}

    origin = Origin(known(origin.preset), known(origin.given), origin.own)
    edits: dict[str, Any] = {}
    reset = reset_by_files(stored)
    # These two keys decide the values of others, so they are compared first.
    for keys in (["supervision", "data.shots"], list(stored)):
        expected = usual | combined(origin) | reset
        edits |= {k: stored[k] for k in keys if k not in expected or stored[k] != expected[k]}
        origin = replace(origin, given=origin.given | edits)
    # Without a record, an edit looks like a `--set`, unless no run could have stored the value.
    return Preset(origin, [key for key in edits if recorded or key in reset], {})
