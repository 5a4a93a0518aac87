"""Puts each compact preset's best seed on dev in the package, with a model card.

python benchmarks/ship.py DATA [PRESET...], after benchmarks/compact.py
"""

import shutil
import sys
from pathlib import Path
from typing import Any

from compact import WORK
from experiments import DATASETS, SUCCESSORS
from recording import save
from reexport import reexport
from tables import markdown, results_of

import worldstep
from worldstep.components.report.tables import score_table
from worldstep.data.datasets.split_names import SPLIT_LETTERS
from worldstep.models.runtime import prepare_environment
from worldstep.models.saved.shipped import FOLDER

GSCAN_DATA = """\
The model was trained and scored on a fresh draw from the official gSCAN generator (MIT licence),
not on the published files. The command below trains the same preset on the published files, so its
scores may differ. gSCAN is by Ruis, Andreas, Baroni, Bouchacourt and Lake, "A Benchmark for
Systematic Generalization in Grounded Language Understanding", NeurIPS 2020."""
GSCAN_LIMITS = """\
The model was designed with these held-out splits in view. It reads everyday wording through a
written grammar and list of synonyms, and refuses whatever has no place in them."""
SCONE_DATA = """\
The data is the SCONE train split with every step labelled, plus {synthetic:,} synthetic episodes
and the sentences to refuse, which worldstep writes from templates. SCONE is by Long, Pasupat and
Liang, "Simpler Context-Dependent Logical Forms via Model Projections", ACL 2016, and crowd workers
wrote its instructions. Its licence is reported to be CC BY-SA 4.0, which we could not confirm."""
SCONE_LIMITS = """\
These weights have not been scored on the test split. Dev guided the design and the thresholds for
refusing, so its scores may overstate accuracy on new data.

The model knows only the English of its training episodes. It corrects one slip in a word, and
splits an instruction that holds several steps. It remembers the last four turns, and an earlier one
only if an instruction gives its number. It refuses most instructions that are negated, off topic or
impossible, or that change several things in one step, but not all of them."""
SUCCESSOR_CARD = """\
# {name}

These are weights for the `{name}` preset, a relational model with {parameters:,} parameters.
Load them with `worldstep.load("{name}")`.

## Training

`worldstep run {name} --seed {seed}` trains them, on {episodes:,} examples from worldstep's own
generator. That follows the rules of {source}.

## Scores

Scores are percentages, on a fresh draw from the same generator and not on the published files.

{table}

## Limits

The model was designed with these held-out splits in view. It reads everyday wording through a
written grammar and list of synonyms, and refuses whatever has no place in them.
worldstep's `docs/models.md` lists its inductive biases, limits and other scores.
"""
SOURCES = {
    "reascan": """Wu, Kreiss, Ong and Potts, "ReaSCAN: Compositional
Reasoning in Language Grounding", 2021""",
    "gscan-relations": """Qiu, Hu, Zhang, Shaw and Sha, "Systematic
Generalization on gSCAN: What is Nearly Solved and What is Next?", 2021""",
}
ONE_SEED = "We trained one seed."
BEST_SEED = """\
We trained {seeds} seeds and kept seed {seed}, which had the best dev score. A tie goes to the
lower dev loss."""
CARD = """\
# {name}

These are trained weights for the `{name}` preset, a {kind} model with {parameters:,} parameters.
Load them with `worldstep.load("{name}")`.

## Training

{data}

```sh
worldstep run {name} --data "$(worldstep download {name})" --seed {seed}
```

## Scores

{chosen} Scores are percentages.

{table}

worldstep's `docs/results.md` has more of our runs, and the published scores of other systems.

## Limits

{limits}
`docs/models.md` lists its inductive biases.
"""


def on_dev(result: dict[str, Any]) -> tuple[float, float]:
    dev = result["splits"]["dev"]
    return dev.get("exact_match", dev.get("acc_final")), -result["dev_curve"][-1]["loss"]


def card(name: str, result: dict[str, Any], seeds: int) -> str:
    config = result["config"]
    is_scone = config["model"]["kind"] == "pointer"
    letters = {"gscan": SPLIT_LETTERS, "gscan-length": {"target_lengths": "I"}}.get(name, {})
    return CARD.format(
        name=name,
        kind=config["model"]["kind"],
        parameters=result["parameters"],
        data=SCONE_DATA.format(**config["data"]) if is_scone else GSCAN_DATA,
        seed=config["seed"],
        chosen=BEST_SEED.format(seeds=seeds, seed=config["seed"]) if seeds > 1 else ONE_SEED,
        table=markdown(*score_table(result["splits"], letters)),
        limits=SCONE_LIMITS if is_scone else GSCAN_LIMITS,
    )


def successor_card(name: str, result: dict[str, Any]) -> str:
    return SUCCESSOR_CARD.format(
        name=name,
        parameters=result["parameters"],
        seed=result["config"]["seed"],
        episodes=result["config"]["data"]["train_limit"],
        source=SOURCES[name],
        table=markdown(*score_table(result["splits"], {})),
    )


def shipped_on_dev(root: str, name: str) -> dict[str, Any]:
    dev = worldstep.read(Path(root, name), "dev")
    scores = worldstep.score(dev, worldstep.load(name).predict(dev))
    return {"dev": {key: scores[key] for key in ("count", "acc_final", "acc_all", "acc_by_step")}}


def main(root: str, *names: str) -> None:
    prepare_environment()
    for name in names or (*DATASETS, *SUCCESSORS):
        results = results_of(name)
        best = max(results, key=on_dev)
        seed, folder = best["config"]["seed"], Path(FOLDER, name)
        export = WORK / f"{name}.seed{seed}" / "model"
        if not export.is_dir():
            raise SystemExit(f"{export} is missing: delete its result file, and run compact.py")
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(export, folder)
        if best["config"]["model"]["kind"] == "pointer":
            reexport(str(folder))  # The rules for refusing may have changed since it was trained.
            best["splits"] = shipped_on_dev(root, name)
        text = successor_card(name, best) if name in SUCCESSORS else card(name, best, len(results))
        (folder / "README.md").write_text(text)
        save(f"shipped/{name}", ["python", "benchmarks/ship.py", root, name], {"seed": seed})


if __name__ == "__main__":
    main(*sys.argv[1:])
