"""The training stage: records in, a SavedModel and its learning curve out."""

import os
from dataclasses import asdict
from typing import Any

import keras
import tensorflow as tf

from worldstep.components.run import run_folder
from worldstep.components.run.context import Records, RunContext
from worldstep.components.run.exports import verify
from worldstep.components.run.own_files import make_room
from worldstep.components.stages.infer_actions import infer, needs_inference
from worldstep.components.stages.train_dynamics import learn_world
from worldstep.data.errors import InputError
from worldstep.data.utils.progress import log
from worldstep.data.utils.versioned_json import write_json
from worldstep.data.worlds.base import BaseWorld, with_rules
from worldstep.models.form.config import FormConfig
from worldstep.models.registry import build_task
from worldstep.models.saved.card import ModelCard, find_export
from worldstep.models.saved.dev_threshold import dev_episodes
from worldstep.models.saved.export import export
from worldstep.models.t5.config import T5Config
from worldstep.models.task import InstructionTask
from worldstep.models.training.loop import fit
from worldstep.models.training.strategy import wait_for_workers
from worldstep.models.training.warm_start import load_earlier_weights


def train(run: RunContext, records: Records, model: str, summary: str) -> None:
    """Trains on the records. Every worker calls it, and the chief writes `model` and `summary`.

    Logs and checkpoints go in the run's folder, where a repeated call finds them.
    """
    config, strategy, world = run.config, run.strategy, run.world
    records.manifest.check_shards(records.folder)
    if isinstance(config.model, FormConfig):
        from worldstep.components.stages.train_form import train_form

        train_form(run, config.model, records, model, summary)
        return
    checkpoints = run.checkpoints
    for stage in ("latent", "world") if run.is_chief else ():
        make_room(run.out, f"{run_folder.CHECKPOINTS}/{run.training_key}/{stage}/")
    described: dict[str, Any] = {}
    if needs_inference(run, records.manifest):
        records = infer(run, records, os.path.join(checkpoints, "latent"))
        counts = records.manifest.splits["train"]
        described["latent"] = {key: counts[key] for key in ("episodes", "solved", "seconds")}
    if config.simulator == "learned":
        folder = os.path.join(checkpoints, "world")
        world, described["simulator"] = learn_world(run, records, folder)
    task = training_task(run, records, world)
    if task.form:
        described["form"] = task.form
        log.info("%s", task.form)
    described["warnings"] = task.check_records(records.folder)
    for warning in described["warnings"]:
        log.warning("%s", warning)
    if source := config.train.start_from:
        new_words = load_earlier_weights(task, source)
        log.info("Starting from %s, to which %d words are new.", source, new_words)
    parameters = task.served.count_params()
    log.info("Training %s parameters for %s steps.", f"{parameters:,}", f"{config.train.steps:,}")
    logs = run.new_log_folder()
    history = fit(task, strategy, records.folder, config.train, config.seed, logs, checkpoints)

    if run.is_chief:
        why = "the last" if config.train.keep == "last" else "the best on dev"
        log.info("Exporting the weights of step %d, %s.", history.best_step, why)
        served = task
        if strategy is not tf.distribute.get_strategy():  # the export must be tied to no device
            served = build_task(config.model, world, records.manifest)
            served.network.set_weights(task.served.get_weights())
        save_model(run, served, model, records.folder)
        if source and not _is_usable_export(source, config.world_spec):
            log.info("Exporting the starting model, to compare the new one with.")
            start = build_task(config.model, world, records.manifest)
            load_earlier_weights(start, source)
            save_model(run, start, os.path.join(summary, run_folder.STARTING_MODEL), records.folder)
        described |= {"parameters": parameters} | asdict(history)
        write_json(os.path.join(summary, run_folder.TRAINING), described)
    wait_for_workers(strategy)


def _is_usable_export(source: str, world: str) -> bool:
    """Whether the starting model can be scored as it is, unlike a checkpoint or another world's."""
    try:
        verify(folder := find_export(source))
    except InputError:
        return False
    return ModelCard.load(folder).world == world


def save_model(run: RunContext, task: InstructionTask, folder: str, records: str) -> None:
    """Exports the task with its model card and checksums. Dev's `records` may set a threshold."""
    threshold = export(task, folder, dev_episodes(run.world, records))
    run.finish_export(
        folder,
        acts=task.acts,
        words=task.words,
        batch_size=task.serving_batch,
        input_limit=task.input_limit,
        limits=task.limits,
        min_confidence=threshold,
        other_words=[*task.other_words],
    )


def training_task(
    run: RunContext, records: Records, world: BaseWorld | None = None
) -> InstructionTask:
    """Builds the seeded, untrained task. `world` replaces the run's, as a learned one does."""
    config, strategy, manifest = run.config, run.strategy, records.manifest
    world = world or run.world
    if not (config.contrastive and isinstance(config.model, T5Config)):
        keras.utils.set_random_seed(config.seed)
        with strategy.scope():
            return build_task(config.model, world, manifest)

    from worldstep.models.t5.paper.contrastive.sentence_encoder import embed, instructions_in
    from worldstep.models.t5.paper.contrastive.task import ContrastiveT5Task

    replicas, every = strategy.num_replicas_in_sync, config.contrast.every
    if replicas > 1 and config.train.batch_size // replicas % every:
        raise InputError(f"each replica's batch must be a multiple of contrast.every ({every})")
    embedded = embed(instructions_in(records.folder), config.contrast.encoder)
    keras.utils.set_random_seed(config.seed)  # Embedding draws random numbers unless cached.
    with strategy.scope():
        return ContrastiveT5Task(
            config.model, with_rules(world), manifest, config.contrast, embedded
        )
