"""Reads what was stored in format version 1, by the releases 8df3866 and d4e3cf0 (both 0.1.0).

Settings and fields of the model card that came later take their defaults. An export keeps its own
graph, and `saved/earlier_exports.py` refuses on its behalf.
"""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from worldstep.data.utils import files

Value = TypeVar("Value")

# The layers that the pointer lacked in d4e3cf0, and in 8df3866.
_LACKING = [{"screener", "from_held"}, {"screener", "from_held", "segmenter", "recall"}]


def by_name(stored: dict[str, Value], names: Collection[str]) -> dict[str, Value] | None:
    """Names variables that were stored by position. Those that came later are left out.

    `names` are in Keras's order, so a model must go on creating its variables in the same order.
    Returns None if no release stored that many.
    """
    for lacking in [set(), *_LACKING]:
        known = [name for name in names if lacking.isdisjoint(name.split("/"))]
        if len(known) == len(stored):
            return {name: stored[str(place)] for place, name in enumerate(known)}
    return None


def is_by_position(stored: Mapping[str, object]) -> bool:
    return "0" in stored


def served_weights(stored: dict[str, Value], facts: Mapping[str, Any]) -> dict[str, Value]:
    """Returns a checkpoint's weights without those that only training uses, which came last."""
    return {str(place): stored[str(place)] for place in range(facts["served_weights"])}


def preset_of(config: Mapping[str, Any], built_in: Collection[str]) -> str | None:
    """Returns the preset that stands in for `origin`, which 8df3866's config.json lacks."""
    name = str(config["preset"])
    return name if name in built_in else None


def committed_results(marker: str) -> str | None:
    """Returns the folder of results that a killed run of 8df3866 left to be moved into place.

    That release committed them by giving their folder the name that the marker file has now.
    """
    return marker if files.is_folder(marker) else None
