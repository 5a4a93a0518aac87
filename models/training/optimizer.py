"""The optimisers and their learning-rate schedule."""

import math
from typing import Any

import keras
import tensorflow as tf

from worldstep.models.task import Task
from worldstep.models.training.config import TrainConfig
from worldstep.models.weight_names import Named

_MOMENTUM = 0.95
_UPDATE_RMS = 0.3  # about Adam's, so that one learning rate suits both
_NARROWEST = 16  # a thinner kernel is an output layer, which does better with Adam
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
# The lists in which Keras's Adam and Adafactor keep a variable for each weight.
_SLOTS = {"_momentums": "momentum", "_velocities": "velocity"}
_SLOTS |= {"_r": "rows", "_c": "columns", "_v": "velocity"}


class WarmupStableDecay(keras.optimizers.schedules.LearningRateSchedule):
    """The rate rises linearly, holds (or decays exponentially), and falls linearly to zero."""

    def __init__(self, config: TrainConfig) -> None:
        self._config = config

    def __call__(self, step: Any) -> tf.Tensor:
        config, done = self._config, tf.cast(step, tf.float32)
        rising = (done + 1) / max(config.warmup * config.steps, 1)
        falling = (config.steps - done) / max(config.cooldown * config.steps, 1)
        decayed = config.learning_rate * config.decay ** (done / config.decay_steps)
        return decayed * tf.minimum(1.0, tf.minimum(rising, falling))


def make_optimizer(task: Task, config: TrainConfig) -> keras.optimizers.Optimizer:
    if config.optimizer != "adafactor":
        return Optimizer(task, config)
    # With the usual 1e-30, a row and a column without gradient would underflow, and give NaN.
    optimizer = keras.optimizers.Adafactor(
        WarmupStableDecay(config), epsilon_1=1e-18, relative_step=False
    )
    optimizer.build(task.network.trainable_variables)
    return optimizer


def named_state(optimizer: keras.optimizers.Optimizer, weights: Named) -> Named:
    """Returns `optimizer.variables`, in their order, each named after the weight that it is for."""
    weight_names = {id(weight): name for name, weight in weights.items()}
    names = {id(optimizer._iterations): "iterations"}
    for slots, prefix in _SLOTS.items():
        pairs = zip(getattr(optimizer, slots, ()), optimizer._trainable_variables, strict=False)
        names |= {id(slot): f"{prefix}/{weight_names[id(weight)]}" for slot, weight in pairs}
    return {names[id(variable)]: variable for variable in optimizer.variables}


class Optimizer(keras.optimizers.Adam):
    """Adam or, with `muon`, Muon for the hidden kernels and Adam for the other weights.

    Keras's own Muon has no learning rate for each variable, which T5 needs to learn from scratch.
    """

    def __init__(self, task: Task, config: TrainConfig) -> None:
        super().__init__(WarmupStableDecay(config), beta_2=config.beta_2, epsilon=1e-8)
        variables = task.network.trainable_variables
        self._scales = [task.learning_rate_scale(variable) for variable in variables]
        self._muon = [config.optimizer == "muon" and _is_hidden_kernel(v) for v in variables]
        self._decay = config.weight_decay
        self.build(variables)

    def update_step(self, gradient: tf.Tensor, variable: Any, learning_rate: tf.Tensor) -> None:
        index = self._get_variable_index(variable)
        rate = learning_rate * self._scales[index]
        if not self._muon[index]:
            self._adam_step(gradient, variable, index, rate)
            return
        momentum = _MOMENTUM * self._momentums[index] + gradient
        self.assign(self._momentums[index], momentum)
        matrix = tf.reshape(gradient + _MOMENTUM * momentum, [-1, variable.shape[-1]])
        update = orthogonalised(matrix) * _UPDATE_RMS * max(matrix.shape) ** 0.5
        decay = self._decay * variable
        self.assign_sub(variable, rate * (tf.reshape(update, variable.shape) + decay))

    def _adam_step(self, gradient: tf.Tensor, variable: Any, index: int, rate: tf.Tensor) -> None:
        """Applies Adam as one fused op. Keras's own makes a dozen passes over each weight."""
        step = tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].handle,
            v=self._velocities[index].handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


def orthogonalised(matrix: tf.Tensor) -> tf.Tensor:
    """Returns a matrix with the same singular vectors, and every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return tf.transpose(orthogonalised(tf.transpose(matrix)))
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix /= tf.norm(matrix) + 1e-7
    for _ in range(5):
        gram = tf.matmul(matrix, matrix, transpose_b=True)
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix


def _is_hidden_kernel(variable: keras.Variable) -> bool:
    sides = math.prod(variable.shape[:-1]), variable.shape[-1]
    return bool(variable.name.endswith("kernel") and min(sides) >= _NARROWEST)
