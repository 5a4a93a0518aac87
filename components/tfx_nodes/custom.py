"""The components that TFX does not supply. Settings reach them as JSON, for remote runs."""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import Any

from tfx.components.trainer.fn_args_utils import FnArgs
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types import artifact_utils
from tfx.types import standard_artifacts as artifacts
from tfx.utils import path_utils

from worldstep.components.blessing import Verdict, last_blessed
from worldstep.components.claim import claimed
from worldstep.components.decoder_states import probe_decoder
from worldstep.components.predict import predict_splits
from worldstep.components.preprocess import prepare
from worldstep.components.publish import Outputs, publish
from worldstep.components.questions import QUESTION_SPLIT
from worldstep.components.run_config import RunConfig
from worldstep.components.run_folder import copy
from worldstep.components.tfx_nodes.evaluation import blessing_scores
from worldstep.components.tfx_nodes.validation import anomaly_messages
from worldstep.components.train import train
from worldstep.data.progress import log
from worldstep.data.settings import build
from worldstep.data.stored import read_json, write_json
from worldstep.models.card import Card
from worldstep.models.environment import share_cores
from worldstep.models.training.strategy import is_chief, make_strategy

SCHEDULED = "scheduled"  # the cache key of a compiled pipeline, which caches nothing

_SOURCE = "source.json"
_STAND_IN = "stand_in"


@component
def ExampleGen(
    examples: OutputArtifact[artifacts.Examples],
    questions: OutputArtifact[artifacts.Examples],
    settings: Parameter[str],
    beam_args: Parameter[str],
    readers: Parameter[int],
    cache_key: Parameter[str],
) -> None:
    config = build(RunConfig, json.loads(settings))
    if cache_key == SCHEDULED:  # each run may find new data at the same path
        fingerprint = config.source().fingerprints().selecting
        write_json(os.path.join(examples.uri, _SOURCE), {"fingerprint": fingerprint})
    manifest = prepare(config, examples.uri, questions.uri, json.loads(beam_args), readers)
    examples.split_names = artifact_utils.encode_split_names(list(manifest.splits))
    questions.split_names = artifact_utils.encode_split_names([QUESTION_SPLIT])


def run_fn(arguments: FnArgs) -> None:
    """The Trainer's entry point."""
    custom: dict[str, Any] = arguments.custom_config
    records = arguments.train_files[0].rpartition("/Split-train")[0]
    config = build(RunConfig, custom["settings"])
    model, summary = arguments.serving_model_dir, arguments.model_run_dir
    scheduled, out = custom["cache_key"] == SCHEDULED, custom["out"]
    source = read_json(os.path.join(records, _SOURCE)) if scheduled else custom
    share_cores(config.train.lanes)
    with _holding(out, scheduled and is_chief(make_strategy(config.train))):
        train(config, source["fingerprint"], records, model, summary, out)


@component
def Scorer(
    model: InputArtifact[artifacts.Model],
    examples: InputArtifact[artifacts.Examples],
    questions: InputArtifact[artifacts.Examples],
    results: OutputArtifact[artifacts.ModelEvaluation],
    settings: Parameter[str],
) -> None:
    export = path_utils.serving_model_path(model.uri)
    config = build(RunConfig, json.loads(settings))
    predict_splits(export, questions.uri, results.uri)
    probe_decoder(config, examples.uri, export, questions.uri, results.uri)
    log.info("Evaluating with TFMA.")  # the Evaluator is next, and says nothing itself


@component
def LastBlessed(
    model: InputArtifact[artifacts.Model],
    baseline: OutputArtifact[artifacts.Model],
    out: Parameter[str],
) -> None:
    """Finds the model to beat in `serving/`, on a cluster. Kubeflow cannot run a Resolver.

    The Evaluator needs one, so without it the new model stands in, and ties with itself.
    """
    export = path_utils.serving_model_path(model.uri)
    card = Card.load(export)
    rival = last_blessed(out, card.preset, card.data)
    copy(rival or export, path_utils.serving_model_dir(baseline.uri))
    baseline.set_int_custom_property(_STAND_IN, int(rival is None))


@component
def Publisher(
    examples: InputArtifact[artifacts.Examples],
    anomalies: InputArtifact[artifacts.ExampleAnomalies],
    model: InputArtifact[artifacts.Model],
    model_run: InputArtifact[artifacts.ModelRun],
    results: InputArtifact[artifacts.ModelEvaluation],
    evaluation: InputArtifact[artifacts.ModelEvaluation],
    pushed: InputArtifact[artifacts.PushedModel],
    settings: Parameter[str],
    out: Parameter[str],
    cache_key: Parameter[str],
    baseline: InputArtifact[artifacts.Model] = None,
) -> None:
    score, rival_score = blessing_scores(evaluation.uri)
    if baseline and baseline.get_int_custom_property(_STAND_IN):
        rival_score = None
    version = pushed.get_string_custom_property("pushed_version")
    verdict = Verdict(score, rival_score, int(version) if version else None)
    export = path_utils.serving_model_path(model.uri)
    outputs = Outputs(examples.uri, export, model_run.uri, results.uri)
    config = build(RunConfig, json.loads(settings))
    with _holding(out, cache_key == SCHEDULED):
        publish(config, outputs, verdict, out, anomaly_messages(anomalies.uri))


@contextlib.contextmanager
def _holding(out: str, unclaimed: bool) -> Iterator[None]:
    """A local run holds its folder throughout. On a cluster, each step that writes there does."""
    with claimed(out) if unclaimed else contextlib.nullcontext():
        yield
