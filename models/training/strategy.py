"""Chooses the `tf.distribute` strategy. Nothing is looked for unless the settings name it."""

import tensorflow as tf

from worldstep.data.errors import InputError
from worldstep.models.training.config import TrainConfig


def make_strategy(config: TrainConfig) -> tf.distribute.Strategy:
    if config.strategy == "tpu":
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver(tpu=config.tpu)
        tf.config.experimental_connect_to_cluster(resolver)
        tf.tpu.experimental.initialize_tpu_system(resolver)
        strategy = tf.distribute.TPUStrategy(resolver)
    elif config.strategy == "mirrored":
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        strategy = tf.distribute.MirroredStrategy(devices)
    else:
        strategy = tf.distribute.get_strategy()
    if config.batch_size % strategy.num_replicas_in_sync:
        raise InputError(
            f"train.batch_size ({config.batch_size}) must be a multiple of the "
            f"{strategy.num_replicas_in_sync} replicas"
        )
    return strategy
