"""Puts a SCONE model in the package, with a model card.

python benchmarks/ship_scone.py DATA WORLD RUN RELEASE

The shipped weights continue those of release d4e3cf0, by the command in their cards. RUN is the
folder that it writes, and RELEASE a checkout of that release. The run's last checkpoint, with any
pointers that are kept from the release, is exported and scored on dev.
"""

import shutil
import sys
from pathlib import Path

from recording import save
from tables import markdown

import worldstep
from worldstep.components.report.tables import score_table
from worldstep.components.run.context import Records, RunContext
from worldstep.models.runtime import prepare_environment
from worldstep.models.saved.shipped import FOLDER
from worldstep.pipeline.config.resolve import load_config

STEPS = {"alchemy": 1200, "scene": 1000, "tangrams": 1000}
# How many of the ensemble's two pointers stay as they were released. That was chosen on dev.
KEPT = {"alchemy": 0, "scene": 1, "tangrams": 2}
MIXES = (
    "All of the weights are that run's.",
    "One of the ensemble's two pointers is still the release's, since the run's own pair scored\n"
    "lower on dev. The rest of the weights are the run's.",
    "The screener and the segmenter are that run's. Both pointers are still the release's, since\n"
    "the run's own scored lower on dev.",
)
COMMAND = """\
worldstep run {name} --no-tfx --data "$(worldstep download {name})" --steps {steps} \\
    --set train.learning_rate=0.004 \\
    --set train.start_from=RELEASE/models/weights/{name}"""
CARD = """\
# {name}

These are trained weights for the `{name}` preset, a pointer model with {parameters:,} parameters.
Load them with `worldstep.load("{name}")`.

## Training

The weights continue those of release d4e3cf0, which trained for 3,000 steps and were the best of
three seeds on dev. This command trained them further, once, with seed {seed}. RELEASE is a checkout
of that release. Without the last three options it trains from scratch, which we have not measured.

```sh
{command}
```

{mix}
`benchmarks/ship_scone.py` puts them together.

The data is the SCONE train split with every step labelled, plus {synthetic:,} synthetic episodes
and the sentences to refuse, which worldstep writes from templates. SCONE is by Long, Pasupat and
Liang, "Simpler Context-Dependent Logical Forms via Model Projections", ACL 2016, and crowd workers
wrote its instructions. Its licence is reported to be CC BY-SA 4.0, which we could not confirm.

## Scores

Scores are percentages, with refusing on. These weights have not been scored on the test split.

{table}

worldstep's `docs/results.md` has what the model refuses, and the published scores of other systems.

## Limits

The dev split guided the design and chose the first seed, the weights and the thresholds, so the dev
scores may overstate accuracy on new data.

The model knows only the English of its training episodes. It corrects one slip in a
word, and splits an instruction that holds several steps. It remembers the last four turns, and an
earlier one only if an instruction gives its number. It refuses most instructions that are negated,
off topic or impossible, or that change several things in one step, but not all of them.
"""


def export(run: RunContext, name: str, release: str) -> int:
    """Replaces the shipped model, and returns its count of parameters."""
    from worldstep.components.stages.train import save_model, training_task
    from worldstep.models.training.warm_start import load_earlier_weights

    (checkpoint,) = Path(run.out).glob(f"checkpoints/*/step-{STEPS[name]}.npz")
    (records,) = Path(run.out).glob("work/plain/*/records")
    task = training_task(run, Records.load(str(records)))
    pointers = [weight for member in task.policy.members[: KEPT[name]] for weight in member.weights]
    load_earlier_weights(task, str(Path(release, "models/weights", name)))
    released = [weight.numpy() for weight in pointers]
    load_earlier_weights(task, str(checkpoint))
    for weight, earlier in zip(pointers, released, strict=True):
        weight.assign(earlier)
    shutil.rmtree(folder := Path(FOLDER, name))
    save_model(run, task, str(folder), str(records))
    return task.served.count_params()


def main(root: str, name: str, out: str, release: str) -> None:
    prepare_environment()
    config = load_config(name, data=Path(root, name))
    parameters = export(RunContext(config, out), name, release)
    dev = worldstep.read(Path(root, name), "dev")
    scores = worldstep.score(dev, worldstep.load(name).predict(dev))
    splits = {"dev": {key: scores[key] for key in ("count", "acc_final", "acc_all", "acc_by_step")}}
    command = COMMAND.format(name=name, steps=STEPS[name])
    text = CARD.format(
        name=name,
        parameters=parameters,
        seed=config.seed,
        command=command,
        mix=MIXES[KEPT[name]],
        synthetic=config.data.synthetic,
        table=markdown(*score_table(splits, {})),
    )
    Path(FOLDER, name, "README.md").write_text(text)
    result = {"trained_by": " ".join(command.replace("\\", "").split()), "seed": config.seed}
    result |= {"pointers_kept": KEPT[name], "parameters": parameters, "splits": splits}
    save(
        f"shipped/{name}",
        ["python", "benchmarks/ship_scone.py", "DATA", name, "RUN", "RELEASE"],
        result,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
