"""Finds a world by its built-in name, or by `module:Class`."""

import functools
import importlib
import os
import sys

from worldstep.data.errors import InputError, unknown
from worldstep.data.worlds.alchemy import Alchemy
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.form.world import FormWorld
from worldstep.data.worlds.gscan import Gscan
from worldstep.data.worlds.reascan import Reascan
from worldstep.data.worlds.scene import Scene
from worldstep.data.worlds.tangrams import Tangrams
from worldstep.data.worlds.text import TextWorld

GSCAN, REASCAN = Gscan(), Reascan()
BUILT_IN: dict[str, World] = {w.name: w for w in (Alchemy(), Scene(), Tangrams(), GSCAN, REASCAN)}
# These stand apart, as they have no rules, and any file's name may hold "text" or "form".
TEXT, FORM = TextWorld(), FormWorld()
BY_NAME: dict[str, BaseWorld] = {**BUILT_IN, TEXT.name: TEXT, FORM.name: FORM}

LOADED = dict(BY_NAME)  # With the users' own, once they are asked for. An episode has only a name.

MAX_FIELD_VALUES = 255  # records keep a field in one byte


@functools.cache
def get_world(spec: str) -> BaseWorld:
    """Returns a built-in world by its name, or an instance of your own by `module:Class`.

    The module may lie in the working directory.

    Example:
        >>> world = worldstep.get_world("tangrams")
        >>> world.parse("1:4 2:0").shape
        (5, 1)
    """
    if spec in BY_NAME:
        return BY_NAME[spec]
    module_name, colon, class_name = spec.partition(":")
    if not (colon and module_name):
        raise unknown("world", spec, [*BY_NAME, "module:Class"])
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        world = getattr(importlib.import_module(module_name), class_name)()
    except (ImportError, AttributeError, SyntaxError, TypeError) as error:
        raise InputError(f"cannot load the world {spec!r}: {error}") from None
    checked = check_declared(world, spec)
    LOADED[checked.name] = checked
    return checked


def check_declared(world: object, spec: str) -> World:
    """Returns the world if it declares all that it must, and raises `InputError` if not."""
    if not isinstance(world, World):
        raise InputError(f"{spec!r} is not a subclass of worldstep.World")
    for attribute in ("name", "fields", "layout", "moves", "example_state"):
        if not hasattr(world, attribute):
            raise InputError(f"the world {spec!r} does not declare {attribute!r}")
    for field in world.fields:
        if len(field.values) > MAX_FIELD_VALUES:
            raise InputError(f"{spec!r}: field {field.name!r} has over {MAX_FIELD_VALUES} values")
    return world
