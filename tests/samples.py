"""Small inputs that several test files share."""

import numpy as np

from worldstep import get_world

WORLDS = ("alchemy", "scene", "tangrams", "gscan", "toy:Lamps")

CROWDED_GRID = (
    "grid:3 agent:1,1,east 0,1:red,square,1 1,1:blue,circle,4 1,2:green,cylinder,2 2,0:red,circle,3"
)


def wander(spec, rows=24, steps=12, seed=0):
    """States that random legal play reaches, and a random action, legal or not, for each."""
    world, rng = get_world(spec), np.random.default_rng(seed)
    first = world.parse(CROWDED_GRID if spec == "gscan" else world.example_state)
    states = [np.repeat(first[None], rows, axis=0)]
    for _ in range(steps):
        legal = world.legal(states[-1])
        states.append(world.apply(states[-1], (legal * rng.random(legal.shape)).argmax(axis=1)))
    reached = np.concatenate(states)
    return world, reached, rng.integers(len(world.actions), size=len(reached), dtype=np.int32)


def gscan_example(**changes):
    def placed(row, column, colour, shape, size):
        position = {"row": str(row), "column": str(column)}
        return {
            "position": position,
            "object": {"shape": shape, "color": colour, "size": str(size)},
        }

    return {
        "command": "push,a,red,circle,while spinning",
        "situation": {
            "grid_size": 4,
            "agent_position": {"row": "0", "column": "1"},
            "agent_direction": 0,
            "placed_objects": {
                "0": placed(2, 1, "red", "circle", 1),
                "1": placed(0, 3, "blue", "square", 4),
            },
        },
        "target_commands": "turn right,walk,walk,push",
    } | changes
