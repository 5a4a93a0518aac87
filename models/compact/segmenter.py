"""Finds where each step begins in an instruction such as "pour green into yellow, then mix it"."""

import keras
import tensorflow as tf
from keras import layers

from worldstep.data.records.batches import Batch
from worldstep.data.records.tokenizer import PAD, START, STOP, split_words
from worldstep.data.worlds.base import World
from worldstep.models.compact.blocks import on_tokens
from worldstep.models.compact.pointer_tokenizer import CONNECTORS, PointerTokenizer
from worldstep.models.decoding.steps import Steps

MOST_WORDS = 96  # A longer instruction is taken as one step.

_WIDTH, _TALLIES = 48, 16
_SURE = 0.9  # the probability that a step begins within two words, at which it is split there
_JOINED_SHARE, _THIRD_SHARE, _CONNECTOR_SHARE = 0.6, 0.2, 0.35


class Segmenter(layers.Layer):
    """A tagger that learns from training turns that are joined together. It sees no punctuation."""

    def __init__(self, tokenizer: PointerTokenizer, world: World) -> None:
        super().__init__(name="segmenter")
        self._tokenizer, self._phrases = tokenizer, world.phrases
        normal = keras.initializers.RandomNormal(stddev=0.5)
        self.words = layers.Embedding(tokenizer.unknown + 1, _WIDTH, normal, name="words")
        self.near = layers.Dense(_WIDTH + _TALLIES, "relu", name="near")
        self.wide = layers.Dense(2 * _WIDTH, "relu", name="wide")
        rarely = keras.initializers.Constant(-4.0)  # so that an untrained one splits nothing
        self.begins = layers.Dense(1, None, True, "zeros", rarely, name="begins")
        self.built = True
        self.logits(tf.constant([[START, STOP]]))

    def logits(self, tokens: tf.Tensor) -> tf.Tensor:
        """Returns [batch, words]: the log-odds that a new step begins at each token."""
        present = tf.cast(tokens != PAD, tf.float32)[:, :, None]
        words = self.words(self._tokenizer.rows(tokens)) * present
        near = on_tokens(self.near, _windows(words, (-2, -1, 0, 1))) * present
        near, tallies = tf.split(near, [_WIDTH, _TALLIES], axis=2)
        # These can count the verbs on each side, which a window cannot see.
        before = tf.cumsum(tallies, axis=1, exclusive=True)
        after = tf.cumsum(tallies, axis=1, reverse=True)
        seen = tf.concat([_windows(near, (-2, 0, 2)), tf.tanh(before / 2), tf.tanh(after / 2)], 2)
        return on_tokens(self.begins, on_tokens(self.wide, seen))[:, :, 0]

    def loss(self, batch: Batch) -> tf.Tensor:
        """Returns the summed cross-entropy on the examples that `joined` made."""
        tokens, begins = batch["joined_tokens"], batch["joined_begins"]
        losses = tf.nn.sigmoid_cross_entropy_with_logits(begins, self.logits(tokens))
        return tf.reduce_sum(tf.where(tokens > STOP, losses, 0.0) * batch["real"][:, None])

    def loss_if_whole(self, tokens: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """Returns the weighted cross-entropy on rows that must not be split."""
        losses = tf.nn.softplus(self.logits(tokens))
        return tf.reduce_sum(tf.where(tokens > STOP, losses, 0.0) * weights[:, None])

    def joined(self, previous: tf.Tensor, tokens: tf.Tensor, seed: tf.Tensor) -> Batch:
        """Puts some turns after their previous one, and a few of those before another row's."""
        rows = tf.shape(tokens)[0]
        draws = tf.unstack(tf.random.stateless_uniform([6, rows, 1], seed))
        is_whole = tf.reduce_any(previous == STOP, axis=1, keepdims=True)
        has_words = tf.reduce_any(previous > STOP, axis=1, keepdims=True)
        has_first = (draws[0] < _JOINED_SHARE) & is_whole & has_words
        has_third = has_first & (draws[1] < _THIRD_SHARE)

        def later(step: tf.Tensor, follows: tf.Tensor, draws: list[tf.Tensor]) -> tf.Tensor:
            connectors = [
                tf.where(follows & (draw < _CONNECTOR_SHARE), self._tokenizer.ids[word], PAD)
                for word, draw in zip(CONNECTORS, draws, strict=True)
            ]
            return tf.concat([*connectors, step], axis=1)

        steps = [
            tf.where(has_first, previous, PAD),
            later(tokens, has_first, draws[2:4]),
            later(tf.where(has_third, tf.roll(tokens, 1, axis=0), PAD), has_third, draws[4:]),
        ]
        steps = [tf.where(step > STOP, step, PAD) for step in steps]
        firsts = [(s != PAD) & (tf.math.cumsum(tf.sign(s), axis=1) == 1) for s in steps]
        begins = [tf.zeros_like(firsts[0]), firsts[1] & has_first, firsts[2]]
        edge, no = tf.ones([rows, 1], tf.int32), tf.zeros([rows, 1], tf.bool)
        whole = tf.concat([START * edge, *steps, STOP * edge], axis=1)
        order = tf.argsort(tf.cast(whole == PAD, tf.int32), stable=True)  # padding goes last
        order = order[:, : tf.shape(previous)[1] + tf.shape(tokens)[1]]
        begins = tf.cast(tf.concat([no, *begins, no], axis=1), tf.float32)
        return {
            "joined_tokens": tf.gather(whole, order, batch_dims=1),
            "joined_begins": tf.gather(begins, order, batch_dims=1),
        }

    def split(self, instructions: tf.Tensor) -> Steps:
        """Splits string[batch, turns]. An instruction of one step keeps its text."""
        whole = tf.reshape(instructions, [-1])
        words = split_words(whole, self._phrases).with_row_splits_dtype(tf.int32)
        lengths, owner = words.row_lengths(), words.value_rowids()
        read = tf.where(tf.gather(lengths, owner) <= MOST_WORDS)[:, 0]
        place = tf.range(tf.size(owner)) - tf.gather(words.row_starts(), owner) + 1
        where = tf.gather(tf.stack([owner, place], axis=1), read)

        lengths = tf.where(lengths <= MOST_WORDS, lengths, 0)
        column = tf.range(tf.reduce_max(lengths) + 2)[None]
        edges = tf.where(column == 0, START, tf.where(column == lengths[:, None] + 1, STOP, PAD))
        ids = self._tokenizer.look_up(tf.gather(words.values, read))
        tokens = tf.tensor_scatter_nd_update(edges, where, ids)
        odds = tf.where((tokens > STOP) & (column > 1), tf.sigmoid(self.logits(tokens)), 0.0)
        around = _windows(odds[:, :, None], (0, -2, -1, 1, 2))
        begins = (tf.argmax(around, axis=2) == 0) & (tf.reduce_sum(around, axis=2) > _SURE)
        begins = tf.cast(begins, tf.int32)

        counts = 1 + tf.reduce_sum(begins, axis=1)
        step = tf.gather_nd(tf.cumsum(begins, axis=1), where)
        step += tf.gather(tf.cumsum(counts, exclusive=True), where[:, 0])
        owners = tf.repeat(tf.range(tf.size(whole)), counts)
        texts = tf.gather(words.values, read)
        texts = tf.strings.unsorted_segment_join(texts, step, tf.size(owners), " ")
        texts = tf.where(tf.gather(counts, owners) > 1, texts, tf.gather(whole, owners))
        return Steps.of(texts, tf.reshape(counts, tf.shape(instructions)))


def _windows(values: tf.Tensor, offsets: tuple[int, ...]) -> tf.Tensor:
    """Joins the features at each offset: [batch, words, n] to [batch, words, offsets * n]."""
    count = tf.shape(values)[1]
    shifted = [tf.one_hot(tf.range(count) + at, count) @ values if at else values for at in offsets]
    return tf.concat(shifted, axis=2)
