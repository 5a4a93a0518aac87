"""Reads the official examples of gSCAN and its successors, without the objects' order or parse."""

import functools
from collections.abc import Iterable
from itertools import takewhile
from typing import Any

import orjson

from worldstep.data.episode import Episode
from worldstep.data.errors import InputError, excerpt
from worldstep.data.formats.fields import Reading, gold_actions, instruction, required, typed
from worldstep.data.worlds.layout import HEADINGS, MAX_GRID_SIDE, Grid
from worldstep.data.worlds.reascan import BOX
from worldstep.data.worlds.registry import GSCAN, REASCAN

_SITUATION_KEYS = {"grid_size", "agent_position", "agent_direction", "placed_objects"}


def parse_any_example(fields: dict[str, Any], reading: Reading) -> Episode:
    is_baseline = "input" in fields and "situation" in fields and "command" not in fields
    return (parse_baseline_item if is_baseline else parse_example)(fields, reading)


def parse_example(fields: dict[str, Any], reading: Reading) -> Episode:
    situation = required(fields, "situation", dict)
    reading.uses(fields, {"id", "command", "situation", "target_commands"})
    reading.uses(situation, _SITUATION_KEYS, "situation.")
    side = _integer(situation, "grid_size", 1, MAX_GRID_SIDE)
    agent = _cell(required(situation, "agent_position", dict), side)
    heading = _integer(situation, "agent_direction", 0, len(HEADINGS) - 1)

    solids: dict[int, str] = {}
    boxes: dict[int, str] = {}
    for entry in _placed_objects(situation):
        if (placed := _placed_object(orjson.dumps(entry), side)) is None:
            continue
        cell, word = placed
        if cell in (layer := boxes if BOX in word else solids):
            raise InputError(f"cell {cell // side},{cell % side} holds two objects")
        layer[cell] = word
    command = _command(_joined(fields, "command"))
    # A scene without boxes fits both worlds, but only ReaSCAN's commands say "the".
    is_reascan = reading.world.name == REASCAN.name if reading.world else " the " in command
    world = reading.expect(REASCAN if boxes or is_reascan else GSCAN)

    actions = None
    if reading.labels and fields.get("target_commands") is not None:
        actions = list(_actions(_joined(fields, "target_commands")))
    return Episode(
        reading.identifier(fields.get("id")),
        world.name,
        Grid.write(side, agent, heading, solids, boxes),
        [command],
        actions=[actions],
        origin=reading.origin,
    )


def parse_baseline_item(fields: dict[str, Any], reading: Reading) -> Episode:
    """Returns the example that one of the official baseline's predictions was made for."""
    situation = fields["situation"]
    reading.uses(fields, {"id", "input", "situation", "target"})
    example = {
        "id": fields.get("id"),
        "command": baseline_tokens(fields.get("input")),
        "situation": situation[0] if isinstance(situation, list) and situation else situation,
        "target_commands": baseline_tokens(fields.get("target")),
    }
    return parse_example(example, reading)


def baseline_tokens(tokens: Any) -> Any:
    """Removes the start, end and padding tokens, which some forks of the baseline leave in."""
    if not isinstance(tokens, list):
        return tokens
    ended = takewhile(lambda token: token != "<EOS>", tokens)
    return [token for token in ended if token not in ("<SOS>", "<PAD>")]


def _placed_objects(situation: dict[str, Any]) -> Iterable[Any]:
    """They come by number, as a list or, from TensorFlow Datasets, as a list for each field."""
    placed = situation.get("placed_objects")
    if isinstance(placed, list):
        return placed
    placed = required(situation, "placed_objects", dict)
    return _rows_of(placed) if "object" in placed else placed.values()


def _rows_of(columns: Any) -> list[Any]:
    """Turns an object of equally long lists, however nested, into a list of objects."""
    if not isinstance(columns, dict):
        return typed(columns, list, "a field of 'placed_objects'")
    lists = [_rows_of(column) for column in columns.values()]
    if len(set(map(len, lists))) > 1:
        raise InputError("the lists in 'placed_objects' differ in length")
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _is_padding(entry: Any) -> bool:
    """Columnar formats give every example as many objects as the fullest has."""
    if isinstance(entry, dict):
        return all(map(_is_padding, entry.values()))
    return entry in (None, "", 0, -1)


def _joined(fields: dict[str, Any], key: str) -> str:
    if isinstance(fields.get(key), list):
        return ",".join(typed(token, str, f"a token of {key!r}") for token in fields[key])
    return required(fields, key, str)


@functools.lru_cache(maxsize=2**12)
def _command(joined: str) -> str:
    return instruction(joined.replace(",", " ").lower(), 0)


@functools.lru_cache(maxsize=2**12)
def _actions(joined: str) -> list[str]:
    return gold_actions(GSCAN, [token for token in joined.split(",") if token.strip()]) or []


def _integer(fields: dict[str, Any], key: str, low: int, high: int) -> int:
    """The official files write most numbers as strings."""
    if key not in fields:
        raise InputError(f"{key!r} is missing")
    value = fields[key]
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = low - 1.0
    if not (low <= number <= high and number.is_integer()) or value is True or value is False:
        raise InputError(
            f"{key!r} must be a whole number from {low} to {high}, not {excerpt(value)}"
        )
    return int(number)


def _cell(position: dict[str, Any], side: int) -> int:
    return _integer(position, "row", 0, side - 1) * side + _integer(position, "column", 0, side - 1)


@functools.lru_cache(maxsize=2**14)  # millions of entries spell only thousands of placed objects
def _placed_object(entry: bytes, side: int) -> tuple[int, str] | None:
    """Returns an object's cell and its word in a state, or None if the entry is padding."""
    value = orjson.loads(entry)
    if _is_padding(value):
        return None
    fields = typed(value, dict, "a placed object")
    thing = required(fields, "object", dict)
    colour, shape = required(thing, "color", str), required(thing, "shape", str)
    size = _integer(thing, "size", 1, 4)
    word = f"{colour.strip()},{shape.strip()},{size}".lower()
    if word not in REASCAN.layout.words:
        raise InputError(f"{excerpt(word)} is not a gSCAN colour, shape and size")
    cell = _cell(required(fields, "position", dict), side)
    if BOX in word and max(divmod(cell, side)) + size > side:
        raise InputError(f"the box at {cell // side},{cell % side} does not fit on the grid")
    return cell, word
