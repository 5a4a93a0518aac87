"""Instructions that a SCONE model should refuse, in wording that is kept out of its training.

These are model-written, and share no code with the generator. refusals.py drops any that the
generator writes word for word.
"""

import random
from collections.abc import Callable

ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
COLOURS = {"y": "yellow", "g": "green", "p": "purple", "o": "orange", "r": "red"}

OFF_TOPIC = (
    *("what is the weather like today", "make me a sandwich", "hello", "asdf qwer", "xkcd"),
    *("sing a song about the sea", "who are you", "tell me a joke", "the the the", "42"),
    *("order two pizzas for me", "call my mother", "colourless ideas sleep furiously"),
    *("how many are there", "turn on the kitchen lights", "lorem ipsum dolor sit amet"),
    *("book a flight to Paris", "I like turtles", "quelle heure est-il", "it is raining outside"),
    *("delete my browser history", "what did you just do", "play some music", "this is a test"),
    *("open the pod bay doors", "feed the cat at noon", "set a timer for ten minutes", "🙂"),
    *("the first president was Washington", "add eggs to the shopping basket", "SELECT * FROM t"),
    *("take the second exit at the roundabout", "my left knee hurts", "roses are red", "你好"),
    *("move the appointment to Thursday", "translate this into Spanish", "nice to meet you"),
    *("remove the battery from the remote", "is anybody listening", "the train leaves at nine"),
    *("how far is the moon", "the last episode was great", "pour yourself a whisky", "brb"),
)
# {x} is something that is there, and {do} and {doing} would otherwise be done to it.
NEGATED = (
    *("refrain from {doing}", "under no circumstances {do}", "on no account should you {do}"),
    *("you aren't supposed to {do}", "I'd prefer that you didn't {do}", "hold off on {doing}"),
    *("you needn't {do}", "resist the urge to {do}", "don't you dare {do}", "no way we {do}"),
    *("it would be a mistake to {do}", "we are not going to {do}", "don't bother {doing}"),
    *("please do NOT go and {do}", "{x} is to be left in peace", "{x} isn't going anywhere"),
    *("{x} stays exactly as before", "{x} doesn't budge", "nothing should happen to {x}"),
    *("don't lay a finger on {x}", "{x} keeps still", "make sure {x} stays", "{x} is off limits"),
    *("never, ever {do}", "{x} shall remain", "do not even think of {doing}"),
)
_ACTS = {
    "alchemy": (("drain {x}", "draining {x}"), ("throw away {x}", "throwing away {x}")),
    "scene": (("remove {x}", "removing {x}"), ("move {x} left", "moving {x} left")),
    "tangrams": (("delete {x}", "deleting {x}"), ("take out {x}", "taking out {x}")),
}
_VERBS = ("vaporise", "bless", "tilt", "cuddle", "weld", "tax", "prod", "ponder", "toast", "mock")
_HUES = ("teal", "mauve", "amber", "ochre", "lavender", "ginger", "charcoal", "fuchsia", "jade")
_SHAPES = ("pentagon", "crescent", "trapezoid", "spiral", "kite", "duck", "pyramid")
_UNKNOWN = {
    "alchemy": ("{verb} {x}", "get rid of the {hue} liquid", "tip {x} into the {hue} flask"),
    "scene": (
        *("{x} {verb}s", "a man in a {hue} shirt appears on the far right"),
        "the fellow in {hue} walks off",
    ),
    "tangrams": ("{verb} {x}", "erase the {shape}", "take out the {hue} piece"),
}
SEVERAL = {
    "alchemy": (
        *("throw away the contents of all seven beakers", "get rid of the last three beakers"),
        *("stir each of the beakers", "discard the second and the fourth beakers"),
    ),
    "scene": (
        *("all of them walk away", "a pair of men in red show up", "three women arrive"),
        "everybody goes home",
    ),
    "tangrams": (
        *("discard the last two", "throw away the first three items", "erase all five"),
        *("remove two of the figures", "drop the second and the fourth"),
    ),
}


def things(world: str, state: str) -> list[str]:
    """Returns a name for each thing in the state."""
    items = [item.partition(":")[2] for item in state.split()]
    if world == "scene":
        return [f"the man in {COLOURS.get(item[0], 'blue')}" for item in items if item != "__"]
    noun = "beaker" if world == "alchemy" else "figure"
    return [f"the {ORDINALS[at]} {noun}" for at, item in enumerate(items) if item != "_"]


def said(kind: str, world: str, state: str, turns: int, rng: random.Random) -> str:
    """Returns an instruction of one of `KINDS`, for the state after `turns` turns."""
    if kind == "impossible":
        return rng.choice(_IMPOSSIBLE[world](state, turns, rng))
    templates = {"off_topic": OFF_TOPIC, "negated": NEGATED, "several": SEVERAL[world]}
    x = rng.choice(things(world, state) or ["it"])
    do, doing = (act.format(x=x) for act in rng.choice(_ACTS[world]))
    words = {"verb": rng.choice(_VERBS), "hue": rng.choice(_HUES), "shape": rng.choice(_SHAPES)}
    return rng.choice(templates.get(kind, _UNKNOWN[world])).format(x=x, do=do, doing=doing, **words)


def _alchemy(state: str, turns: int, rng: random.Random) -> list[str]:
    beakers = [item[2:].strip("_") for item in state.split()]
    order = rng.sample(range(7), 7)
    found = [f"get rid of what is in the {rng.choice(ORDINALS[7:])} flask"]
    for colour in [name for letter, name in COLOURS.items() if letter not in state][:1]:
        found += [f"discard all of the {colour} fluid", f"combine {colour} with the first beaker"]
    for at in [at for at in order if beakers[at]][:1]:
        found += [f"take {len(beakers[at]) + 2} units out of the {ORDINALS[at]} beaker"]
    for at in [at for at in order if not beakers[at]][:1]:
        found += [f"{act} the {ORDINALS[at]} beaker" for act in ("mix up", "spill the contents of")]
    pairs = [(a, b) for a in order for b in order if a != b]
    for a, b in [(a, b) for a, b in pairs if len(beakers[a] + beakers[b]) > 4][:1]:
        found += [f"put everything from beaker {a + 1} in beaker {b + 1}"]
    for a, b in [(a, b) for a, b in pairs if len(beakers[a]) > 1 and not beakers[b]][:1]:
        found += [f"pour just a single unit out of beaker {a + 1} into beaker {b + 1}"]
    return found


def _scene(state: str, turns: int, rng: random.Random) -> list[str]:
    people = [item[-2:] for item in state.split()]
    found = ["a blue guy enters at position 14"]
    for colour in [name for letter, name in COLOURS.items() if letter not in state][:1]:
        found += [f"the {colour} shirted guy goes away", f"{colour} hat steps over to the left end"]
        found += [f"someone wearing blue arrives on the left of the one dressed in {colour}"]
    for side, end in (("left", 0), ("right", -1)):
        if people[end] != "__":
            found += [f"a green guy joins at the very {side} edge"]
            found += [f"the {side}most person shifts one more spot to the {side}"]
    return found


def _tangrams(state: str, turns: int, rng: random.Random) -> list[str]:
    count = len(state.split())
    beyond = rng.choice(ORDINALS[count : count + 3])
    found = [f"take out the item in {beyond} position", f"flip the first image with the {beyond}"]
    found += [f"redo what you did in step {turns + rng.randint(2, 5)}"]
    return found + ["return the deleted object to the row"] * (count == 5)


KINDS = ("off_topic", "impossible", "negated", "unknown_word", "several")
_IMPOSSIBLE: dict[str, Callable[[str, int, random.Random], list[str]]] = {
    "alchemy": _alchemy,
    "scene": _scene,
    "tangrams": _tangrams,
}
