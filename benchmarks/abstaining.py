"""Measures what the shipped SCONE models refuse with `min_confidence`.

python benchmarks/abstaining.py DATA, after robustness.py
"""

import json
import logging
import random
import statistics
import sys
from pathlib import Path

import awkward
from recording import RESULTS, save
from robustness import WORLDS

import worldstep
from worldstep import Episode

USUAL = 0.5  # the playground's threshold


def refusals(world: str, dev: list[Episode], threshold: float) -> dict[str, float]:
    model, rng = worldstep.load(world, min_confidence=threshold), random.Random(0)

    def share(episodes: list[Episode]) -> float:
        return 100 * statistics.mean(p.abstained[-1] for p in model.predict(episodes))

    # Each of these is a dev episode up to a turn that is answered rightly without abstaining.
    right = [
        Episode(episode.id, world, episode.state, episode.instructions[:turns])
        for episode, p in zip(dev, worldstep.load(world, greedy=True).predict(dev), strict=True)
        for turns in range(1, len(p.states) + 1)
        if p.states[:turns] == episode.states[:turns]
    ]
    return {"threshold": threshold, "right": share(right)} | {
        kind: share([awkward.ending_in(kind, episode, rng) for episode in dev])
        for kind in ("nonsense", "impossible")
    }


def main(root: str) -> None:
    logging.getLogger("worldstep").setLevel(logging.ERROR)  # Nonsense has unknown words.
    measured, found = json.loads((RESULTS / "robustness.json").read_text())["worlds"], {}
    for world in WORLDS:
        dev = worldstep.read(Path(root, world), "dev")
        thresholds = USUAL, measured[world]["current"]["threshold"]
        found[world] = [refusals(world, dev, threshold) for threshold in thresholds]
    save("abstaining", ["python", "benchmarks/abstaining.py", "DATA"], {"seed": 0, "worlds": found})
    print(json.dumps(found, indent=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
