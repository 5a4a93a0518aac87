"""The TFX pipeline: wiring only. The work is in `components`."""

import hashlib
import inspect
import json
import os
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tfx import v1 as tfx

from worldstep import components, data, models
from worldstep.components import run_folder
from worldstep.components.run_config import RunConfig
from worldstep.components.tfx_nodes import custom
from worldstep.components.tfx_nodes.evaluation import eval_config
from worldstep.components.tfx_nodes.validation import stats_options
from worldstep.data.sources import USUAL_SPLITS, Fingerprints
from worldstep.data.worlds.registry import get_world

_Artifacts = tfx.types.standard_artifacts


@dataclass(frozen=True)
class Placement:
    """Where a pipeline runs and keeps things."""

    name: str  # the Resolver sees only models that a pipeline of this name blessed
    root: str
    out: str
    beam_args: Sequence[str]
    metadata: Any = None
    resolves: bool = True  # whether the metadata knows the model to beat
    imported_baseline: str | None = None  # if it does not: that model, when there is one


def build_pipeline(config: RunConfig, fingerprints: Fingerprints, placement: Placement) -> Any:
    # TFX's cache sees parameters, but neither the files nor the code behind them.
    code = source_hash(config)
    example_gen = custom.ExampleGen(
        settings=json.dumps(_data_settings(config)),
        beam_args=json.dumps(list(placement.beam_args)),
        cache_key=f"{fingerprints.everything} {code}",
    )
    examples, questions = example_gen.outputs["examples"], example_gen.outputs["questions"]
    # Held-out splits differ from train by design, and each costs seconds to describe.
    named = {*USUAL_SPLITS, *(part.split for part in config.source().taken)}
    statistics = tfx.components.StatisticsGen(
        examples, stats_options=stats_options(), exclude_splits=sorted(named - {"train", "dev"})
    )
    schema = tfx.components.SchemaGen(statistics.outputs["statistics"], infer_feature_shape=False)
    validator = tfx.components.ExampleValidator(
        statistics.outputs["statistics"], schema.outputs["schema"]
    )
    trainer = tfx.components.Trainer(
        examples=examples,
        run_fn=f"{custom.__name__}.{custom.run_fn.__name__}",
        train_args=tfx.proto.TrainArgs(splits=["train"]),
        eval_args=tfx.proto.EvalArgs(splits=["dev"]),
        custom_config={
            "settings": asdict(config),
            "fingerprint": fingerprints.selecting,
            "logs": os.path.join(placement.out, run_folder.LOGS),
            "code": code,
        },
    )
    trainer.add_upstream_node(validator)
    model = trainer.outputs["model"]
    scorer = custom.Scorer(model=model, questions=questions)

    baseline_nodes, baseline = _baseline(placement)
    evaluator = tfx.components.Evaluator(
        examples=questions, model=model, baseline_model=baseline, eval_config=eval_config()
    )
    evaluator.add_upstream_node(scorer)  # a model that cannot be scored is never blessed
    serving = tfx.proto.PushDestination.Filesystem(
        base_directory=os.path.join(placement.out, run_folder.SERVING)
    )
    uncached = uuid.uuid4().hex  # the folder may have changed since the same inputs last ran
    pusher = tfx.components.Pusher(
        model=model,
        model_blessing=evaluator.outputs["blessing"],
        push_destination=tfx.proto.PushDestination(filesystem=serving),
        custom_config={"run": uncached},
    )
    publisher = custom.Publisher(
        examples=examples,
        anomalies=validator.outputs["anomalies"],
        model=model,
        model_run=trainer.outputs["model_run"],
        results=scorer.outputs["results"],
        evaluation=evaluator.outputs["evaluation"],
        pushed=pusher.outputs["pushed_model"],
        settings=json.dumps(asdict(config)),
        out=placement.out,
        cache_key=uncached,
    )
    preparing = [example_gen, statistics, schema, validator]
    return tfx.dsl.Pipeline(
        pipeline_name=placement.name,
        pipeline_root=placement.root,
        components=[*preparing, trainer, scorer, *baseline_nodes, evaluator, pusher, publisher],
        enable_cache=True,
        metadata_connection_config=placement.metadata,
        beam_pipeline_args=list(placement.beam_args),
    )


def source_hash(config: RunConfig) -> str:
    """Of the layers that do the work, and of the world's own file."""
    folders = [Path(layer.__path__[0]) for layer in (data, models, components)]
    paths = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    paths.append(Path(inspect.getfile(type(get_world(config.world_spec)))))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]


def _data_settings(config: RunConfig) -> dict[str, Any]:
    """Only what shapes the records, so that a new model or seed reuses them."""
    keys = ["dataset", "world", "supervision", "data"]
    keys += ["seed"] if config.supervision == "uniform" else []
    return {key: value for key, value in asdict(config).items() if key in keys}


def _baseline(placement: Placement) -> tuple[list[Any], Any]:
    """The nodes that find the model to beat, and its channel."""
    if placement.imported_baseline:
        importer = tfx.dsl.Importer(placement.imported_baseline, _Artifacts.Model)
        return [importer.with_id("LastBlessed")], importer.outputs["result"]
    if not placement.resolves:
        return [], None
    resolver = tfx.dsl.Resolver(
        strategy_class=tfx.dsl.experimental.LatestBlessedModelStrategy,
        model=tfx.dsl.Channel(type=_Artifacts.Model),
        model_blessing=tfx.dsl.Channel(type=_Artifacts.ModelBlessing),
    ).with_id("Resolver")
    return [resolver], resolver.outputs["model"]
