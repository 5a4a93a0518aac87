"""Trains any task under any strategy, validates it on dev, and resumes where it stopped."""

import math
import time
from collections import Counter
from dataclasses import asdict

import tensorflow as tf

from worldstep.data.errors import WorldstepError
from worldstep.data.utils.progress import Progress, log, report
from worldstep.models.task import Task, Totals
from worldstep.models.training import checkpoints
from worldstep.models.training.config import TrainConfig
from worldstep.models.training.history import History, Point, mean_loss, point_of
from worldstep.models.training.input_pipeline import Feed, InputPipeline
from worldstep.models.training.interrupts import held_signals
from worldstep.models.training.optimizer import make_optimizer, named_state
from worldstep.models.training.steps import StepFunctions
from worldstep.models.training.strategy import is_chief, on_any_worker, wait_for_workers
from worldstep.models.weight_names import named_seeds, training_weights

_CURVE_POINTS = 200
_DIVERGED_LOSS = 1000.0  # nats a token, where chance is under 12
_WORK_PER_SAVE = 20  # a large model is saved less often, so that saving takes at most a twentieth


class TrainingDiverged(WorldstepError):
    """The loss is no longer a usable number."""


def fit(
    task: Task,
    strategy: tf.distribute.Strategy,
    records: str,
    config: TrainConfig,
    seed: int,
    log_folder: str,
    checkpoint_folder: str,
) -> History:
    """Trains a task, leaves it with the weights to export, and returns the learning curve.

    Args:
        task: It must have been built in the strategy's scope.
        strategy: Every worker of the strategy must call this function.
        records: The folder of prepared records.
        config: The training settings.
        seed: It seeds the order of the batches, and the augmentation.
        log_folder: TensorBoard's logs go here.
        checkpoint_folder: Checkpoints go here. If it has one, training resumes from it.
    """
    training = _Training(
        task, strategy, InputPipeline(task, strategy, records, config, seed), config
    )
    history, chief = training.resume(checkpoint_folder), is_chief(strategy)
    writer = tf.summary.create_file_writer(log_folder) if chief else tf.summary.create_noop_writer()
    feeds = training.inputs.train(history.steps)
    started = time.perf_counter() - history.seconds
    next_save = time.perf_counter() + config.checkpoint_seconds

    with held_signals() as signals, writer.as_default():
        stopping = False
        while not (training.finished or stopping):
            training.train_on(next(feeds))
            history.seconds = (now := time.perf_counter()) - started
            stopping = on_any_worker(strategy, bool(signals))
            if chief and (stopping or training.finished or now >= next_save):
                checkpoints.add(checkpoint_folder, training.checkpoint())
                pause = _WORK_PER_SAVE * (time.perf_counter() - now)
                next_save = now + max(config.checkpoint_seconds, pause)
        writer.flush()
        if stopping:
            wait_for_workers(strategy)
            log.warning("Saved at step %s. Repeat the command to go on.", f"{history.steps:,}")
    if stopping:
        raise WorldstepError("training was interrupted")
    writer.close()
    training.keep_best_weights()
    return history


class _Training:
    """Everything that changes from step to step."""

    def __init__(
        self,
        task: Task,
        strategy: tf.distribute.Strategy,
        inputs: InputPipeline,
        config: TrainConfig,
    ) -> None:
        self._task, self._strategy, self._config, self.inputs = task, strategy, config, inputs
        with strategy.scope():
            optimizer = make_optimizer(task, config)
        # Each is traced only if it is used.
        self._before_penalty, self._with_penalty = (
            StepFunctions(task, optimizer, strategy, inputs.dev.element_spec, config, penalised)
            for penalised in (False, True)
        )
        self._start = int(task.penalty_start * config.steps)
        self._weights = training_weights(task.network, task.served)
        self._variables = {
            "weights": self._weights,
            "random": named_seeds(task.network),
            "optimizer": named_state(optimizer, self._weights),
        }
        self._history = History()
        self._recent: Counter[str] = Counter()  # since the last point of the curve
        self._best: checkpoints.Arrays = {}

    @property
    def finished(self) -> bool:
        return self._history.steps >= self._config.steps or self._has_stalled

    @property
    def _has_stalled(self) -> bool:
        return self._history.has_stalled(self._config.patience, after=self._start)

    @property
    def _step_functions(self) -> StepFunctions:
        return self._with_penalty if self._history.steps > self._start else self._before_penalty

    def train_on(self, feed: Feed) -> None:
        """Uses up the feed in as few calls as validation and the late penalty allow."""
        start, every = feed.unused.start, self._config.validate_every
        while start < feed.unused.stop and not self.finished:
            done = self._history.steps
            pauses = done - done % every + every, self._config.steps, self._start
            count = min(feed.unused.stop - start, *(at - done for at in pauses if at > done))
            self._take_steps(feed.batches, start, count)
            start += count

    def _take_steps(self, batches: object, start: int, count: int) -> None:
        history, config = self._history, self._config
        history.steps += count
        if self.inputs.stack_size == 1:
            sums = self._step_functions.train(batches)
        else:
            bounds = tf.constant(start), tf.constant(start + count)
            sums = self._step_functions.train_several(batches, *bounds)
        self._recent.update(self._checked(_counts(sums)))
        if history.steps == config.steps or history.steps % config.validate_every == 0:
            self._validate()
        if self.finished or history.steps % max(1, config.steps // _CURVE_POINTS) < count:
            history.train.append(self._logged(self._recent, "train"))
            self._recent.clear()
        detail = f"loss {history.train[-1]['loss']:.3f}" if history.train else ""
        total = history.steps if self.finished else config.steps
        report(Progress("Training", history.steps, total, detail))

    def checkpoint(self) -> checkpoints.Checkpoint:
        arrays = {group: checkpoints.values_of(found) for group, found in self._variables.items()}
        facts = {
            "step": self._history.steps,
            "history": asdict(self._history),
            "recent": self._recent,
            "words": self._task.words,
        }
        return checkpoints.Checkpoint(facts, arrays | {"best": self._best})

    def keep_best_weights(self) -> None:
        for name, value in self._best.items():
            self._weights[name].assign(value)

    def resume(self, folder: str) -> History:
        if saved := checkpoints.latest(folder):
            log.info("Resuming after step %s.", f"{saved.facts['step']:,}")
            for group, variables in self._variables.items():
                for name, value in checkpoints.matched(saved.arrays[group], variables).items():
                    variables[name].assign(value)
            if best := saved.arrays["best"]:
                self._best = checkpoints.matched(best, self._weights)
            self._history = History(**saved.facts["history"])
            self._recent = Counter(saved.facts["recent"])
        wait_for_workers(self._strategy)  # the chief must not save before the others have read
        return self._history

    def _validate(self) -> None:
        sums: Counter[str] = Counter()
        for batch in self.inputs.dev:
            sums.update(_counts(self._step_functions.validate(batch)))
        history, point = self._history, self._logged(self._checked(sums), "dev")
        history.dev.append(point)
        found = f"dev loss {point['loss']:.4f}, {point['exact']:.1f}% {self._task.correct_means}"
        matching = f", {point['matching']:.1f}% matched" if "matching" in point else ""
        log.info("Step %d: %s%s", history.steps, found, matching)
        if self._config.keep == "last" or point is history.best_on_dev(after=self._start):
            history.best_step, self._best = history.steps, checkpoints.values_of(self._weights)
        if self._has_stalled:
            log.info("Stopping: dev loss has not fallen in %d validations.", self._config.patience)

    def _logged(self, sums: Counter[str], split: str) -> Point:
        point = point_of(sums, self._history.steps)
        for name in sorted(point.keys() - {"step"}):
            tf.summary.scalar(f"{name}/{split}", point[name], self._history.steps)
        return point

    def _checked(self, sums: Counter[str]) -> Counter[str]:
        loss = mean_loss(sums)
        if not math.isfinite(loss + sums["penalty"]) or loss > _DIVERGED_LOSS:
            raise TrainingDiverged(
                f"training diverged at step {self._history.steps}: the loss is {loss:.3g}. "
                f"Try a train.learning_rate below {self._config.learning_rate:g}"
            )
        return sums


def _counts(sums: Totals) -> Counter[str]:
    return Counter({name: value.numpy().item() for name, value in sums.items()})
