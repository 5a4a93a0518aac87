"""The wording is model-written, and shares no code with the generator.

refusals.py drops any that the generator writes word for word.
"""

import random

ORDINALS = ("1st", "2nd", "3rd", *(f"{n}th" for n in range(4, 11)))
COLOURS = {"y": "yellow", "g": "green", "p": "purple", "o": "orange", "r": "red"}

OFF_TOPIC = (
    *("when does the post office shut", "my sister is getting married in June", "hmmmm", "ls -la"),
    *("any tips for a sore throat", "how do you spell necessary", "che bella giornata", "3:45pm"),
    *("the neighbours are drilling again", "need a name for a goldfish", "qpwoeiru", "спасибо"),
    *("is Canberra really the capital", "summarise this email for my boss", "lol same", "안녕"),
    *("I think I overslept", "what rhymes with silver", "good luck with the exam", "www.shop"),
    *("find a dentist open on Saturdays", "are bats blind", "onde fica a praia", "kind regards"),
    *("petrol has gone up again", "teach me to juggle", "ordered it weeks ago and still nothing"),
    # These share words with the worlds.
    *("the shower drain smells awful", "we got mixed reviews", "he ran a red light on Main St"),
    *("my first job was in a bakery", "how do I delete my Facebook", "leaves are turning yellow"),
    *("who sang Purple Rain", "is figure skating on tonight", "we move house in the spring"),
    *("chemical engineering pays well", "where can I buy a sun hat", "I'm not a morning person"),
    *("add Tom to the group chat", "the fridge is empty again", "mind the step on your way out"),
    *("only two tickets left for the gig", "can I swap fries for a salad", "hang on a second"),
)
# {x} is something that is there, and {do} and {doing} would otherwise be done to it.
NEGATED = (
    *("wait, no, don't {do}", "I really don't want to {do}", "try not to {do}", "you can't {do}"),
    *("promise me you won't {do}", "the plan is not to {do}", "I didn't mean for you to {do}"),
    *("do us a favour and don't {do}", "probably best if we never {do}", "I wouldn't {do}"),
    *("no point in {doing}", "get through this turn without {doing}", "{doing}? no thanks"),
    *("I'm not ok with you {doing}", "{doing} isn't what I want", "remember, no {doing}"),
    *("{x} stays, thanks", "for this go {x} just stays", "{x} is fine, so no touching"),
    *("{x} had better remain the same", "{x} won't be changing", "{x} sits this one out"),
    *("dont do a thing to {x}", "I need {x} to stay like that", "{x} carries on unaltered"),
)
_ACTS = {
    "alchemy": (("pour {x} away", "pouring {x} away"), ("stir {x} up", "stirring {x} up")),
    "scene": (("kick {x} out", "kicking {x} out"), ("make {x} leave", "making {x} leave")),
    "tangrams": (("ditch {x}", "ditching {x}"), ("take {x} off", "taking {x} off")),
}
_VERBS = {
    "alchemy": ("refrigerate", "microwave", "label", "carbonate", "polish", "cork", "gift-wrap"),
    "scene": ("sneeze", "whistle", "yawn", "blink", "giggle", "meditate", "knit", "hiccup"),
    "tangrams": ("enlarge", "underline", "blur", "varnish", "engrave", "inflate", "autograph"),
}
_HUES = ("silver", "white", "gray", "pearl", "gunmetal", "off-white", "ash gray", "zebra-striped")
_SHAPES = ("heptagon", "cylinder", "ellipse", "sphere", "clover", "pretzel", "saxophone", "cactus")
_UNKNOWN = {
    "alchemy": (
        *("I'd like you to {verb} {x}", "ok now {verb} {x} a bit", "pour the {hue} chemical away"),
        *("stir up the beaker with {hue} in it", "{x} gets some {hue} added to it"),
    ),
    "scene": (
        *("make {x} {verb}", "{x} decides to {verb}", "kick out the guy with the {hue} hat"),
        *("put a new guy on the left, {hue} shirt", "{hue} shirt scoots one to the right"),
    ),
    "tangrams": (
        *("I'd like you to {verb} {x}", "ok now {verb} {x} a bit", "ditch the {shape} please"),
        *("switch {x} and the {hue} one around", "pop a new {shape} on the end"),
    ),
}
# {x} and {y} are two different things that are there.
SEVERAL = {
    "alchemy": (
        *("pour away {x} and also {y}", "drain a unit apiece from {x} and {y}"),
        *("stir {x} while you drain {y}", "I want {x} and {y} emptied in one go"),
        *("rinse out all the beakers so nothing's left", "drain {x}, {y} too"),
    ),
    "scene": (
        *("kick out {x} and also {y}", "{x} exits and so does {y}", "ok everyone off the stage"),
        *("{x} and {y} each take a step right", "bring on two new guys, one red and one blue"),
        "{x} goes and takes {y} with him",
    ),
    "tangrams": (
        *("ditch {x} and also {y}", "take {x} and {y} off in one go", "get shot of every shape"),
        *("lose {x}, same goes for {y}", "chop two shapes off the left", "cross off {x} & {y}"),
    ),
}
# For a state with fewer than two things in it.
_SEVERAL_SPARSE = {
    "alchemy": ("put some red in all the beakers", "refill three of the beakers in one go"),
    "scene": ("bring on two new guys, one red and one blue", "five more people file in"),
    "tangrams": ("pop three of the old shapes back on", "I want all the deleted shapes back"),
}


def things(world: str, state: str) -> list[str]:
    """Returns a name for each thing in the state."""
    items = [item.partition(":")[2] for item in state.split()]
    if world == "scene":
        shirts = [COLOURS.get(item[0], "blue") for item in items if item != "__"]
        nths = [f"{ORDINALS[shirts[:at].count(shirt)]} " for at, shirt in enumerate(shirts)]
        return [f"the {nths[at] * (shirts.count(s) > 1)}guy in {s}" for at, s in enumerate(shirts)]
    noun = "beaker" if world == "alchemy" else "shape"
    return [f"the {ORDINALS[at]} {noun}" for at, item in enumerate(items) if item != "_"]


def said(kind: str, world: str, state: str, turns: int, rng: random.Random) -> str:
    """Returns an instruction of one of `KINDS`, for the state after `turns` turns."""
    if kind == "impossible":
        early = f"same move as in instruction {turns + rng.randint(2, 5)} please"
        return rng.choice([early, *_IMPOSSIBLE[world](state, rng)])
    names = things(world, state)
    several = (SEVERAL if len(names) > 1 else _SEVERAL_SPARSE)[world]
    templates = {"off_topic": OFF_TOPIC, "negated": NEGATED, "several": several}
    x, y, *_ = *rng.sample(names, len(names)), "the last one", "the last one"
    do, doing = (act.format(x=x) for act in rng.choice(_ACTS[world]))
    verb, hue, shape = map(rng.choice, (_VERBS[world], _HUES, _SHAPES))
    template = rng.choice(templates.get(kind, _UNKNOWN[world]))
    return template.format(x=x, y=y, do=do, doing=doing, verb=verb, hue=hue, shape=shape)


def _one(options: list[str], rng: random.Random) -> list[str]:
    """Returns one of the options, if there are any."""
    return rng.sample(options, min(1, len(options)))


def _alchemy(state: str, rng: random.Random) -> list[str]:
    sizes = {ORDINALS[at]: len(item[2:].strip("_")) for at, item in enumerate(state.split())}
    found = [f"pour away whatever's in the {rng.choice(ORDINALS[7:])} beaker along"]
    for colour in _one([name for letter, name in COLOURS.items() if letter not in state], rng):
        found += [f"stir up the beaker that currently holds {colour}"]
        found += [f"I see some {colour} left, pour that away"]
    for nth in _one([nth for nth in sizes if sizes[nth]], rng):
        found += [f"can you drain exactly {sizes[nth] + rng.randint(1, 3)} units off the {nth} one"]
        found += [f"decant the {nth} beaker into the {rng.choice(ORDINALS[7:])}"]
        for other in _one([o for o in sizes if o != nth and sizes[o] + sizes[nth] > 4], rng):
            found += [f"get the whole of the {nth} beaker into the {other}, on top of what's there"]
    for nth in _one([nth for nth in sizes if not sizes[nth]], rng):
        found += [f"of the seven beakers, lower the level in the {nth} by one"]
        found += [f"stir up the liquid that's in the {nth} of the seven beakers"]
    return found


def _scene(state: str, rng: random.Random) -> list[str]:
    people = [item[-2:] for item in state.split()]
    shirt, beyond = rng.choice(list(COLOURS.values())), rng.randint(11, 15)
    found = [f"put a new guy in space {beyond}, {shirt} shirt"]
    for colour in _one([name for letter, name in COLOURS.items() if letter not in state], rng):
        found += [f"kick out the guy who's currently in {colour}"]
        found += [f"put a new guy in {shirt} right beside the {colour} hat that's on stage"]
    for x in _one(things("scene", state), rng):
        found += [f"{x} scoots {beyond} spaces to the {rng.choice(('left', 'right'))}"]
    for at in _one([str(at + 1) for at in range(10) if people[at] == "__"], rng):
        found += [f"the guy who's on space {at} right now exits"]
    for at in _one([str(at + 1) for at in range(10) if people[at] != "__"], rng):
        found += [f"a new guy in {shirt} shares space {at} with the one already on it"]
    for side, end in (("left", 0), ("right", -1)):
        if people[end] != "__":
            found += [f"the guy at the {side} wall scoots further {side}, still on stage"]
    found += [f"the guy on space {beyond} switches hats with his neighbour"]
    return found


def _tangrams(state: str, rng: random.Random) -> list[str]:
    count = len(state.split())
    # Past the fifth, so that it cannot mean where a piece stood at the start.
    beyond = rng.choice(ORDINALS[5:])
    found = [f"ditch the {beyond} shape please", f"switch the {beyond} and 1st shapes around"]
    found += [f"counting only what's on screen now, take the {ORDINALS[count]} shape off"]
    found += [f"pop a shape back on so that it's {rng.choice(ORDINALS[6:])} in line"]
    for x in _one(things("tangrams", state), rng):
        found += [f"I want {x} to show up twice", f"switch {x} with the one {count + 4} along"]
    return found + ["keep these five and pop the one we ditched on the end"] * (count == 5)


KINDS = ("off_topic", "impossible", "negated", "unknown_word", "several")
_IMPOSSIBLE = {"alchemy": _alchemy, "scene": _scene, "tangrams": _tangrams}
