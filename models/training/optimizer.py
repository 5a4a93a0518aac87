"""Adam, with a learning rate that rises, holds and falls, and a factor on it for each variable."""

from typing import Any

import keras
import tensorflow as tf

from worldstep.models.task import Task
from worldstep.models.training.config import TrainConfig


class Trapezoid(keras.optimizers.schedules.LearningRateSchedule):
    def __init__(self, config: TrainConfig) -> None:
        self._config = config

    def __call__(self, step: Any) -> tf.Tensor:
        config, done = self._config, tf.cast(step, tf.float32)
        rising = (done + 1) / max(config.warmup * config.steps, 1)
        falling = (config.steps - done) / max(config.cooldown * config.steps, 1)
        return config.learning_rate * tf.minimum(1.0, tf.minimum(rising, falling))


class ScaledAdam(keras.optimizers.Adam):
    def __init__(self, task: Task, config: TrainConfig) -> None:
        super().__init__(Trapezoid(config), beta_2=0.98, epsilon=1e-8)
        variables = task.network.trainable_variables
        self._scales = [task.rate_scale(variable) for variable in variables]
        self.build(variables)

    def update_step(self, gradient: tf.Tensor, variable: Any, learning_rate: tf.Tensor) -> None:
        scale = self._scales[self._get_variable_index(variable)]
        super().update_step(gradient, variable, learning_rate * scale)
