"""Chooses the `tf.distribute` strategy. Nothing is looked for unless the settings name it."""

import functools

import tensorflow as tf

from worldstep.data.errors import InputError
from worldstep.models.training.config import TrainConfig


def make_strategy(config: TrainConfig) -> tf.distribute.Strategy:
    strategy = _strategy(config.strategy, config.tpu)
    if config.batch_size % strategy.num_replicas_in_sync:
        raise InputError(
            f"train.batch_size ({config.batch_size}) must be a multiple of the "
            f"{strategy.num_replicas_in_sync} replicas"
        )
    return strategy


@functools.cache  # two strategies in one process reuse each other's collective keys, and fail
def _strategy(kind: str, tpu: str | None) -> tf.distribute.Strategy:
    if kind == "tpu":
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver(tpu=tpu)
        tf.config.experimental_connect_to_cluster(resolver)
        tf.tpu.experimental.initialize_tpu_system(resolver)
        return tf.distribute.TPUStrategy(resolver)
    if kind == "mirrored":
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return tf.distribute.MirroredStrategy(devices)
    return tf.distribute.get_strategy()
