"""What the playground says about how to refer to things in each world."""

from worldstep.data.worlds.base import BaseWorld

_HINTS = {
    "alchemy": (
        "Name a beaker by its place (“the second beaker”, “the last one”) or by its colour (“the "
        "green one”). You can drain units from it, pour it into another, or mix it."
    ),
    "scene": (
        "Name people by their shirt or hat (“the man in red”, “the one in the yellow hat”), and "
        "places by who stands beside them (“to his left”). People can appear, leave, move and "
        "swap hats."
    ),
    "tangrams": (
        "Name a figure by its place, counted from the left (“the second figure”, “the last one”), "
        "and not by its shape. You can remove one, swap two, or put back one that was removed."
    ),
    "gscan": (
        "Name an object by its shape, with its colour or size if you need them (“the small red "
        "circle”). The agent can walk to it, push it or pull it."
    ),
    "reascan": (
        "Name an object by its size, colour and shape, or by another object (“the circle that is "
        "in the same row as a red square”). The agent can walk to it, push it or pull it."
    ),
}


def hint(world: BaseWorld) -> str:
    """A user's own world describes itself."""
    return _HINTS.get(world.name, world.description)
