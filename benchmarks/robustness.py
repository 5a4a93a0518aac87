"""Scores the shipped SCONE models on awkward input, with no option set.

python benchmarks/robustness.py DATA
"""

import logging
import random
import sys
from pathlib import Path

import awkward
from lengths import EPISODES, SEED, TURNS
from recording import save
from tables import markdown

import worldstep
from worldstep import Episode, Follower
from worldstep.data.datasets.registry import generated
from worldstep.data.generators.options import GeneratorOptions

WORLDS = ("alchemy", "scene", "tangrams")
ROWS = {
    "dev": "Dev",
    "typos": "Points lost with a typo in every instruction",
    "joined": "Points lost with two instructions joined",
    "turn_20": "Synthetic episodes, at turn 20",
}


def final(model: Follower, episodes: list[Episode]) -> float:
    return worldstep.score(episodes, model.predict(episodes))["acc_final"]


def on_awkward_input(world: str, dev: list[Episode]) -> dict[str, float]:
    model, rng = worldstep.load(world), random.Random(0)
    found = {"dev": final(model, dev)}
    for name, alter in (("typos", awkward.with_typos), ("joined", awkward.with_two_joined)):
        found[name] = found["dev"] - final(model, [alter(episode, rng) for episode in dev])
    long = generated(world, GeneratorOptions(SEED, turns=TURNS))
    return found | {"turn_20": final(model, list(long.episodes("test", 0, EPISODES)))}


def main(root: str) -> None:
    logging.getLogger("worldstep").setLevel(logging.ERROR)  # The typos are unknown words.
    found = {
        name: on_awkward_input(name, worldstep.read(Path(root, name), "dev")) for name in WORLDS
    }
    save("robustness", ["python", "benchmarks/robustness.py", "DATA"], {"seed": 0, "worlds": found})
    rows = [[label, *(f"{found[w][key]:.1f}" for w in WORLDS)] for key, label in ROWS.items()]
    print(markdown(["acc_final", *WORLDS], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
