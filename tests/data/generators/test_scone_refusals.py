"""The generated turns and sentences that teach the pointer to refuse, and to undo."""

import random
import re

import pytest

from worldstep import get_world
from worldstep.data.datasets.registry import generated
from worldstep.data.generators.options import GeneratorOptions
from worldstep.data.generators.scone.unfollowable import Fault, sentences
from worldstep.data.generators.scone.wording import expand, gerund, third_person

WORLDS = ("alchemy", "scene", "tangrams")
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh")


def turns(world, pattern):
    """(match, the states so far without repeats, the state after) for each turn that matches."""
    found = []
    for episode in generated(world, GeneratorOptions(varied=True)).episodes("train", 0, 250):
        seen = [episode.state]
        for text, after in zip(episode.instructions, episode.states, strict=True):
            if match := re.search(pattern, text):
                found.append((match, seen, after))
            seen = seen + [after] * (after != seen[-1])
    assert len(found) >= 5
    return found


@pytest.mark.parametrize("world", WORLDS)
def test_undoing_restores_the_state_exactly_if_one_action_can(world):
    rules, outcomes = get_world(world), set()
    for _, seen, after in turns(world, r"(undo|reverse|revert) (that|it|this)$"):
        reached = map(rules.format, rules.successors(rules.parse(seen[-1])[None])[2])
        outcomes.add(can := len(seen) > 1 and seen[-2] in reached)
        assert after == seen[-2 if can else -1]
    assert outcomes == {True, False}


def test_a_pour_with_an_amount_happens_only_if_that_is_the_whole_beaker():
    amounts = {"one": 1, "two": 2, "three": 3, "four": 4}
    pattern = rf"(\w+) units? (?:of|from) the ({'|'.join(ORDINALS)}) (?:beaker|one) (?:in|to)"
    for match, seen, after in turns("alchemy", pattern):
        level = len(seen[-1].split()[ORDINALS.index(match[2])][2:].strip("_"))
        assert (after != seen[-1]) == (level == int(amounts.get(match[1], match[1])))


def test_a_figure_past_the_end_of_the_row_is_not_removed():
    pattern = rf"(?:remove|delete) the ({'|'.join(ORDINALS)}) (?:figure|piece|object)$"
    for match, seen, after in turns("tangrams", pattern):
        assert (after == seen[-1]) == (ORDINALS.index(match[1]) >= len(seen[-1].split()))


@pytest.mark.parametrize("world", WORLDS)
def test_sentences_are_whole_varied_and_of_every_fault(world):
    made = sentences(get_world(world), 1500)
    assert {fault for _, fault in made} == set(Fault)
    assert not [text for text, _ in made if re.search(r"[(){}|]", text) or not text]
    assert len({text for text, _ in made}) > 1100
    assert made[:100] == sentences(get_world(world), 100)


def test_templates_nest_and_verbs_inflect():
    rng, slots = random.Random(0), {"x": lambda: "(b|c)"}
    assert {expand("(|a (|{x})) d", rng, slots) for _ in range(99)} == {
        "d",
        "a d",
        "a b d",
        "a c d",
    }
    verbs = ["mix it", "swap", "carry him", "move"]
    assert list(map(third_person, verbs)) == ["mixes it", "swaps", "carries him", "moves"]
    assert list(map(gerund, verbs)) == ["mixing it", "swapping", "carrying him", "moving"]
