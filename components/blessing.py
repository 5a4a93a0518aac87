"""Decides whether a model is served, and pushes it. TFX does this with Evaluator and Pusher."""

import os
import time
from dataclasses import dataclass

import tensorflow as tf

from worldstep.components.questions import QUESTION_SPLIT
from worldstep.components.run_folder import GRAPH, SERVING, copy, served_versions
from worldstep.data import files, records
from worldstep.models.card import Card, card_path

TOLERANCE = 1e-9  # a tie is not worse

_BATCH = 256
_FEATURES = {
    "label": tf.io.FixedLenFeature([], tf.string),
    "blesses": tf.io.FixedLenFeature([], tf.int64),
}


@dataclass(frozen=True)
class Verdict:
    """Scores are the percentage of dev's labelled turns that are exactly right."""

    score: float
    last_blessed_score: float | None
    version: int | None  # under serving/, if it was pushed

    @property
    def reason(self) -> str:
        ours = f"{self.score:.2f}% of dev turns right"
        if self.last_blessed_score is None:
            against = "no earlier model of this preset and data to beat"
            return f"Pushed to {SERVING}/{self.version}: {ours}, with {against}."
        against = f"the last blessed model's {self.last_blessed_score:.2f}%"
        if self.version is None:
            return f"Not pushed: {ours} is worse than {against}."
        return f"Pushed to {SERVING}/{self.version}: {ours}, against {against}."


def last_blessed(out: str, preset: str, fingerprint: str) -> str | None:
    """The newest served model of this preset and data."""
    for version in reversed(served_versions(out)):
        folder = os.path.join(out, SERVING, str(version))
        if all(map(files.exists, (card_path(folder), os.path.join(folder, GRAPH)))):
            card = Card.load(folder)
            if (card.preset, card.data) == (preset, fingerprint):
                return folder
    return None


def bless_and_push(model: str, questions: str, out: str) -> Verdict:
    card = Card.load(model)
    rival = last_blessed(out, card.preset, card.data)
    score = dev_score(model, questions)
    rival_score = dev_score(rival, questions) if rival else None
    if rival_score is not None and score < rival_score - TOLERANCE:
        return Verdict(score, rival_score, None)

    # Numbered by the time, as TFX's Pusher does, so that both can share a folder.
    version = max(int(time.time()), max(served_versions(out), default=0) + 1)
    pushed = os.path.join(out, SERVING, str(version))
    if files.is_remote(out):
        copy(model, pushed)
    else:
        copy(model, partial := os.path.join(out, SERVING, ".partial"))
        tf.io.gfile.rename(partial, pushed)
    return Verdict(score, rival_score, version)


def dev_score(model: str, questions: str) -> float:
    saved = tf.saved_model.load(model)
    shards = records.shards(questions, QUESTION_SPLIT)
    dev = [path for path in shards if os.path.basename(path).startswith("dev-")]
    right = total = 0
    for examples in tf.data.TFRecordDataset(dev, "GZIP").batch(_BATCH):
        gold = tf.io.parse_example(examples, _FEATURES)
        answers = saved.signatures["serving_default"](examples=examples)["answer"]
        right += int(tf.reduce_sum(tf.where(answers == gold["label"], gold["blesses"], 0)))
        total += int(tf.reduce_sum(gold["blesses"]))
    return 100 * right / total
