"""gSCAN's rules once more, in plain Python over official examples, to check the product against."""

from collections import Counter

STEPS = [(0, 1), (1, 0), (0, -1), (-1, 0)]


def cell(thing):
    return int(thing["row"]), int(thing["column"])


def objects(example):
    """(colour, shape, size) by cell; the target is first."""
    placed = example["situation"]["placed_objects"].values()
    return {
        cell(p["position"]): (p["object"]["color"], p["object"]["shape"], int(p["object"]["size"]))
        for p in placed
    }


def referents(example):
    words = example["command"].split(",")
    colours = {"red", "green", "yellow", "blue"} & set(words)
    found = {
        at: size
        for at, (colour, shape, size) in objects(example).items()
        if shape in words and (not colours or colour in colours)
    }
    wanted = min if "small" in words else max if "big" in words else None
    return [at for at, size in found.items() if not wanted or size == wanted(found.values())]


def outcome(example):
    """Where the target ends, the heading on arrival, and how many pushes or pulls it takes."""
    things, side = objects(example), example["situation"]["grid_size"]
    start, (target,) = cell(example["situation"]["agent_position"]), referents(example)
    down, across = target[0] - start[0], target[1] - start[1]
    sideways = not down or (example["manner"] == "while zigzagging" and abs(across) > abs(down))
    heading = (0 if across > 0 else 2) if sideways else (1 if down > 0 else 3)
    end, moves = target, 0
    if example["verb_in_command"] != "walk":
        step = STEPS[(heading + 2 * (example["verb_in_command"] == "pull")) % 4]
        while True:
            ahead = end[0] + step[0], end[1] + step[1]
            if ahead in things or not all(0 <= axis < side for axis in ahead):
                break
            end, moves = ahead, moves + 1
    return end, heading, moves * (2 if things[target][2] > 2 else 1)


def final_state(example):
    things, (end, heading, _) = objects(example), outcome(example)
    things[end] = things.pop(referents(example)[0])
    facing = ["east", "south", "west", "north"][heading]
    head = f"grid:{example['situation']['grid_size']} agent:{end[0]},{end[1]},{facing}"
    cells = [f"{r},{c}:{','.join(map(str, things[r, c]))}" for r, c in sorted(things)]
    return " ".join([head, *cells])


def held_out(example):
    """The splits B to H whose condition it meets."""
    words = example["command"].split(",")
    colour, shape, size = next(iter(objects(example).values()))
    conditions = {
        "visual_easier": shape == "square" and "yellow" in words,
        "visual": (colour, shape) == ("red", "square"),
        "situational_1": example["situation"]["direction_to_target"] == "sw",
        "situational_2": (shape, size) == ("circle", 2) and "small" in words,
        "contextual": (shape, size) == ("square", 3) and "push" in words,
        "adverb_1": "cautiously" in words,
        "adverb_2": "pull" in words and "while spinning" in words,
    }
    return [name for name, met in conditions.items() if met]


def group_sizes(example):
    """How many objects share each colour and shape, largest first."""
    pairs = Counter(thing[:2] for thing in objects(example).values())
    return sorted(pairs.values(), reverse=True)
