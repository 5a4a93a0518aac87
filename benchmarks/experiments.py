"""The runs behind the compact models' tables.

The benchmarks take a folder DATA that holds one folder for each dataset, named after it.
`worldstep download NAME --out DATA/NAME` makes one, and so does `worldstep generate`.
"""

from dataclasses import dataclass, field
from typing import Any

import worldstep

SEEDS = (0, 1, 2)
DATASETS = ("gscan", "gscan-length", "alchemy", "scene", "tangrams")  # Each has a compact preset.
# These train on generated data. Their folder in DATA, if there is one, is only scored.
SUCCESSORS = ("reascan", "gscan-relations")


@dataclass(frozen=True)
class Experiment:
    preset: str
    settings: dict[str, Any] = field(default_factory=dict)
    seeds: tuple[int, ...] = SEEDS
    reseeds_data: bool = False  # each seed draws its own shots


def _ablations(
    preset: str, short: dict[str, int], changes: dict[str, dict[str, Any]]
) -> dict[str, Experiment]:
    return {
        f"{preset}-{name}": Experiment(preset, short | change, seeds=(0,))
        for name, change in ({"short": {}} | changes).items()
    }


def _without(*biases: str) -> dict[str, dict[str, Any]]:
    return {f"no-{bias}".replace("_", "-"): {f"model.{bias}": False} for bias in biases}


# Without `wrap`, the adverbs are learned from a window of recent actions, which takes longer.
_NO_WRAP = {"model.wrap": False}
_NO_WRAP_STEPS = {"gscan": 3000, "gscan-length": 2000, "reascan": 2000, "gscan-relations": 2000}
_FEWER = _NO_WRAP | {"data.eval_limit": 500, "train.steps": 1200}

EXPERIMENTS = {
    **{preset: Experiment(preset) for preset in (*DATASETS, *SUCCESSORS)},
    **{
        f"{preset}-no-wrap": Experiment(preset, _NO_WRAP | {"train.steps": steps})
        for preset, steps in _NO_WRAP_STEPS.items()
    },
    **{
        f"gscan-k{k}": Experiment(
            "gscan", _NO_WRAP | {"train.steps": 3000, "data.shots": k}, reseeds_data=True
        )
        for k in (10, 50)
    },
    **_ablations(
        "gscan",
        _NO_WRAP | {"train.steps": 1500},
        _without("recursive", "one_axis", "copy", "additive", "forget", "ordered")
        | {"no-sparsity": {"model.sparsity": 0.0}},
    ),
    **_ablations(
        "scene",
        {"train.steps": 800, "model.members": 1},
        _without("recursive", "link", "ranks", "mirror")
        | {"no-history": {"model.history": 0}, "no-misfits": {"model.misfits": 0.0}},
    ),
    **{
        f"{preset}-{name}": Experiment(preset, change | _FEWER, seeds=(0,))
        for preset, changes in (
            ("reascan", _without("nesting", "distinct", "comparison", "supervise_referent")),
            ("gscan-relations", _without("offsets", "set_aside")),
        )
        for name, change in changes.items()
    },
}


def held_out_episodes(root: str, dataset: str) -> list[worldstep.Episode]:
    """Returns episodes to time and to check a model on. SCONE's test files are never used."""
    split = "test" if dataset.startswith("gscan") else "dev"
    return worldstep.read(f"{root}/{dataset}", split)
