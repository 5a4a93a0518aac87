"""Learns the world's rules from the records before training, for `simulator = "learned"`."""

import os

import keras

from worldstep.components.run.context import Records, RunContext
from worldstep.data.errors import InputError
from worldstep.data.utils.progress import log
from worldstep.data.worlds.base import with_rules
from worldstep.models.dynamics.task import DynamicsTask
from worldstep.models.dynamics.world import LearnedWorld
from worldstep.models.training.config import TrainConfig
from worldstep.models.training.loop import TrainingDiverged, fit

_DEV_TRANSITIONS = 100_000


def learn_world(
    run: RunContext, records: Records, folder: str
) -> tuple[LearnedWorld, dict[str, float]]:
    """Returns the learned world, tied to no device, and its entry in `metrics.json`."""
    config, strategy, manifest = run.config, run.strategy, records.manifest
    own = config.dynamics
    if not (manifest.actions and manifest.splits["dev"]["acted"]):
        raise InputError(
            "a learned simulator needs train and dev turns with known actions: give 'actions', or "
            "label the states on both sides of a turn"
        )
    if own.batch_size % (replicas := strategy.num_replicas_in_sync):
        raise InputError(f"dynamics.batch_size must be a multiple of the {replicas} replicas")
    log.info("Learning the world's rules for %s steps.", f"{own.steps:,}")
    keras.utils.set_random_seed(config.seed)
    with strategy.scope():
        task = DynamicsTask(LearnedWorld(with_rules(run.world), own.width))
    train = TrainConfig(
        own.steps,
        own.batch_size,
        learning_rate=own.learning_rate,
        cooldown=0.6,
        validate_every=own.steps,
        validation_limit=_DEV_TRANSITIONS,
        keep="last",
        checkpoint_seconds=config.train.checkpoint_seconds,
        xla=config.train.xla,
    )
    logs = os.path.join(folder, "logs")
    try:
        history = fit(task, strategy, records.folder, train, config.seed, logs, folder)
    except TrainingDiverged as error:
        raise TrainingDiverged(str(error).replace("train.learning", "dynamics.learning")) from None
    world = LearnedWorld(with_rules(run.world), own.width)
    world.network.set_weights(task.network.get_weights())
    return world, {
        "parameters": world.network.count_params(),
        "seconds": history.seconds,
        "dev_one_step": history.dev[-1]["exact"],
    }
