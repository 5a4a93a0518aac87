"""The pointer's instruction encoder, which does not depend on the state."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from worldstep.data.records.tokenizer import PAD
from worldstep.models.compact.blocks import Block, normalised, on_tokens
from worldstep.models.compact.config import PointerConfig
from worldstep.models.compact.pointer_tokenizer import PointerTokenizer
from worldstep.models.compact.row_tables import RowTables
from worldstep.models.policy import IMPOSSIBLE, Cache

_MENTION_WIDTH = 24
_UNLINKED = 4.0  # the logit of naming nothing
_LEXICON_PENALTY = 1e-5  # stops a rare word from naming something by chance


class InstructionEncoder(layers.Layer):
    """A transformer over the words, with a lexicon that links words to values and numbers.

    A value's own name is linked in advance. The rest of the lexicon, numbers included, is learned.
    """

    def __init__(
        self, config: PointerConfig, tables: RowTables, tokenizer: PointerTokenizer
    ) -> None:
        super().__init__(name="instruction_encoder")
        self._link, self._values = config.link, tables.values
        words = [*tokenizer.words, ""]  # the last is the unknown one
        # Interchangeable values share one embedding. Only their links tell them apart.
        shared = [tables.representative(word) if config.link else word for word in words]
        self._embedded_as = np.array([tokenizer.ids.get(w, tokenizer.unknown) for w in shared])
        named = [[False, *(word == name for name in tables.names)] for word in words]
        self._known = np.pad(np.array(named, np.float32), [(0, 0), (0, tokenizer.largest)])

        normal = keras.initializers.RandomNormal(stddev=0.5)
        self.words = layers.Embedding(len(words), config.width, normal, name="words")
        self.blocks = [
            Block(config.width, config.heads, config.dropout, f"words_{index}")
            for index in range(config.word_layers)
        ]
        self.lexicon = self.add_weight(
            (len(words), self._known.shape[1] - 1),
            "zeros",
            regularizer=keras.regularizers.L1(_LEXICON_PENALTY),
            name="lexicon",
        )
        self.mention = layers.Dense(_MENTION_WIDTH, name="mention")
        self.built = True

    def encode_instruction(self, tokens: tf.Tensor, training: bool) -> Cache:
        """Takes each token's row in the embedding."""
        present = tf.cast(tokens != PAD, tf.float32)[:, :, None]
        blocked = tf.where(tokens != PAD, 0.0, IMPOSSIBLE)
        words = self.words(tf.gather(self._embedded_as.astype(np.int32), tokens))
        for block in self.blocks:
            words = block(words, None, blocked, training=training)
        words = normalised(words)
        names = tf.gather(self.links(), tokens) * present  # [batch, words, values + numbers]
        return {
            "words": words,
            "blocked": blocked,
            # [batch, values + numbers, width]: what the instruction says of each.
            "mentions": tf.matmul(names, on_tokens(self.mention, words), transpose_a=True),
            "numbers": tf.reduce_sum(names[:, :, self._values :], axis=1),
        }

    def links(self) -> tf.Tensor:
        """Returns [words, values + numbers]: how strongly each word names each. None names 0."""
        logits = tf.pad(self.lexicon, [[0, 0], [1, 0]], constant_values=_UNLINKED)
        learned = tf.pad(tf.nn.softmax(logits)[:, 1:], [[0, 0], [1, 0]])
        links = tf.where(self._known.any(axis=1, keepdims=True), self._known, learned)
        return links * float(self._link)
