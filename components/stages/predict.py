"""The scoring stage: runs the exported model on every split but train."""

import os
from typing import Any

import orjson
import tensorflow as tf

from worldstep.components.analysis.registry import analyses_of
from worldstep.components.evaluation.eval_examples import gold_splits, read_gold
from worldstep.components.evaluation.metrics import MetricAccumulator
from worldstep.components.run.run_folder import PREDICTIONS, SCORES
from worldstep.data.datasets.split_names import in_usual_order
from worldstep.data.episode import Episode, Prediction
from worldstep.data.utils.progress import Progress, report
from worldstep.data.utils.versioned_json import write_json
from worldstep.models.form.tracker import Tracker
from worldstep.models.saved.card import ModelCard
from worldstep.models.saved.follower import Follower

_EXAMPLE_ACTIONS = 8  # the solved example is the one nearest this length, which reads well


def predict_splits(model: str, eval_data: str, results: str) -> None:
    """Writes each split's predictions and metrics, and one solved dev example if there is one."""
    is_form = ModelCard.load(model).world == Tracker.world.name
    follower = Tracker(model) if is_form else Follower(model, warn=False)
    analyses = analyses_of(follower.world)
    names = in_usual_order(gold_splits(eval_data))
    splits: dict[str, Any] = {}
    shown: dict[str, Any] = {}  # what the report needs
    solved: list[tuple[Episode, Prediction]] = []
    tf.io.gfile.makedirs(os.path.join(results, PREDICTIONS))
    for name in names:
        report(Progress("Scoring", len(splits), len(names), name))
        accumulator = MetricAccumulator(follower.world, details=True)
        paths = analyses.paths() if analyses.paths else None
        with tf.io.gfile.GFile(os.path.join(results, PREDICTIONS, f"{name}.jsonl"), "wb") as file:
            for episodes in read_gold(eval_data, name):
                predictions = follower.predict(episodes)
                if paths:
                    paths.add(episodes, predictions)
                for episode, prediction in zip(episodes, predictions, strict=True):
                    file.write(orjson.dumps(prediction.to_json()) + b"\n")
                    if accumulator.add(episode, prediction).right and name == "dev":
                        solved = [min([*solved, (episode, prediction)], key=_awkwardness)]
        splits[name] = accumulator.metrics()
        shown[name] = {
            "details": accumulator.details(),
            "examples": accumulator.examples(),
            "paths": paths and paths.results(),
            "letter": analyses.split_letter(name, accumulator.sample),
        }
    report(Progress("Scoring", len(names), len(names)))
    example = next(({"episode": e.to_json(), "prediction": p.to_json()} for e, p in solved), None)
    write_json(
        os.path.join(results, SCORES), {"splits": splits, "shown": shown, "example": example}
    )


def _awkwardness(pair: tuple[Episode, Prediction]) -> int:
    return abs(sum(map(len, pair[1].actions or ())) - _EXAMPLE_ACTIONS)
