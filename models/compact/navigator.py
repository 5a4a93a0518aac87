"""A policy for grids that reads a command as a bag of words, and attends by attributes."""

import keras
import numpy as np
import tensorflow as tf

from worldstep.data.worlds.base import World
from worldstep.models.compact.config import NavigatorConfig
from worldstep.models.compact.grid_features import attribute_table, object_fields
from worldstep.models.compact.grid_tokenizer import GridTokenizer
from worldstep.models.compact.steering import HIGH_RATE, SteeringPolicy
from worldstep.models.policy import IMPOSSIBLE, Cache, TurnHistory

_PENALTY = 0.3  # in units of the `sparsity` setting
_SHARPNESS = 4.0  # Scales attention logits outside training, as the penalty keeps them small.
_TOLERATED_SHORTFALL = 12.0  # in those scaled logits; a wrong colour or shape costs far more
_AT_HAND = 1.0  # in those too: of two equal objects, it takes the one in its own cell


class Navigator(SteeringPolicy):
    """Attends to the objects of the first layer by the sum of their attributes' scores."""

    def __init__(self, config: NavigatorConfig, world: World, tokenizer: GridTokenizer) -> None:
        super().__init__(config, world, tokenizer, name="navigator")
        self._attributes = attribute_table(world, config.ordered)
        self.attribute_weights = self.add_weight(
            (self._words, self._attributes.shape[1]),
            "zeros",
            regularizer=keras.regularizers.L1(config.sparsity * _PENALTY),
            name="attribute_weights",
        )
        self.add_steering_weights()

    def word_weights(self) -> list[keras.Variable]:
        return [self.attribute_weights, *super().word_weights()]

    def learning_rate_scale(self, variable: keras.Variable) -> float:
        is_own = variable is self.attribute_weights
        return HIGH_RATE if is_own else super().learning_rate_scale(variable)

    def encode_instruction(self, tokens: tf.Tensor, training: bool) -> Cache:
        bag = self.bag_of_words(tokens)
        preferences = bag @ self.attribute_weights * (1.0 if training else _SHARPNESS)
        value_scores = tf.matmul(preferences, self._attributes, transpose_b=True)
        return self.encode_manner(tokens, bag) | {"value_scores": value_scores}

    def start_turn(
        self, encoded: Cache, state: tf.Tensor, past: TurnHistory, training: bool
    ) -> Cache:
        cache = super().start_turn(encoded, state, past, training)
        value_scores, here = cache.pop("value_scores"), state[:, :, -2] > 0
        ruled_out = tf.where(cache["says_it"][:, None] & ~here, IMPOSSIBLE, 0.0)
        scores = self._scores(value_scores, state) + ruled_out
        fits = self._fit_logits(value_scores, state) + ruled_out
        if training:
            referent = tf.nn.softmax(scores)
        else:  # Of two objects that fit equally, it must walk to one and not between them.
            scores += tf.minimum(fits, 0.0) + tf.where(here, _AT_HAND, 0.0)
            referent = tf.one_hot(tf.argmax(scores, axis=1), tf.shape(state)[1])
        fits = tf.reduce_sum(referent * tf.sigmoid(fits), axis=1)
        return cache | self.referring_to(referent, fits, state)

    def _fit_logits(self, value_scores: tf.Tensor, state: tf.Tensor) -> tf.Tensor:
        """Compares each object with the best conceivable one, except in size, which is relative."""
        fields = object_fields(self._world).values()
        shortfalls = []
        by_field = tf.split(value_scores, [len(f.values) + 1 for f in fields], axis=1)
        for field, scores in zip(fields, by_field, strict=True):
            best = tf.reduce_max(scores[:, 1:], axis=1, keepdims=True)
            shortfalls.append((scores - best) * np.float32(not field.ordered))
        return _TOLERATED_SHORTFALL + self._scores(tf.concat(shortfalls, 1), state)

    def _scores(self, value_scores: tf.Tensor, state: tf.Tensor) -> tf.Tensor:
        """Sums `value_scores`, [batch, values], over each cell's object."""
        first, score, contents = tf.range(tf.shape(state)[0])[:, None] * value_scores.shape[1], 0, 0
        for index, field in object_fields(self._world).items():
            score += tf.gather(tf.reshape(value_scores, [-1]), first + state[:, :, index])
            contents += state[:, :, index]
            first += len(field.values) + 1
        return tf.where(contents > 0, score, IMPOSSIBLE)
