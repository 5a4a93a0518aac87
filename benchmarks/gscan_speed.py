"""Times the `gscan-rd` preset in training and in decoding, against release 8df3866. Linux only.

taskset -c 1 python benchmarks/gscan_speed.py RELEASE_CHECKOUT RD_RUN

Three variants are timed: this checkout, the release, and the release's plain path, which has dense
convolutions and runs every row until the longest ends. Each gets a process, and they take turns on
the same batches, so that a busy spell on the machine slows them alike. The run lends its weights,
so that decoding ends when a trained model's does. Train it with the release.
"""

import contextlib
import hashlib
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from recording import save

import worldstep

ROUNDS, WARM_UP_STEPS, STEPS, DECODED = 7, 15, 8, 2048
DATA = {"data.train_limit": 8000, "data.eval_limit": 40}  # Speed does not depend on these sizes.

Job = Callable[[], dict[str, Any]]


class Checkout(NamedTuple):
    """The internals that are timed. The release has them under other names."""

    step: Callable[[Any], dict[str, Any]]
    batches: Iterable[Any]
    export: Callable[[str], None]  # Writes a SavedModel with the run's weights to a folder.


def current(run: str) -> Checkout:
    from worldstep.models.runtime import prepare_environment

    prepare_environment()
    from trained import prepared, with_weights_of

    from worldstep.components.run.context import Records, RunContext
    from worldstep.components.stages.train import save_model, training_task
    from worldstep.models.training.input_pipeline import batches
    from worldstep.models.training.optimizer import make_optimizer
    from worldstep.models.training.steps import StepFunctions
    from worldstep.pipeline.config.resolve import load_config

    config = load_config("gscan-rd", DATA)
    context, records = RunContext(config), prepared(config)[0]
    task = training_task(context, Records.load(records))
    dataset = batches(task, records, "train", config.train, seed=0)
    optimizer = make_optimizer(task, config.train)
    steps = StepFunctions(task, optimizer, context.strategy, dataset.element_spec, config.train)
    trained = with_weights_of(run, config)
    return Checkout(steps.train, dataset, lambda folder: save_model(context, trained, folder, ""))


def release(run: str, plain: bool) -> Checkout:
    from worldstep.models.environment import prepare_environment

    prepare_environment()
    sys.path.insert(0, str(Path(worldstep.__file__).parents[2] / "benchmarks"))
    import tensorflow as tf
    from trained import prepared, with_weights_of

    from worldstep.components.train import save_model, training_task
    from worldstep.models.training.feeding import batches
    from worldstep.models.training.optimizer import make_optimizer
    from worldstep.models.training.steps import Stepper
    from worldstep.pipeline.config import load_config

    config = load_config("gscan-rd", DATA)
    strategy, records = tf.distribute.get_strategy(), prepared(config)[0]
    task, trained = training_task(config, records, strategy), with_weights_of(run, config)
    if plain:  # The release keeps its optimised policy, `quick`, beside the plain one.
        task.quick, trained.quick = task.policy, trained.policy
    dataset = batches(task, records, "train", config.train, seed=0)
    optimizer = make_optimizer(task, config.train)
    steps = Stepper(task, optimizer, strategy, dataset.element_spec, config.train)
    return Checkout(steps.train, dataset, lambda folder: save_model(config, trained, "", folder))


def training(checkout: Checkout) -> Job:
    """Returns a job that takes whole steps, with the preset's input pipeline and optimiser."""
    stream = iter(checkout.batches)

    def train(steps: int = STEPS) -> dict[str, Any]:
        totals = [checkout.step(batch) for batch in islice(stream, steps)]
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


def decoding(checkout: Checkout) -> Job:
    """Returns a job that decodes from text to text through the SavedModel."""
    with tempfile.TemporaryDirectory() as folder:
        generate = ["generate", "gscan", "--limit", str(DECODED), "--out", f"{folder}/data"]
        subprocess.run(
            [sys.executable, "-m", "worldstep", *generate], check=True, capture_output=True
        )
        episodes = worldstep.read(f"{folder}/data/test.jsonl.gz")
        checkout.export(f"{folder}/model")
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


def work(variant: str, run: str) -> None:
    """Runs the job that each line of input names, and prints its measurements as a line of JSON."""
    checkout = current(run) if variant == "current" else release(run, plain=variant == "plain")
    jobs = {"train": training(checkout), "decode": decoding(checkout)}
    print(json.dumps(worldstep.__file__), flush=True)
    for line in sys.stdin:
        started = time.process_time()
        result = jobs[line.strip()]()
        result["rate"] = result["examples"] / (time.process_time() - started)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        print(json.dumps(result | {"peak_memory_gb": round(peak / 1e9, 2)}), flush=True)


def reply(worker: Any) -> Any:
    if not (line := worker.stdout.readline()):
        raise SystemExit("A worker failed; its error is above.")
    return json.loads(line)


def compare(checkouts: dict[str, Path], run: str) -> dict[str, Any]:
    """Returns a summary of each job for each variant."""
    rounds: dict[str, Any] = {job: {name: [] for name in checkouts} for job in ("train", "decode")}
    with contextlib.ExitStack() as stack:
        workers = {}
        for name, checkout in checkouts.items():
            worker = subprocess.Popen(
                [sys.executable, os.path.abspath(__file__), "--worker", name, os.path.abspath(run)],
                cwd=checkout,  # Each checkout keeps its own records there.
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | {"PYTHONPATH": str(checkout / "src")},
            )
            workers[name] = stack.enter_context(worker)
            if not Path(reply(worker)).is_relative_to(checkout):
                raise SystemExit(f"worldstep was not imported from {checkout}")
        for number in range(ROUNDS):
            for job, results in rounds.items():
                for name in reversed(workers) if number % 2 else workers:
                    print(job, file=workers[name].stdin, flush=True)
                    results[name].append(reply(workers[name]))
    return {
        job: {name: summary(results[name], results["current"]) for name in results}
        for job, results in rounds.items()
    }


def summary(rounds: list[dict[str, Any]], ours: list[dict[str, Any]]) -> dict[str, Any]:
    """Summarises one variant's rounds. `current_over_this` pairs them with this checkout's."""
    rates = [result["rate"] for result in rounds]
    result = {"examples_per_cpu_second": round(statistics.median(rates))}
    if rounds is not ours:
        ratios = [each["rate"] / rate for each, rate in zip(ours, rates, strict=True)]
        result["current_over_this"] = round(statistics.median(ratios), 2)
    last = {key: value for key, value in rounds[-1].items() if key != "rate"}
    return result | {"rounds": [round(rate) for rate in rates], "last_round": last}


def main(release: str, run: str) -> None:
    checkouts = {"current": Path(__file__).resolve().parents[1]}
    checkouts |= dict.fromkeys(("release", "plain"), Path(release).resolve())
    method = {
        "statistic": "median over interleaved rounds, per second of CPU time",
        "settings": DATA,
        "steps_per_round": STEPS,
        "decoder_trained_for_steps": json.loads(Path(run, "config.json").read_text())["train"][
            "steps"
        ],
    }
    command = ["python", "benchmarks/gscan_speed.py", "RELEASE_CHECKOUT", "RD_RUN"]
    save("gscan-speed", command, {"method": method} | compare(checkouts, run))


if __name__ == "__main__":
    if sys.argv[1] == "--worker":
        work(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
