"""Sorts a sample of the SCONE models' errors by cause. The causes are model-labelled.

python benchmarks/errors.py DATA

It trains each preset without a fold of train, and keeps that run in runs/fold. It draws wrong
episodes of dev and the fold, and looks each up in error_causes.json. It prints the first wrong turn
of any that has no label there, and otherwise writes the table.
"""

import json
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

from recording import save
from robustness import WORLDS
from tables import markdown

import worldstep
from worldstep.data.records.replay import infer_actions, replay

SAMPLE = 50
WORK = Path("runs", "fold")
FOLD = 7  # Every seventh episode of train is held out, from the first.
LABELS = Path(__file__).parent / "error_causes.json"


def trained_without_fold(data: Path, world: str) -> worldstep.Follower:
    out, folder = WORK / f"current-{world}", WORK / world
    if not (out / "metrics.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        lines = (data / f"{world}-train.tsv").read_bytes().splitlines(keepends=True)
        del lines[::FOLD]
        (folder / f"{world}-train.tsv").write_bytes(b"".join(lines))
        (folder / f"{world}-dev.tsv").write_bytes((data / f"{world}-dev.tsv").read_bytes())
        command = ["-m", "worldstep", "run", world, "--no-tfx", "--data", folder, "--out", out]
        subprocess.run([sys.executable, *command], check=True)
    return worldstep.load(out)


def main(root: str) -> None:
    labels, found, unlabelled = json.loads(LABELS.read_text()), {}, 0
    for name in WORLDS:
        data, model = Path(root, name), trained_without_fold(Path(root, name), name)
        episodes = worldstep.read(data, "dev") + worldstep.read(data, "train")[::FOLD]
        pairs = zip(episodes, model.predict(episodes), strict=True)
        wrong = [(e, p) for e, p in pairs if e.states[-1] != p.states[-1]]
        causes = Counter()
        for episode, prediction in random.Random(0).sample(wrong, min(SAMPLE, len(wrong))):
            if cause := labels.get(name, {}).get(episode.id):
                causes[cause] += 1
                continue
            turn = [a == b for a, b in zip(episode.states, prediction.states, strict=True)].index(
                False
            )
            infer_actions(model.world, traces := replay(model.world, [episode]))
            gold = [model.world.action_names[action] for action in traces[0].actions[turn] or ()]
            before, said = [episode.state, *episode.states][turn], episode.instructions[: turn + 1]
            print(name, episode.id, before, said, f"gold {gold}, ours {prediction.actions[turn]}")
            unlabelled += 1
        found[name] = {"episodes": len(episodes), "wrong": len(wrong), "sampled_causes": causes}
    if unlabelled:
        raise SystemExit(f"{unlabelled} errors have no cause in {LABELS.name}")
    save("errors", ["python", "benchmarks/errors.py", "DATA"], {"labels": "model-labelled"} | found)
    every = sum((each["sampled_causes"] for each in found.values()), Counter())
    rows = [
        [c, *(str(found[n]["sampled_causes"][c]) for n in WORLDS)] for c, _ in every.most_common()
    ]
    print(markdown(["Cause", *WORLDS], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
