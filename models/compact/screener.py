"""Tells from its words alone that an instruction cannot be followed, and why."""

from functools import cached_property

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from worldstep.data.generators.scone import english, unfollowable
from worldstep.data.generators.scone.unfollowable import TRAINING_SENTENCES, Fault
from worldstep.data.records.batches import Batch
from worldstep.data.records.tokenizer import PAD, START, STOP, split_words
from worldstep.data.worlds.base import World
from worldstep.data.worlds.codecs.graph import string_table
from worldstep.models.compact.blocks import on_tokens
from worldstep.models.compact.pointer_tokenizer import PointerTokenizer

# Each word is read as its row in the vocabulary, and as one of these kinds.
KNOWN, CORRECTED, UNKNOWN, COURTESY, COLOUR, NEGATOR = range(6)

REFUSE_ABOVE = 0.9  # the probability of a fault
_WIDTH, _HIDDEN = 32, 64
_LONGEST = 22  # tokens in a generated sentence
_COMMON = 220  # the first rows of the vocabulary: the reserved words, and the commonest
_FORGOTTEN, _MISTYPED, _RECOLOURED = 0.25, 0.02, 0.06
_REASONS = {
    Fault.NONE: "",
    Fault.NEGATED: "The instruction asks for no change.",
    Fault.UNKNOWN_WORD: "The instruction names an action or a thing that this world lacks.",
    Fault.OFF_TOPIC: "This does not read as an instruction for this world.",
    Fault.SEVERAL: "The instruction asks for several changes at once. Give them one by one.",
}


class Screener(layers.Layer):
    """A small convolutional classifier, trained on the real turns against generated sentences.

    It sees which words were corrected, and an everyday word is never corrected, so that "fix it"
    is not read as "mix it".
    """

    def __init__(self, tokenizer: PointerTokenizer, world: World) -> None:
        super().__init__(name="screener")
        self._tokenizer, self._world = tokenizer, world
        unused = (word for word in unfollowable.everyday_words() if word not in tokenizer.ids)
        self.table = string_table(
            dict.fromkeys(sorted(unused), UNKNOWN)
            | dict.fromkeys(english.COURTESIES, COURTESY)
            | dict.fromkeys(english.NEGATORS, NEGATOR)
            | dict.fromkeys(unfollowable.other_colours(world), COLOUR),
            missing=KNOWN,
        )
        self._values = [
            tokenizer.ids[v] for field in world.fields if field.visible for v in field.values
        ]
        normal = keras.initializers.RandomNormal(stddev=0.5)
        self.words = layers.Embedding(tokenizer.unknown + 1, _WIDTH, normal, name="words")
        self.kinds = layers.Embedding(NEGATOR + 1, _WIDTH, normal, name="kinds")
        self.near = layers.Dense(_HIDDEN, "relu", name="near")
        self.wide = layers.Dense(_HIDDEN, "relu", name="wide")
        self.whole = layers.Dense(_HIDDEN, "relu", name="whole")
        self.faults = layers.Dense(len(Fault), kernel_initializer="zeros", name="faults")
        self.built = True
        self.logits(tf.constant([[[START, KNOWN], [STOP, KNOWN]]]))

    def objections(self, texts: tf.Tensor) -> tf.Tensor:
        """Returns why each of string[steps] is refused, or ""."""
        words = split_words(texts, self._world.phrases)
        read = self._read(words.values)
        # A slip away from a rare word is likelier a word of its own, as "jade" is beside "made".
        is_doubtful = (read[:, :1] > _COMMON) & (read[:, 1:] == CORRECTED)
        read = tf.where(is_doubtful, [self._tokenizer.unknown, UNKNOWN], read)
        # One long row, with a gap around each text, takes less memory than padding would.
        edges = [
            tf.tile([[[PAD, KNOWN]] * 2 + [[token, KNOWN]]], [tf.size(texts), 1, 1])
            for token in (START, STOP)
        ]
        rows = tf.concat([edges[0], words.with_values(read), edges[1][:, ::-1]], axis=1)
        tokens, owners = rows.values[None], rows.value_rowids()
        seen = tf.math.unsorted_segment_max(self._features(tokens)[0], owners, tf.size(texts))
        chances = tf.nn.softmax(self.faults(self.whole(seen)))
        fault = 1 + tf.argmax(chances[:, 1:], axis=1, output_type=tf.int32)
        fault = tf.where(1 - chances[:, 0] > REFUSE_ABOVE, fault, Fault.NONE)

        is_strange = tf.reduce_any(read[:, 1:] == [CORRECTED, UNKNOWN, COLOUR], axis=1)
        strange = tf.ragged.boolean_mask(words, words.with_values(is_strange))[:, :5]
        named = tf.strings.reduce_join(strange, axis=1, separator="', '")
        is_named = (named != "") & ((fault == Fault.UNKNOWN_WORD) | (fault == Fault.OFF_TOPIC))
        return tf.gather([_REASONS[each] for each in Fault], fault) + tf.where(
            is_named, " The model does not know '" + named + "'.", ""
        )

    def read(self, texts: tf.Tensor, length: int | tf.Tensor, spare: bool = True) -> tf.Tensor:
        """Returns int32[texts, length, 2]: each token and its kind, between START and STOP."""
        words = split_words(texts, self._world.phrases)
        start, stop = (tf.tile([[[t, KNOWN]]], [tf.size(texts), 1, 1]) for t in (START, STOP))
        rows = tf.concat([start, words.with_values(self._read(words.values, spare)), stop], axis=1)
        return rows.to_tensor(PAD, shape=tf.stack([tf.size(texts), length, 2]))

    def logits(self, tokens: tf.Tensor) -> tf.Tensor:
        """Takes what `read` returns, and gives [batch, faults]."""
        return self.faults(self.whole(tf.reduce_max(self._features(tokens), axis=1)))

    def loss(self, batch: Batch) -> tf.Tensor:
        """Returns the summed cross-entropy on the examples that `examples` made."""
        real, made = (
            tf.nn.sparse_softmax_cross_entropy_with_logits(
                batch[f"{name}_faults"], self.logits(batch[f"{name}_words"])
            )
            for name in ("screened", "generated")
        )
        # A few real turns call a colour by another's name. They must not teach that this is fine.
        is_clean = ~tf.reduce_any(batch["screened_words"][:, :, 1] == COLOUR, axis=1)
        counted = is_clean | (batch["screened_faults"] > 0)
        return tf.reduce_sum((tf.where(counted, real, 0.0) + made) * batch["real"])

    def examples(self, real: tf.Tensor, seed: tf.Tensor) -> Batch:
        """Alters some `real` turns, as `read` gave them, and draws as many generated ones."""

        def chance(share: float, shape: tf.Tensor, stream: int) -> tf.Tensor:
            return tf.random.stateless_uniform(shape, tf.random.fold_in(seed, stream)) < share

        tokens, kinds, unknown = real[:, :, 0], real[:, :, 1], self._tokenizer.unknown
        shape = tf.shape(tokens)
        mistyped = chance(_MISTYPED, shape, 0) & (tokens > STOP) & (kinds == KNOWN)
        real = tf.stack([tokens, tf.where(mistyped, CORRECTED, kinds)], axis=2)
        recoloured = tf.reduce_any(tokens[:, :, None] == self._values, 2)
        recoloured &= chance(_RECOLOURED, shape, 1)
        real = tf.where(recoloured[:, :, None], [unknown, COLOUR], real)

        pool, faults = self._generated
        drawn = tf.random.stateless_uniform(shape[:1], seed, 0, len(faults), tf.int32)
        made = tf.gather(pool, drawn)
        # Words that are not listed must be handled too, so some listed ones are made unknown.
        forgotten = chance(_FORGOTTEN, tf.shape(made)[:2], 2) & (made[:, :, 1] >= COLOUR)
        return {
            "screened_words": real,
            "screened_faults": Fault.UNKNOWN_WORD * tf.cast(tf.reduce_any(recoloured, 1), tf.int32),
            "generated_words": tf.where(forgotten[:, :, None], [unknown, UNKNOWN], made),
            "generated_faults": tf.gather(faults, drawn),
        }

    @cached_property
    def _generated(self) -> tuple[tf.Tensor, tf.Tensor]:
        texts, faults = zip(*unfollowable.sentences(self._world, TRAINING_SENTENCES), strict=True)
        with tf.init_scope():
            # A third go through the speller, as the real words that are not listed will.
            parts = texts[: len(texts) // 3], texts[len(texts) // 3 :]
            pool = tf.concat(
                [
                    self.read(tf.constant(x), _LONGEST, spare)
                    for x, spare in zip(parts, (False, True), strict=True)
                ],
                0,
            )
            is_whole = tf.reduce_any(pool[:, :, 0] == STOP, axis=1)
            return pool[is_whole], tf.constant(np.array(faults, np.int32))[is_whole]

    def _read(self, words: tf.Tensor, spare: bool = True) -> tf.Tensor:
        """Returns int32[words, 2]. With `spare`, an everyday word is not corrected."""
        tokenizer, listed = self._tokenizer, self.table.lookup(words)
        ids, exact = tokenizer.look_up(words), tokenizer.table.lookup(words)
        kinds = tf.where(ids == tokenizer.unknown, UNKNOWN, KNOWN)
        kinds = tf.where((ids < tokenizer.unknown) & (ids != exact), CORRECTED, kinds)
        is_spared = (listed != KNOWN) & spare
        ids = tf.where(is_spared, tf.where(listed == COLOUR, tokenizer.unknown, exact), ids)
        return tf.stack([tokenizer.rows(ids), tf.where(is_spared, listed, kinds)], axis=1)

    def _features(self, tokens: tf.Tensor) -> tf.Tensor:
        """Returns [batch, words, features], none of them negative, and 0 for padding."""
        present = tf.cast(tokens[:, :, :1] != PAD, tf.float32)
        words = (self.words(tokens[:, :, 0]) + self.kinds(tokens[:, :, 1])) * present
        near = on_tokens(self.near, _shifted(words, (-1, 0, 1))) * present
        wide = on_tokens(self.wide, _shifted(near, (-2, 0, 2))) * present
        return tf.concat([near, wide], axis=2)


def _shifted(values: tf.Tensor, offsets: tuple[int, ...]) -> tf.Tensor:
    """Joins the features at each offset: [batch, words, n] to [batch, words, offsets * n]."""
    most, count = max(offsets), tf.shape(values)[1]
    padded = tf.pad(values, [[0, 0], [most, most], [0, 0]])
    return tf.concat([padded[:, most + at : most + at + count] for at in offsets], axis=2)
