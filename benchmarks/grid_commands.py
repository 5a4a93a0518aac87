"""Measures the shipped grid models on everyday commands, and on those that they should refuse.

python benchmarks/grid_commands.py [NAME...]

Scenes and commands are a fresh draw of each benchmark's dev split, and the benchmark's own rules
give the right actions. No option is set.
"""

import json
import logging
import random
import re
import sys
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import grid_wording as wording
from recording import save

import worldstep
from worldstep import Episode
from worldstep.data.datasets.registry import dataset_spec, generated
from worldstep.data.generators.gscan.examples import Placed, Situation
from worldstep.data.generators.options import GeneratorOptions
from worldstep.data.generators.reascan import grammar as reascan
from worldstep.data.generators.reascan.referents import referents
from worldstep.data.generators.relations import grammar as relations
from worldstep.data.worlds.gscan import ADVERBS, COLOURS, SHAPES
from worldstep.data.worlds.layout import HEADINGS
from worldstep.data.worlds.reascan import BOX

NAMES = ("gscan", "gscan-length", "reascan", "gscan-relations")
SEED, SCENES, TURNS = 28, 300, 4
VERBS = ("walk to", "push", "pull")


class Case(NamedTuple):
    state: str
    instructions: list[str]
    actions: list[list[str]] | None  # None if its last instruction should be refused


def verb_of(command: str) -> str:
    return next(verb for verb in VERBS if command.startswith(verb))


class Rules:
    """One benchmark's rules, with its scenes and commands."""

    def __init__(self, name: str) -> None:
        self.name, self.world = name, worldstep.get_world(dataset_spec(name).world)
        self.rng = random.Random(SEED)
        source = generated(name, GeneratorOptions(SEED, train_limit=1, eval_limit=SCENES))
        self.episodes = list(source.episodes("dev", 0, SCENES))
        if name == "gscan":  # Dev lacks "cautiously".
            cautious = self.rng.sample(list(source.episodes("adverb_1", 0, SCENES)), SCENES // 5)
            self.episodes = self.rng.sample(self.episodes, SCENES - len(cautious)) + cautious
        self.commands = sorted({episode.instructions[0] for episode in self.episodes})

    def targets(self, command: str, objects: list[Placed]) -> list[Placed]:
        if self.name == "reascan":
            return [x for x in referents(reascan.parse(command), objects) if x.shape != BOX]
        if self.name == "gscan-relations":
            return list({x for x, _ in relations.assignments(relations.parse(command), objects)})
        kinds = COLOURS, ("big", "small"), SHAPES
        words = (next((word for word in kind if word in command.split()), "") for kind in kinds)
        return relations.Phrase(*words).picks(objects)

    def conversation(self, episode: Episode) -> Case | None:
        """Starts from any heading. Each later command is any that has one referent by then."""
        start = episode.state.replace(",east", f",{self.rng.choice(HEADINGS)}", 1)
        case, state = Case(start, [], []), start
        for turn in range(TURNS):
            situation = Situation.of(state)
            tried = self.rng.sample(self.commands, len(self.commands))
            for command in tried if turn else episode.instructions:
                if len(targets := self.targets(command, situation.objects)) == 1:
                    break
            else:
                return None
            adverb = next((adverb for adverb in ADVERBS if command.endswith(adverb)), "")
            actions = list(situation.solve(command.split()[0], adverb, targets[0]))
            case.instructions.append(command)
            case.actions.append(actions)
            state = self.after(state, actions)
        return case

    def after(self, state: str, actions: list[str]) -> str:
        return self.world.format(self.world.play(self.world.parse(state), actions)[-1])

    def with_pronoun(self, first: Case) -> Case:
        situation = Situation.of(self.after(first.state, first.actions[0]))
        held = next(x for x in situation.objects if x[3:] == situation.agent and x.shape != BOX)
        verb = self.rng.choice(("push", "pull"))
        adverb = self.rng.choice(("", *ADVERBS)) if self.name in ("gscan", "reascan") else ""
        said = [*first.instructions, f"{verb} it {adverb}".strip()]
        return Case(first.state, said, [*first.actions, list(situation.solve(verb, adverb, held))])

    def impossible(self, first: Case) -> Iterator[tuple[str, Case]]:
        """Takes away one object that the command needs, or gives another scene's command."""
        grid, agent, *items = first.state.split()
        for gone in self.rng.sample(items, len(items)):
            state = " ".join([grid, agent, *(item for item in items if item != gone)])
            if not self.targets(first.instructions[0], Situation.of(state).objects):
                yield "needed_object_removed", Case(state, first.instructions, None)
                break
        command = self.rng.choice(self.commands)
        if not self.targets(command, Situation.of(first.state).objects):
            yield "no_such_object", Case(first.state, [command], None)

    def cases(self) -> Iterator[tuple[str, Case]]:
        rng = self.rng
        for whole in filter(None, map(self.conversation, self.episodes)):
            state, (command, second, *_), actions = whole
            first, verb = Case(state, [command], actions[:1]), verb_of(command)
            parts = {"command": command, "verb": verb, "object": command.removeprefix(f"{verb} ")}
            yield "any_heading", first
            yield "several_turns", whole
            yield "it", self.with_pronoun(first)
            joined = command + rng.choice(wording.JOINTS) + second
            yield "then", Case(state, [joined], [actions[0] + actions[1]])
            yield (
                "polite",
                first._replace(instructions=[rng.choice(wording.POLITE).format(**parts)]),
            )
            reworded = re.sub(
                rf"\b({'|'.join(wording.SYNONYMS)})\b",
                lambda found: rng.choice(wording.SYNONYMS[found[0]]),
                command,
            )
            yield "synonyms", first._replace(instructions=[reworded])

            for kind, templates in (("off_topic", wording.OFF_TOPIC), ("negated", wording.NEGATED)):
                yield kind, Case(state, [rng.choice(templates).format(**parts)], None)
            places = [(w, new) for old, new in wording.UNKNOWN.items() for w in old if w in command]
            word, others = rng.choice(places)
            yield "unknown_word", Case(state, [command.replace(word, rng.choice(others), 1)], None)
            yield from self.impossible(first)


def outcome(case: Case, prediction: worldstep.Prediction) -> str:
    if any(prediction.abstained):
        return "refused"
    return "right" if prediction.actions == case.actions else "wrong"


def measure(name: str) -> dict[str, dict[str, int]]:
    rules, counts = Rules(name), {}
    kinds, cases = zip(*rules.cases(), strict=True)
    episodes = [Episode(str(n), rules.world.name, *case[:2]) for n, case in enumerate(cases)]
    for kind, case, found in zip(kinds, cases, worldstep.load(name).stream(episodes), strict=True):
        result = outcome(case, found)
        counts.setdefault(kind, Counter(count=0, right=0, refused=0, wrong=0)).update(
            ["count", result]
        )
        if result == "wrong":
            print(f"{name}, {kind}: {case.instructions} in {case.state}", file=sys.stderr)
    return counts


def main(*names: str) -> None:
    logging.getLogger("worldstep").setLevel(logging.ERROR)  # Nonsense has unknown words.
    found = {name: measure(name) for name in names or NAMES}
    result = {"seed": SEED, "scenes": SCENES, "turns": TURNS, "models": found}
    save("grid-commands", ["python", "benchmarks/grid_commands.py", *names], result)
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
