"""Expands templates such as "(pour|tip) {x} away", and inflects regular verbs."""

import random
import re
from collections.abc import Callable, Mapping

_CHOICE, _SLOT = re.compile(r"\(([^()]*)\)"), re.compile(r"\{(\w+)\}")


def expand(template: str, rng: random.Random, slots: Mapping[str, Callable[[], str]]) -> str:
    """Takes one alternative of each bracket, innermost first. A slot may give a template too."""
    while _CHOICE.search(template) or _SLOT.search(template):
        while _CHOICE.search(template):
            template = _CHOICE.sub(lambda found: rng.choice(found[1].split("|")), template)
        template = _SLOT.sub(lambda found: slots[found[1]](), template)
    return " ".join(template.split())


def third_person(phrase: str) -> str:
    verb, space, rest = phrase.partition(" ")
    verb = re.sub(r"(?<=[^aeiou])y$", "ie", verb) + "e" * verb.endswith(("ch", "sh", "x", "o", "s"))
    return f"{verb}s{space}{rest}"


def gerund(phrase: str) -> str:
    verb, space, rest = phrase.partition(" ")
    verb = re.sub(r"^([^aeiou]+[aeiou])([bdgmnprt])$", r"\1\2\2", verb)
    return f"{verb.removesuffix('e')}ing{space}{rest}"
