"""Trains any task under any strategy, and validates it on dev."""

import math
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

from worldstep.data.errors import WorldstepError
from worldstep.data.progress import Progress, log, report
from worldstep.models.task import Task
from worldstep.models.training.config import TrainConfig
from worldstep.models.training.optimizer import Optimizer
from worldstep.models.training.steps import Stepper, Totals, batches

_CURVE_POINTS = 200
_DIVERGED_LOSS = 1000.0  # nats a token, where chance is under 12


class TrainingDiverged(WorldstepError):
    """The loss is no longer a usable number."""


@dataclass
class History:
    """Points hold a `step`, a `loss` for each token, and `exact`, the percentage of whole turns."""

    train: list[dict[str, float]] = field(default_factory=list)
    dev: list[dict[str, float]] = field(default_factory=list)
    best_step: int = 0
    seconds: float = 0.0  # with validation


def fit(
    task: Task,
    strategy: tf.distribute.Strategy,
    records: str,
    config: TrainConfig,
    seed: int,
    log_folder: str,
) -> History:
    """`task` must have been built in the strategy's scope."""
    train, dev = (
        strategy.experimental_distribute_dataset(batches(task, records, split, config, seed))
        for split in ("train", "dev")
    )
    with strategy.scope():
        optimizer = Optimizer(task, config)
    stepper = Stepper(task, optimizer, strategy, train.element_spec, config.xla)
    writer = tf.summary.create_file_writer(log_folder)
    history, started = History(), time.perf_counter()
    recent: Counter[str] = Counter()
    best_weights, detail = None, ""

    for step, batch in zip(range(1, config.steps + 1), train, strict=False):
        sums = _floats(stepper.train(batch))
        _check_converging(sums, step, config)
        recent.update(sums)
        last = step == config.steps
        if last or step % max(1, config.steps // _CURVE_POINTS) == 0:
            history.train.append(_point(recent, step, "train", writer))
            recent.clear()
            detail = f"loss {history.train[-1]['loss']:.3f}"
        if last or step % config.validate_every == 0:
            validation: Counter[str] = Counter()
            for dev_batch in dev:
                validation.update(_floats(stepper.validate(dev_batch)))
            _check_converging(validation, step, config)
            point = _point(validation, step, "dev", writer)
            history.dev.append(point)
            log.info("Step %d: dev loss %.4f, %.1f%% exact", step, point["loss"], point["exact"])
            best = max(history.dev, key=lambda p: (p["exact"], -p["loss"]))
            if config.keep == "last" or point is best:
                history.best_step, best_weights = step, task.network.get_weights()
        report(Progress("Training", step, config.steps, detail))

    history.seconds = time.perf_counter() - started
    writer.close()
    task.network.set_weights(best_weights)
    return history


def _floats(sums: Totals) -> dict[str, Any]:
    return {name: float(value) for name, value in sums.items()}


def _mean_loss(sums: dict[str, Any]) -> float:
    return float(sums["loss"] / max(sums["tokens"], 1))


def _point(sums: Counter[str], step: int, split: str, writer: Any) -> dict[str, float]:
    point = {
        "loss": _mean_loss(sums),
        "exact": 100 * sums["correct"] / sums["examples"],
    }
    with writer.as_default(step):
        for name, value in point.items():
            tf.summary.scalar(f"{name}/{split}", value)
    return {"step": step} | point


def _check_converging(sums: dict[str, Any], step: int, config: TrainConfig) -> None:
    loss = _mean_loss(sums)
    if not math.isfinite(loss) or loss > _DIVERGED_LOSS:
        raise TrainingDiverged(
            f"training diverged at step {step}: the loss is {loss:.3g}. "
            f"Try a train.learning_rate below {config.learning_rate:g}"
        )
