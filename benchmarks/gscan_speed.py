"""Times the `gscan-rd` preset in training and in decoding. Linux only.

taskset -c 1 python benchmarks/gscan_speed.py RD_RUN

The run lends its weights, so that decoding ends when a trained model's does.
"""

import hashlib
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from recording import save
from trained import prepared, with_weights_of

import worldstep
from worldstep.components.run.context import Records, RunContext
from worldstep.models.runtime import prepare_environment
from worldstep.pipeline.config.resolve import load_config

ROUNDS, WARM_UP_STEPS, STEPS, DECODED = 7, 15, 8, 2048
DATA = {"data.train_limit": 8000, "data.eval_limit": 40}  # Speed does not depend on these sizes.

Job = Callable[[], dict[str, Any]]


def training(context: RunContext) -> Job:
    """Returns a job that takes whole steps, with the preset's input pipeline and optimiser."""
    from worldstep.components.stages.train import training_task
    from worldstep.models.training.input_pipeline import batches
    from worldstep.models.training.optimizer import make_optimizer
    from worldstep.models.training.steps import StepFunctions

    config, records = context.config.train, prepared(context.config)[0]
    task = training_task(context, Records.load(records))
    dataset = batches(task, records, "train", config, seed=0)
    optimizer = make_optimizer(task, config)
    step_functions = StepFunctions(task, optimizer, context.strategy, dataset.element_spec, config)
    stream = iter(dataset)

    def train(steps: int = STEPS) -> dict[str, Any]:
        totals = [step_functions.train(batch) for batch in islice(stream, steps)]
        examples, tokens, loss = (
            sum(float(step[name]) for step in totals) for name in ("examples", "tokens", "loss")
        )
        return {
            "examples": round(examples),
            "mean_steps": round(tokens / examples, 1),
            "loss": round(loss / tokens, 4),
        }

    train(WARM_UP_STEPS)
    return train


def decoding(context: RunContext, run: str) -> Job:
    """Returns a job that decodes from text to text through the SavedModel."""
    from worldstep.components.stages.train import save_model

    with tempfile.TemporaryDirectory() as folder:
        generate = ["generate", "gscan", "--limit", str(DECODED), "--out", f"{folder}/data"]
        subprocess.run(
            [sys.executable, "-m", "worldstep", *generate], check=True, capture_output=True
        )
        episodes = worldstep.read(f"{folder}/data/test.jsonl.gz")
        save_model(context, with_weights_of(run, context.config), f"{folder}/model", "")
        follower = worldstep.load(f"{folder}/model")

    def decode() -> dict[str, Any]:
        turns = [prediction.actions[0] for prediction in follower.predict(episodes)]
        lengths = [len(turn) for turn in turns]
        return {
            "examples": len(turns),
            "mean_steps": round(statistics.mean(lengths) + 1, 1),
            "at_the_cap": lengths.count(follower.world.max_actions),
            "actions_sha256": hashlib.sha256(json.dumps(turns).encode()).hexdigest()[:16],
        }

    decode()
    return decode


def timed(job: Job) -> dict[str, Any]:
    rates = []
    for _ in range(ROUNDS):
        started = time.process_time()
        last = job()
        rates.append(round(last["examples"] / (time.process_time() - started)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    last["peak_memory_gb"] = round(peak / 1e9, 2)
    return {
        "examples_per_cpu_second": statistics.median(rates),
        "rounds": rates,
        "last_round": last,
    }


def main(run: str) -> None:
    prepare_environment()
    context = RunContext(load_config("gscan-rd", DATA))
    jobs = {"train": training(context), "decode": decoding(context, run)}
    trained_for = json.loads(Path(run, "config.json").read_text())["train"]["steps"]
    method = {
        "statistic": "median over rounds, per second of CPU time",
        "settings": DATA,
        "steps_per_round": STEPS,
        "decoder_trained_for_steps": trained_for,
    }
    found = {name: timed(job) for name, job in jobs.items()}
    save(
        "gscan-speed", ["python", "benchmarks/gscan_speed.py", "RD_RUN"], {"method": method} | found
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
