"""Compares the shipped SCONE models with those of release 8df3866, on clean and awkward input.

python benchmarks/robustness.py DATA RELEASE_CHECKOUT, after compact.py and ship.py

Both sets of shipped weights were trained on all of train. So for the paired test on a fold, each
checkout's preset is trained once more without that fold. Those runs are kept in runs/fold.
"""

import json
import logging
import os
import random
import statistics
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import awkward
import numpy as np
from lengths import EPISODES, SEED, TURNS
from recording import save
from tables import markdown

import worldstep
from worldstep import Episode, Follower, Prediction
from worldstep.components.evaluation.judging import judge
from worldstep.components.evaluation.statistics import paired
from worldstep.data.datasets.registry import generated
from worldstep.data.generators.options import GeneratorOptions

WORLDS = ("alchemy", "scene", "tangrams")
WORK = Path("runs", "fold")
FOLD = 7  # Every seventh episode of train is held out, from the first.
KEPT = 0.95  # of the right turns, by the threshold for refusing
ROWS = {
    "dev_mean": "Dev, the mean of three seeds",
    "dev": "Dev, the shipped seed",
    "fold": "Dev and the fold, trained without the fold",
    "typos": "Points lost with a typo in every instruction",
    "joined": "Points lost with two instructions joined",
    "turn_20": "Synthetic episodes, at turn 20",
    "threshold": "The threshold that keeps 95% of right dev turns",
    "nonsense": "Nonsense refused at that threshold",
    "impossible": "Impossible instructions refused",
    "minutes": "Minutes to train and export",
}


def final(model: Follower, episodes: list[Episode]) -> float:
    return worldstep.score(episodes, model.predict(episodes))["acc_final"]


def right_confidences(episodes: list[Episode], predictions: list[Prediction]) -> list[float]:
    """Returns the confidence of each turn before an episode's first error."""
    found = []
    for episode, prediction in zip(episodes, predictions, strict=True):
        pairs = zip(episode.states, prediction.states, strict=True)
        right = [*(gold == state for gold, state in pairs), False].index(False)
        found += prediction.confidence[:right]
    return found


def on_awkward_input(export: Path, dev: list[Episode]) -> dict[str, float]:
    model, greedy, rng = (
        worldstep.load(export),
        worldstep.load(export, greedy=True),
        random.Random(0),
    )
    found = {"dev": final(model, dev)}
    for name, alter in (("typos", awkward.with_typos), ("joined", awkward.with_two_joined)):
        found[name] = found["dev"] - final(model, [alter(episode, rng) for episode in dev])
    long = generated(dev[0].world, GeneratorOptions(SEED, turns=TURNS))
    found["turn_20"] = final(model, list(long.episodes("test", 0, EPISODES)))
    threshold = float(np.quantile(right_confidences(dev, greedy.predict(dev)), 1 - KEPT))
    for kind in ("nonsense", "impossible"):
        asked = greedy.predict([awkward.ending_in(kind, episode, rng) for episode in dev])
        found[kind] = 100 * statistics.mean(p.confidence[-1] < threshold for p in asked)
    return found | {"threshold": threshold}


def trained_without_fold(name: str, checkout: Path, data: Path, world: str) -> Follower:
    out, folder = WORK / f"{name}-{world}", WORK / world
    if not (out / "metrics.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        lines = (data / f"{world}-train.tsv").read_bytes().splitlines(keepends=True)
        del lines[::FOLD]
        (folder / f"{world}-train.tsv").write_bytes(b"".join(lines))
        (folder / f"{world}-dev.tsv").write_bytes((data / f"{world}-dev.tsv").read_bytes())
        command = ["-m", "worldstep", "run", world, "--no-tfx", "--data", folder, "--out", out]
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve() / "src")}
        subprocess.run([sys.executable, *command], env=environment, check=True)
    return worldstep.load(out)


def compared(world: str, data: Path, checkouts: dict[str, Path]) -> dict[str, Any]:
    dev = worldstep.read(data, "dev")
    held_out, found, verdicts = dev + worldstep.read(data, "train")[::FOLD], {}, []
    for name, checkout in checkouts.items():
        paths = (checkout / "benchmarks/results/compact").glob(f"{world}.seed*.json")
        seeds = [json.loads(path.read_text()) for path in paths]
        model = trained_without_fold(name, checkout, data, world)
        predictions = model.predict(held_out)
        pairs = zip(held_out, predictions, strict=True)
        verdicts.append([judge(model.world, *pair).verdicts for pair in pairs])
        found[name] = on_awkward_input(checkout / "models/weights" / world, dev) | {
            "dev_mean": statistics.mean(seed["splits"]["dev"]["acc_final"] for seed in seeds),
            "fold": worldstep.score(held_out, predictions)["acc_final"],
            "minutes": statistics.mean(seed["train_and_export_seconds"] for seed in seeds) / 60,
        }
    test = paired("acc_final", Counter(zip(*reversed(verdicts), strict=True)))
    return found | {"episodes": len(held_out), "current_minus_release": test}


def main(root: str, release: str) -> None:
    logging.getLogger("worldstep").setLevel(logging.ERROR)  # The typos are unknown words.
    checkouts = {"release": Path(release), "current": Path(__file__).parents[1]}
    found = {world: compared(world, Path(root, world), checkouts) for world in WORLDS}
    command = ["python", "benchmarks/robustness.py", "DATA", "RELEASE_CHECKOUT"]
    save("robustness", command, {"seed": 0, "worlds": found})

    def cell(key: str, name: str) -> str:
        return " / ".join(f"{found[w][name][key]:.{1 + (key == 'threshold')}f}" for w in WORLDS)

    rows = [[label, *(cell(key, name) for name in checkouts)] for key, label in ROWS.items()]
    print(markdown([" / ".join(WORLDS), "Release 8df3866", "Now"], rows))
    for world in WORLDS:
        print(world, found[world]["current_minus_release"])


if __name__ == "__main__":
    main(*sys.argv[1:])
