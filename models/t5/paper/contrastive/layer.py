"""The contrastive layer of Zhou et al. (2023): a change of state should match its instruction."""

from typing import NamedTuple

import keras
import keras_nlp
import tensorflow as tf
from keras import layers

from worldstep.models.policy import IMPOSSIBLE
from worldstep.models.t5.config import ContrastConfig

NO_SENTENCE = -1


class Sentences(NamedTuple):
    vectors: tf.Tensor  # [count, sentence width]
    ids: tf.Tensor  # int32[count]: equal for equal text, and NO_SENTENCE for padding


class Matches(NamedTuple):
    """The contrastive results for each pair of states. Every field is [pairs]."""

    loss: tf.Tensor
    right: tf.Tensor  # bool: its own instruction is the nearest of the batch
    reconstruction: tf.Tensor


class Contrastive(layers.Layer):
    def __init__(
        self, config: ContrastConfig, positions: int, embedding_width: int, sentence_width: int
    ) -> None:
        super().__init__(name="contrastive")
        self._settings, width = config, config.width
        self.project = layers.Dense(width, name="project")
        self.summary = self.add_weight((1, 1, width), "random_normal", name="summary")
        # Without these, attention could not tell two orders of the same pieces apart.
        self.places = self.add_weight(
            (positions, width), keras.initializers.RandomNormal(stddev=1.0), name="places"
        )
        self.blocks = [
            keras_nlp.layers.TransformerEncoder(2 * width, config.heads, normalize_first=True)
            for _ in range(config.layers)
        ]
        self.norm = layers.LayerNormalization(name="norm")
        self.compare = _perceptron(2 * width, sentence_width, "compare")
        self.restore = _perceptron(2 * width, width, "restore") if config.reconstruction else None

        # Keras makes weights on first use, which must not be inside a replica's step.
        state = self.states(
            tf.ones([1, 1, 1]), tf.ones([1, 1], tf.bool), tf.ones([1, embedding_width])
        )
        said = Sentences(tf.ones([1, sentence_width]), tf.zeros([1], tf.int32))
        self.call(state, state, said, said)
        self.built = True

    def states(self, distributions: tf.Tensor, mask: tf.Tensor, embedding: tf.Tensor) -> tf.Tensor:
        """Pools token distributions, [count, positions, tokens], into vectors, [count, width]."""
        count, positions, tokens = keras.ops.shape(distributions)
        embedded = tf.matmul(tf.reshape(distributions, [-1, tokens]), embedding)
        hidden = tf.reshape(self.project(embedded), [count, positions, self._settings.width])
        hidden = tf.concat(
            [tf.tile(self.summary, [count, 1, 1]), hidden + self.places[:positions]], 1
        )
        mask = tf.pad(mask, [[0, 0], [1, 0]], constant_values=True)
        for block in self.blocks:
            hidden = block(hidden, padding_mask=mask)
        return self.norm(hidden[:, 0])

    def call(
        self, before: tf.Tensor, after: tf.Tensor, said: Sentences, in_batch: Sentences
    ) -> Matches:
        """Scores each change of state against its own instruction and the in-batch negatives."""
        own, others = (tf.math.l2_normalize(s.vectors, axis=1) for s in (said, in_batch))
        change = self.difference(before, after)
        positive = tf.reduce_sum(change * own, axis=1)
        # The same sentence said elsewhere is not a wrong answer.
        rivals = (in_batch.ids != NO_SENTENCE) & (in_batch.ids != said.ids[:, None])
        negatives = tf.where(rivals, tf.matmul(change, others, transpose_b=True), IMPOSSIBLE)
        right = positive > tf.reduce_max(negatives, axis=1)

        scores = [positive[:, None], negatives]
        if self._settings.hard_negatives:  # the same states, with the change reversed or missing
            for pair in ((after, before), (before, before)):
                scores.append(tf.reduce_sum(self.difference(*pair) * own, axis=1, keepdims=True))
        loss = -tf.nn.log_softmax(tf.concat(scores, axis=1) / self._settings.temperature)[:, 0]

        missed = tf.zeros_like(loss)
        if self.restore is not None:
            restored = self.restore(tf.concat([before, change], axis=1))
            missed = tf.reduce_mean(tf.square(restored - tf.stop_gradient(after)), axis=1)
        return Matches(loss, right, missed)

    def difference(self, before: tf.Tensor, after: tf.Tensor) -> tf.Tensor:
        """Returns a unit vector for each change of state, [pairs, sentence width]."""
        features = tf.concat([before, after, tf.abs(before - after), before * after], axis=1)
        return tf.math.l2_normalize(self.compare(features), axis=1)


def _perceptron(hidden: int, outputs: int, name: str) -> keras.Sequential:
    return keras.Sequential([layers.Dense(hidden, "relu"), layers.Dense(outputs)], name=name)
