"""Sentences that a model should refuse whatever the state, beside others that it should not."""

import enum
import functools
import random
import re
import string
from collections.abc import Callable, Sequence
from typing import NamedTuple

from worldstep.data.generators.scone import english, templates
from worldstep.data.generators.scone.paraphrases import PARAPHRASERS, Paraphraser
from worldstep.data.generators.scone.wording import expand, gerund, third_person
from worldstep.data.worlds.base import World


class Fault(enum.IntEnum):
    """Why a sentence cannot be followed."""

    NONE = 0
    NEGATED = 1
    UNKNOWN_WORD = 2
    OFF_TOPIC = 3
    SEVERAL = 4


class Sentence(NamedTuple):
    text: str
    fault: Fault


_SHARES = {
    Fault.NONE: 3.0,
    Fault.NEGATED: 2.5,
    Fault.UNKNOWN_WORD: 2.5,
    Fault.OFF_TOPIC: 2.5,
    Fault.SEVERAL: 1.8,
}
TRAINING_SENTENCES = 60_000
_TURNS, _SENTENCES_A_TURN = 5, 8


def has_sentences(world: World) -> bool:
    return world.name in templates.PHRASES


def other_colours(world: World) -> list[str]:
    return [colour for colour in english.COLOURS if colour not in _values(world)]


def everyday_words() -> set[str]:
    """Real words, which must not be taken for misspellings of others."""
    inflected = (form(verb) for verb in english.VERBS for form in (str, third_person, gerund))
    said = re.findall("[a-z]+", " ".join((*templates.NEGATED, *templates.OFF_TOPIC, *english.CHAT)))
    return {*inflected, *said, *english.NOUNS, *english.ADJECTIVES, *english.SHAPES}


@functools.cache
def sentences(world: World, count: int) -> list[Sentence]:
    """Returns the same `count` sentences every time."""
    rng, phrases, found = random.Random(0), templates.PHRASES[world.name], list[Sentence]()
    by_fault = {
        Fault.NONE: (
            *templates.COURTESIES,
            "{say}",
            "{say}",
            "{mistyped}",
            "{mistyped}",
            "{mistyped}",
            *phrases.fine,
        ),
        Fault.NEGATED: templates.NEGATED,
        Fault.UNKNOWN_WORD: (*templates.UNKNOWN, *phrases.lacking),
        Fault.OFF_TOPIC: templates.OFF_TOPIC,
        Fault.SEVERAL: (*templates.SEVERAL, *phrases.several),
    }
    while len(found) < count:
        narrator = PARAPHRASERS[world.name](world, rng)
        for _ in range(_TURNS):
            slots = _slots(narrator, phrases, narrator.take_turn()[0])  # possible or not
            for fault in rng.choices(list(_SHARES), list(_SHARES.values()), k=_SENTENCES_A_TURN):
                text = expand(rng.choice(by_fault[fault]), rng, slots)
                found.append(Sentence(narrator.reworded(text, 0.35), fault))
    return found[:count]


def _slots(
    narrator: Paraphraser, phrases: templates.Phrases, said: str
) -> dict[str, Callable[[], str]]:
    rng, world = narrator.rng, narrator.world

    def one_of(words: Sequence[str]) -> Callable[[], str]:
        return lambda: rng.choice(words)

    def junk() -> str:
        return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, 9)))

    def recoloured() -> str:
        named = [word for word in re.finditer(r"\w+", said) if word[0] in _values(world)]
        if not named:
            return rng.choice(phrases.lacking)
        word = rng.choice(named)
        return said[: word.start()] + "({colour}|{colour}|{junk}|{noun})" + said[word.end() :]

    def mistyped() -> str:
        at = rng.choice([found.start() for found in re.finditer("(?=[a-z]{2})", said)])
        this, following, letter = *said[at : at + 2], rng.choice(string.ascii_lowercase)
        slip = rng.choice([following + this, this, this + letter, this + letter + following])
        return said[:at] + slip + said[at + 2 :]

    def salad() -> str:
        words = [*said.split()[:3], *rng.sample(english.NOUNS + english.ADJECTIVES, 4), "the", "of"]
        return " ".join(rng.sample(english.NOUNS, 2) + rng.sample(words, rng.randint(0, 5)))

    slots: dict[str, Callable[[], str]] = {
        "say": lambda: said,
        "x": narrator.something,
        "do": lambda: phrases.do,
        "be": lambda: phrases.be,
        "doing": lambda: gerund(expand(phrases.do, rng, slots)),
        "is": lambda: third_person(expand(phrases.be, rng, slots)).replace("bes ", "is "),
        "verb": one_of(english.VERBS),
        "verbs": lambda: third_person(rng.choice(english.VERBS)),
        "verbing": lambda: gerund(rng.choice(english.VERBS)),
        "colour": one_of(other_colours(world)),
        "shape": one_of(english.SHAPES),
        "noun": one_of(english.NOUNS),
        "adjective": one_of(english.ADJECTIVES),
        "chat": one_of(english.CHAT),
    }
    slots |= {name: one_of([template]) for name, template in templates.SLOTS.items()}
    slots |= {make.__name__: make for make in (junk, recoloured, mistyped, salad)}
    return slots


def _values(world: World) -> set[str]:
    return {value for field in world.fields for value in field.values}
