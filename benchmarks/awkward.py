"""Makes episodes awkward in the ways that people type: with typos, joined steps and nonsense.

These share no code with the augmentation in training. The word lists are model-written.
"""

import random
import re
import string
from dataclasses import replace

from worldstep import Episode, get_world

JOINERS = (", then ", " and then ", " and ", ". ", "; ", ", and after that ", ". Next, ")
NONSENSE = (
    *("what is the weather like today", "make me a sandwich", "hello", "thanks", "asdf qwer"),
    *("sing a song about the sea", "who are you", "tell me a joke", "the the the", "42"),
    *("order two pizzas for me", "call my mother", "colourless ideas sleep furiously", "why"),
    *("how many are there", "turn on the kitchen lights", "lorem ipsum dolor sit amet", "no"),
    *("book a flight to Paris", "I like turtles", "quelle heure est-il", "it is raining outside"),
    *("delete my account", "what did you just do", "xkcd", "play some music", "good morning"),
    *("open the pod bay doors", "this is a test", "feed the cat at noon"),
)
_COLOURS = {"y": "yellow", "g": "green", "p": "purple", "o": "orange", "r": "red"}
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")


def with_typos(episode: Episode, rng: random.Random) -> Episode:
    """One word of each instruction, of three letters or more, gets one random slip."""
    return replace(episode, instructions=[_typo(text, rng) for text in episode.instructions])


def _typo(text: str, rng: random.Random) -> str:
    if not (words := list(re.finditer("[a-z]{3,}", text))):
        return text
    word, letter = rng.choice(words), rng.choice(string.ascii_lowercase)
    at = rng.randrange(word.start(), word.end() - 1)
    this, following = text[at : at + 2]
    slips = [following, this, following + this, letter + following, this + letter + following]
    return text[:at] + rng.choice(slips) + text[at + 2 :]


def with_two_joined(episode: Episode, rng: random.Random) -> Episode:
    """Two neighbouring instructions become one."""
    said, at = episode.instructions, rng.randrange(len(episode.instructions) - 1)
    joined = [*said[:at], said[at] + rng.choice(JOINERS) + said[at + 1], *said[at + 2 :]]
    states = [*episode.states[:at], *episode.states[at + 1 :]]
    return replace(episode, instructions=joined, states=states, actions=[])


def ending_in(kind: str, episode: Episode, rng: random.Random) -> Episode:
    """Some of the episode's turns, and then one that is "nonsense" or "impossible"."""
    turns = rng.randrange(len(episode.instructions))
    state = [episode.state, *episode.states][turns] or ""
    said = NONSENSE if kind == "nonsense" else _IMPOSSIBLE[episode.world](state, turns, rng)
    instructions = [*episode.instructions[:turns], rng.choice(said)]
    return Episode(episode.id, episode.world, episode.state, instructions)


def _alchemy(state: str, turns: int, rng: random.Random) -> list[str]:
    beakers = [item[2:].strip("_") for item in state.split()]
    said = [f"empty the {rng.choice(_ORDINALS[7:])} beaker"]
    for colour in [name for letter, name in _COLOURS.items() if letter not in state][:1]:
        said += [f"throw out the {colour} chemical", f"pour the {colour} one into the first beaker"]
    place = rng.randrange(len(beakers))
    said += [f"drain {len(beakers[place]) + 2} units from the {_ORDINALS[place]} beaker"]
    if empty := [at for at, units in enumerate(beakers) if not units]:
        said += [f"mix the {_ORDINALS[rng.choice(empty)]} beaker"]
    full = [(a, b) for a in range(7) for b in range(a) if len(beakers[a] + beakers[b]) > 4]
    return said + [f"pour beaker {a + 1} into beaker {b + 1}" for a, b in full[:1]]


def _scene(state: str, turns: int, rng: random.Random) -> list[str]:
    people = [item[-2:] for item in state.split()]
    colour = rng.choice(
        [name for letter, name in _COLOURS.items() if letter not in state] or ["pink"]
    )
    said = [
        f"the man in {colour} leaves",
        f"the person with the {colour} hat moves to the far left",
    ]
    said += [f"a man in blue appears to the left of the man in {colour}"]
    if people[0] != "__":
        said += ["a man in green appears on the far left", "the leftmost man takes a step left"]
    return said


def _tangrams(state: str, turns: int, rng: random.Random) -> list[str]:
    count = len(get_world("tangrams").canonical(state).split())
    beyond = rng.choice(_ORDINALS[count : count + 3])
    said = [f"remove the {beyond} figure", f"swap the first and {beyond} figures"]
    said += [f"repeat step {turns + rng.randint(2, 5)}"]
    return said + ["add it back"] * (count == 5)


_IMPOSSIBLE = {"alchemy": _alchemy, "scene": _scene, "tangrams": _tangrams}
