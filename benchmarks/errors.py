"""Sorts a sample of the SCONE models' errors by cause. The causes are model-labelled.

python benchmarks/errors.py DATA, after robustness.py

It draws wrong episodes of dev and the fold, and looks each up in error_causes.json. It prints the
first wrong turn of any that has no label there, and otherwise writes the table.
"""

import json
import random
import sys
from collections import Counter
from pathlib import Path

from recording import save
from robustness import FOLD, WORK, WORLDS
from tables import markdown

import worldstep
from worldstep.data.records.replay import infer_actions, replay

SAMPLE = 50
LABELS = Path(__file__).parent / "error_causes.json"


def main(root: str) -> None:
    labels, found, unlabelled = json.loads(LABELS.read_text()), {}, 0
    for name in WORLDS:
        data, model = Path(root, name), worldstep.load(WORK / f"current-{name}")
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
