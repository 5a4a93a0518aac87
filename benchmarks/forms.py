"""Times whole runs of the form tracker without TFX, and records their scores on dev.

python benchmarks/forms.py DATA RUN...

DATA has the folders woz, multiwoz, sim-m and sgd-events. A RUN is one of those, or `bookings` for
the generated conversations, and may go on:

    -final, -uniform   a label budget
    -first100          only the first 100 conversations of train
    -wrong10           final forms alone, in which 10% of the values are wrong; this is simulated
    -new-films         for sim-m: train and dev are split again, so that no film is in both
    :1                 the seed
"""

import json
import random
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from recording import measure, save

import worldstep
from worldstep.data.worlds.form import forms

Splits = dict[str, list[worldstep.Episode]]

_RUN = re.compile(
    r"(woz|multiwoz|sim-m|sgd-events|bookings)(?:-(final|uniform|first|wrong|new-films)(\d*))?(?::(\d+))?"
)


def main(data: str, *runs: str) -> None:
    for run in runs:
        if not (match := _RUN.fullmatch(run)):
            raise SystemExit(__doc__)
        dataset, variant, number, seed = match.groups()
        name = f"{run.partition(':')[0]}.seed{seed or 0}"
        out, source = Path("runs", "forms", name), Path(data, dataset)
        shutil.rmtree(out, ignore_errors=True)  # so that nothing comes from the cache
        if variant in _ALTERED:
            splits = {split: list(worldstep.read(source, split)) for split in ("train", "dev")}
            source = _written(_ALTERED[variant](splits, int(number or 0)), out / "data")
        budget = {"final": "final", "wrong": "final", "uniform": "uniform"}.get(variant, "all")
        preset = dataset if dataset in ("woz", "multiwoz") else "form"
        arguments = ["--seed", seed or "0", "--set", f"supervision={budget}"]
        arguments += [] if dataset == "bookings" else ["--data", str(source)]
        arguments += ["--set", f"data.train_episodes={number}"] if variant == "first" else []
        command = ["worldstep", "run", preset, *arguments, "--no-tfx", "--out", str(out)]
        cost = measure([sys.executable, "-m", *command])

        metrics = json.loads((out / "metrics.json").read_text())
        result = {key: metrics[key] for key in ("parameters", "train", "splits", "data")}
        result |= {"seed": int(seed or 0), "dev_curve": metrics["curve"]["dev"]}
        save(f"forms/{name}", ["python", "benchmarks/forms.py", "DATA", run], cost | result)


def _with_wrong_values(splits: Splits, percent: int) -> Splits:
    """Replaces values of train's final forms with others of the same field."""
    draw, finals = random.Random(0), [forms.loads(e.states[-1]) for e in splits["train"]]

    def altered(field: str, value: str) -> str:
        if draw.random() >= percent / 100:
            return value
        return draw.choice([form[field] for form in finals if form.get(field, value) != value])

    train = [
        replace(
            e, states=[*e.states[:-1], {k: altered(k, v) for k, v in form.items()}], spellings=[]
        )
        for e, form in zip(splits["train"], finals, strict=True)
    ]
    return splits | {"train": train}


def _with_new_films(splits: Splits, _: int) -> Splits:
    """Holds out every third film, in alphabetical order."""
    episodes = [replace(e, id=f"{name}-{e.id}") for name, each in splits.items() for e in each]
    films = [forms.loads(episode.states[-1]).get("movie") for episode in episodes]
    new = sorted(set(filter(None, films)))[1::3]
    pairs = list(zip(episodes, films, strict=True))
    return {
        "train": [episode for episode, film in pairs if film not in new],
        "dev": [episode for episode, film in pairs if film in new],
    }


def _written(splits: Splits, folder: Path) -> Path:
    folder.mkdir(parents=True)
    for name, episodes in splits.items():
        lines = (json.dumps(e.to_json() | {"split": name}) + "\n" for e in episodes)
        (folder / f"{name}.jsonl").write_text("".join(lines))
    return folder


_ALTERED = {"wrong": _with_wrong_values, "new-films": _with_new_films}

if __name__ == "__main__":
    main(*sys.argv[1:])
