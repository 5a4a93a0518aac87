"""Makes episodes awkward in the ways that people type: with typos, and with steps joined.

These share no code with the augmentation in training.
"""

import random
import re
import string
from dataclasses import replace

from worldstep import Episode

JOINERS = (", then ", " and then ", " and ", ". ", "; ", ", and after that ", ". Next, ")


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
