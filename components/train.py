"""The training stage: records in, a SavedModel and its learning curve out."""

import os
import time
from dataclasses import asdict
from typing import Any

import keras
import tensorflow as tf

import worldstep
from worldstep.components import run_folder
from worldstep.components.identity import checkpoint_folder
from worldstep.components.latent import infer, needs_inference
from worldstep.components.run_config import RunConfig
from worldstep.components.simulator import learn_world
from worldstep.data.errors import InputError
from worldstep.data.manifest import Manifest
from worldstep.data.progress import log
from worldstep.data.stored import write_json
from worldstep.data.worlds.base import World
from worldstep.data.worlds.registry import get_world
from worldstep.models.card import Card
from worldstep.models.export import export
from worldstep.models.kinds import build_task
from worldstep.models.t5.config import T5Config
from worldstep.models.task import Task
from worldstep.models.training.loop import fit
from worldstep.models.training.strategy import is_chief, make_strategy, wait_for_workers
from worldstep.models.training.warm_start import load_earlier_weights


def train(
    config: RunConfig, fingerprint: str, records: str, model: str, summary: str, out: str
) -> None:
    """Reads the folder `records`, and writes `model` and `summary`. Every worker calls it.

    Logs and checkpoints go in `out`, the run's folder, where a repeated call finds them.
    """
    strategy = make_strategy(config.train)
    world, manifest = get_world(config.world_spec), Manifest.load(records)
    manifest.check_shards(records)
    checkpoints = checkpoint_folder(config, fingerprint, out)
    described: dict[str, Any] = {}
    if needs_inference(config, manifest):
        records = infer(config, records, strategy, os.path.join(checkpoints, "latent"))
        manifest = Manifest.load(records)
        counts = manifest.splits["train"]
        described["latent"] = {key: counts[key] for key in ("episodes", "solved", "seconds")}
    if config.simulator == "learned":
        folder = os.path.join(checkpoints, "world")
        world, described["simulator"] = learn_world(config, records, strategy, folder)
    task = training_task(config, records, strategy, world)
    task.check_records(records)
    if source := config.train.start_from:
        new_words = load_earlier_weights(task, source)
        log.info("Starting from %s, to which %d words are new.", source, new_words)
    parameters = task.served.count_params()
    log.info("Training %s parameters for %s steps.", f"{parameters:,}", f"{config.train.steps:,}")
    logs = os.path.join(out, run_folder.LOGS, time.strftime("%Y%m%d-%H%M%S"))
    history = fit(task, strategy, records, config.train, config.seed, logs, checkpoints)

    if is_chief(strategy):
        why = "the last" if config.train.keep == "last" else "the best on dev"
        log.info("Exporting the weights of step %d, %s.", history.best_step, why)
        served = task
        if strategy is not tf.distribute.get_strategy():  # the export must be tied to no device
            served = build_task(config.model, world, manifest)
            served.network.set_weights(task.served.get_weights())
        save_model(config, served, fingerprint, model)
        described |= {"parameters": parameters} | asdict(history)
        write_json(os.path.join(summary, run_folder.TRAINING), described)
    wait_for_workers(strategy)


def save_model(config: RunConfig, task: Task, fingerprint: str, folder: str) -> None:
    export(task, folder)
    origin = worldstep.__version__, config.preset, fingerprint, config.world_spec
    Card(*origin, task.acts, task.words, task.serving_batch, task.input_limit).save(folder)


def training_task(
    config: RunConfig, records: str, strategy: tf.distribute.Strategy, world: World | None = None
) -> Task:
    world, manifest = world or get_world(config.world_spec), Manifest.load(records)
    if not (config.contrastive and isinstance(config.model, T5Config)):
        keras.utils.set_random_seed(config.seed)
        with strategy.scope():
            return build_task(config.model, world, manifest)

    from worldstep.models.t5.contrastive_task import ContrastiveT5Task
    from worldstep.models.t5.sentence_encoder import embed, instructions_in

    replicas, every = strategy.num_replicas_in_sync, config.contrast.every
    if replicas > 1 and config.train.batch_size // replicas % every:
        raise InputError(f"each replica's batch must be a multiple of contrast.every ({every})")
    embedded = embed(instructions_in(records), config.contrast.encoder)
    keras.utils.set_random_seed(config.seed)  # after that, which draws numbers unless it is cached
    with strategy.scope():
        return ContrastiveT5Task(config.model, world, manifest, config.contrast, embedded)
