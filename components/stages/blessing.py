"""Finds the baseline that a new model must match on dev, and pushes a model that does."""

import os
import time
from dataclasses import dataclass

import tensorflow as tf

from worldstep.components.evaluation.eval_examples import EVAL_SPLIT
from worldstep.components.run.context import RunContext
from worldstep.components.run.exports import copy_export, is_intact, training_key_of, verify
from worldstep.components.run.run_folder import SCORES, SERVING, STARTING_MODEL, served_versions
from worldstep.data.errors import InputError
from worldstep.data.records import tfrecord
from worldstep.data.utils import files
from worldstep.data.utils.progress import log
from worldstep.data.utils.versioned_json import read_json
from worldstep.data.worlds.registry import FORM
from worldstep.models.saved.card import ModelCard, find_export

TOLERANCE = 1e-9  # a tie is not worse

_BATCH = 256
_FEATURES = {
    "label": tf.io.FixedLenFeature([], tf.string),
    "blesses": tf.io.FixedLenFeature([], tf.int64),
}


@dataclass(frozen=True)
class Baseline:
    """The stronger of the last blessed model and the starting model. It is empty if neither is."""

    export: str | None = None
    name: str | None = None  # serving/VERSION, or the value of train.start_from
    score: float | None = None
    last_blessed_score: float | None = None


@dataclass(frozen=True)
class Blessing:
    """Whether a model is served. Scores are the percentage of dev's labelled turns it got right."""

    score: float
    baseline: Baseline
    version: int | None = None  # under serving/, if it is served
    already_served: bool = False

    @property
    def reason(self) -> str:
        ours, baseline = f"{self.score:.2f}% of dev turns right", self.baseline
        if self.already_served:
            return f"Already served as version {self.version}, so not pushed again: {ours}."
        if baseline.score is None:
            against = "no earlier model of this preset and data to beat"
            return f"Pushed to {SERVING}/{self.version}: {ours}, with {against}."
        if baseline.score == baseline.last_blessed_score:
            against = f"the last blessed model's {baseline.score:.2f}%"
        else:
            against = f"the {baseline.score:.2f}% of the starting model, {baseline.name}"
        if self.version is None:
            return f"Not pushed: {ours} is worse than {against}."
        return f"Pushed to {SERVING}/{self.version}: {ours}, against {against}."

    def to_json(self) -> dict[str, object]:
        return {
            "score": self.score,
            "last_blessed_score": self.baseline.last_blessed_score,
            "baseline": self.baseline.name,
            "baseline_score": self.baseline.score,
            "version": self.version,
            "already_served": self.already_served,
            "reason": self.reason,
        }


def bless_and_push(
    run: RunContext, model: str, summary: str, results: str, eval_data: str
) -> Blessing:
    """Does for the plain runner what the Evaluator and the Pusher do under TFX."""
    baseline = find_baseline(run, model, summary, eval_data)
    if baseline.score is None and run.world is FORM and run.config.supervision == "all":
        # There is nothing to compare, and replaying every turn would take minutes to say the same.
        score = read_json(os.path.join(results, SCORES))["splits"]["dev"]["acc_all"]
    else:
        score = dev_score(model, eval_data)
    if baseline.score is not None and score < baseline.score - TOLERANCE:
        return Blessing(score, baseline)
    return Blessing(score, baseline, *push(model, run.out))


def find_baseline(run: RunContext, model: str, summary: str, eval_data: str) -> Baseline:
    """Scores the rivals of `model` on dev. `summary` is the training stage's other output."""
    best = Baseline()
    if served := last_blessed(run.out, ModelCard.load(model)):
        score = dev_score(served, eval_data)
        best = Baseline(served, f"{SERVING}/{os.path.basename(served)}", score, score)
    if name := run.config.train.start_from:
        exported = os.path.join(summary, STARTING_MODEL)
        start = exported if files.exists(exported) else find_export(name)
        verify(start)
        score = dev_score(start, eval_data)
        if best.score is None or score > best.score:
            best = Baseline(start, name, score, best.score)
    return best


def last_blessed(out: str, new: ModelCard) -> str | None:
    """Returns the newest intact served model that has the new one's preset and data."""
    for version, folder in served_versions(out).items():
        try:
            card = ModelCard.load(folder)
            if (card.preset, card.data) == (new.preset, new.data):
                verify(folder)
                return folder
        except InputError as error:
            log.warning("%s. Version %d is skipped as a baseline.", error, version)
    return None


def push(model: str, out: str) -> tuple[int, bool]:
    """Returns the version that serves the model, and whether it was there already."""
    verify(model)
    served, key = served_versions(out), training_key_of(model)
    # A server takes the newest version, so an older copy does not count.
    if key and served and is_intact(served[max(served)], key):
        return max(served), True

    # Versions are timestamps, as they are with TFX's own Pusher.
    version = max(int(time.time()), max(served, default=0) + 1)
    serving = os.path.join(out, SERVING)
    tf.io.gfile.makedirs(serving)
    while str(version) in files.names_in(serving):
        version += 1
    pushed = os.path.join(serving, str(version))
    if files.is_remote(out):  # A bucket cannot rename a folder in one step.
        copy_export(model, pushed)
    else:
        files.remove(partial := os.path.join(serving, ".partial"))
        copy_export(model, partial)
        os.rename(partial, pushed)
    return version, False


def dev_score(model: str, eval_data: str) -> float:
    saved = tf.saved_model.load(model)
    shards = tfrecord.shards(eval_data, EVAL_SPLIT)
    dev = [path for path in shards if os.path.basename(path).startswith("dev-")]
    right = total = 0
    for examples in tf.data.TFRecordDataset(dev, "GZIP").batch(_BATCH):
        gold = tf.io.parse_example(examples, _FEATURES)
        answers = saved.signatures["serving_default"](examples=examples)["answer"]
        right += int(tf.reduce_sum(tf.where(answers == gold["label"], gold["blesses"], 0)))
        total += int(tf.reduce_sum(gold["blesses"]))
    return 100 * right / total
