"""The training stage: records in, a SavedModel and its learning curve out."""

import os
import time
from dataclasses import asdict

import keras

import worldstep
from worldstep.components.run_config import RunConfig
from worldstep.components.run_folder import TRAINING
from worldstep.data.manifest import Manifest
from worldstep.data.progress import log
from worldstep.data.stored import write_json
from worldstep.data.worlds.registry import get_world
from worldstep.models.card import Card
from worldstep.models.export import export
from worldstep.models.kinds import build_task
from worldstep.models.training.loop import fit
from worldstep.models.training.strategy import make_strategy


def train(
    config: RunConfig, fingerprint: str, records: str, model: str, summary: str, logs: str
) -> None:
    """Reads the folder `records`, and writes `model`, `summary` and a folder under `logs`."""
    world, manifest = get_world(config.world_spec), Manifest.load(records)
    strategy = make_strategy(config.train)
    keras.utils.set_random_seed(config.seed)
    with strategy.scope():
        task = build_task(config.model, world, manifest)
    parameters = task.network.count_params()
    log.info("Training %s parameters for %s steps.", f"{parameters:,}", f"{config.train.steps:,}")
    logs = os.path.join(logs, time.strftime("%Y%m%d-%H%M%S"))
    history = fit(task, strategy, records, config.train, config.seed, logs)

    why = "the last" if config.train.keep == "last" else "the best on dev"
    log.info("Exporting the weights of step %d, %s.", history.best_step, why)
    # A copy outside the strategy, so that the export is tied to no device.
    served = build_task(config.model, world, manifest)
    served.network.set_weights(task.network.get_weights())
    export(served, model)
    origin = worldstep.__version__, config.preset, fingerprint, config.world_spec
    Card(*origin, task.acts, task.tokenizer.words, task.serving_batch).save(model)
    write_json(os.path.join(summary, TRAINING), {"parameters": parameters} | asdict(history))
