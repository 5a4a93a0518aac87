"""The last stage: gathers the other stages' outputs into the run's folder."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import worldstep
from worldstep.components.report.page import run_page
from worldstep.components.report.tables import letters_of
from worldstep.components.run import run_folder
from worldstep.components.run.config import RunConfig
from worldstep.components.run.context import Records, RunContext
from worldstep.components.run.exports import copy_export, training_key_of, verify
from worldstep.components.run.own_files import copy_files, remove_matching
from worldstep.components.stages.blessing import Blessing
from worldstep.data.datasets.split_names import in_usual_order
from worldstep.data.records.manifest import Manifest
from worldstep.data.utils import files
from worldstep.data.utils.progress import log
from worldstep.data.utils.versioned_json import read_json, write_json
from worldstep.models.form.stored import EXTRAS, SCHEMA
from worldstep.models.saved.card import ModelCard
from worldstep.models.training import checkpoints

_SMALL_DEV = 100  # episodes
_CHECKPOINT_FILE = rf"{checkpoints.FILE_PATTERN}|(latent/round-\d+|world|encoded)/.*"


class Outputs(NamedTuple):
    """The folders that training and scoring wrote."""

    model: str
    summary: str
    results: str


def publish(
    run: RunContext,
    records: Records,
    outputs: Outputs,
    blessing: Blessing,
    anomalies: Sequence[str] = (),
) -> None:
    """Writes the model, predictions, settings, metrics and report, and commits them together."""
    config, out = run.config, run.out
    training = read_json(os.path.join(outputs.summary, run_folder.TRAINING))
    scores = read_json(os.path.join(outputs.results, run_folder.SCORES))
    examples = training["steps"] * config.train.batch_size
    warnings = [*training.get("warnings", ()), *anomalies]
    metrics = {
        "parameters": training["parameters"],
        "train": {
            "steps": training["steps"],
            "seconds": training["seconds"],
            "examples_per_second": examples / training["seconds"],
            "best_step": training["best_step"],
        },
        "splits": scores["splits"],
        "letters": letters_of(scores["shown"]),
        "data": _data(config, records.manifest, outputs.model, warnings),
        "serving": blessing.to_json(),
        "example": scores["example"],
        "curve": {"train": training["train"], "dev": training["dev"]},
    }
    metrics |= {key: training[key] for key in ("form", "simulator", "latent") if key in training}
    metrics |= _analyses(scores["shown"], outputs)
    for warning in metrics["data"]["warnings"]:
        log.warning("%s", warning)

    staged = run_folder.start_results(out)
    copy_export(outputs.model, model := os.path.join(staged, run_folder.MODEL))
    verify(model)
    if files.exists(os.path.join(extras := os.path.join(model, EXTRAS), SCHEMA)):
        copy_files(extras, staged, [SCHEMA])
    predictions = (f"{run_folder.PREDICTIONS}/{split}.jsonl" for split in scores["splits"])
    copy_files(outputs.results, staged, predictions)
    repeatable = {"worldstep_version": worldstep.__version__} | asdict(config)
    write_json(os.path.join(staged, run_folder.CONFIG), repeatable)
    write_json(os.path.join(staged, run_folder.METRICS), metrics)
    page = run_page(config, run.world, metrics, scores["shown"])
    files.write_bytes(
        os.path.join(staged, run_folder.REPORT), page.encode(errors="backslashreplace")
    )
    run_folder.commit_results(out)
    if key := training_key_of(outputs.model):
        remove_matching(os.path.join(out, run_folder.CHECKPOINTS, key), _CHECKPOINT_FILE)


def _analyses(shown: dict[str, Any], outputs: Outputs) -> dict[str, Any]:
    """Returns the analyses of paths and decoder states, which only gSCAN runs have."""
    paths = {name: split["paths"] for name, split in shown.items() if split["paths"]}
    decoder = os.path.join(outputs.results, run_folder.DECODER)
    found = {"paths": paths, "decoder": files.exists(decoder) and read_json(decoder)}
    return {name: analysis for name, analysis in found.items() if analysis}


def _data(
    config: RunConfig, manifest: Manifest, model: str, others: Sequence[str]
) -> dict[str, Any]:
    splits = {name: manifest.splits[name] for name in in_usual_order(manifest.splits)}
    warnings = [
        f"No action explains {counts['impossible']:,} of the transitions in {name}."
        for name, counts in splits.items()
        if counts["impossible"]
    ]
    if (dev := splits["dev"]["episodes"]) < _SMALL_DEV:
        warnings.append(
            f"Dev has only {dev} of the {_SMALL_DEV} or more episodes that it needs to tell a "
            "better model from a worse one. It decides what is pushed, so give it more."
        )
    return {
        "generated": config.data.path is None,
        "synthetic": any(counts["synthetic"] for name, counts in splits.items() if name != "train"),
        "fingerprint": ModelCard.load(model).data,
        "episodes": {name: counts["episodes"] for name, counts in splits.items()},
        "synthetic_episodes": {name: counts["synthetic"] for name, counts in splits.items()},
        "warnings": [*warnings, *others],
    }
