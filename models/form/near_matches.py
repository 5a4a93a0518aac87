"""Finds the known value that a span most resembles, so that "portugese" can mean Portuguese."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from worldstep.data.worlds.codecs.graph_forms import normalised
from worldstep.models.form.words import Words, split_turns

_BUCKETS = 4096  # for hashing trigrams
LONGEST_MATCH = 6  # words in a span
_LEAST_SIMILAR = 0.45
_BLOCK = 256  # words that are compared with every value at once


class NearMatches(NamedTuple):
    """The best match among the spans that start at each word. Each field is int32[words]."""

    value: tf.Tensor  # its place among the known values, or 0 if there is none
    width: tf.Tensor
    similarity: tf.Tensor  # Dice's coefficient of their character trigrams, in percent


class NearMatcher:
    """`values` are the known values. The first stands for an unknown one, and is blank."""

    def __init__(self, values: Sequence[str]) -> None:
        words = split_turns(tf.fill([len(values)], ""), tf.constant(values))
        word, bucket = _trigrams(words)
        pairs = tf.stack([tf.gather(words.turn, word), bucket], 1)
        self._pairs = tf.cast(pairs, tf.int64).numpy()
        self._sizes = tf.math.bincount(pairs[:, 0], minlength=len(values), dtype=tf.float32).numpy()

    def __call__(self, words: Words) -> NearMatches:
        def of_block(start: tf.Tensor) -> tf.Tensor:
            block = Words(*(x[start : start + _BLOCK + LONGEST_MATCH] for x in words))
            return tf.stack(self._matches(block), 1)[:_BLOCK]

        starts, spec = (
            tf.range(0, tf.size(words.text), _BLOCK),
            tf.RaggedTensorSpec([None, 3], tf.int32, 0),
        )
        found = tf.map_fn(of_block, starts, parallel_iterations=1, fn_output_signature=spec)
        return NearMatches(*tf.unstack(found.values, 3, 1))

    def _matches(self, words: Words) -> NearMatches:
        count, (word, bucket) = tf.size(words.text), _trigrams(words)
        ones = tf.ones_like(word, tf.float32)
        bags = tf.minimum(tf.scatter_nd(tf.stack([bucket, word], 1), ones, [_BUCKETS, count]), 1)
        table = tf.SparseTensor(
            self._pairs, tf.ones(len(self._pairs)), [len(self._sizes), _BUCKETS]
        )
        shared = tf.transpose(tf.sparse.sparse_dense_matmul(table, bags))  # [words, values]
        # No span may cross from one speaker to the next.
        sizes = tf.where(
            words.end > words.start, tf.math.unsorted_segment_sum(ones, word, count), 1e6
        )
        opens = (shared > 0) & (sizes > 0)[:, None]
        shared = tf.pad(shared, [[0, LONGEST_MATCH], [0, 0]])
        sizes = tf.pad(sizes, [[0, LONGEST_MATCH]], constant_values=1e6)

        overlap, size, found = 0.0, 0.0, []
        for offset in range(LONGEST_MATCH):
            overlap = tf.minimum(overlap + shared[offset : offset + count], self._sizes)
            size += sizes[offset : offset + count, None]
            dice = tf.where(opens, 2 * overlap / (size + self._sizes + 1e-3), 0.0)
            # Of two good matches the longer wins, as "north american" does over "north".
            rank, value = (x[:, 0] for x in tf.math.top_k(dice * tf.sqrt(tf.sqrt(overlap))))
            found.append((rank, value, tf.gather(dice, value, batch_dims=1)))
        ranks, values, dices = (tf.stack(column, 1) for column in zip(*found, strict=True))
        best = tf.argmax(tf.where(dices >= _LEAST_SIMILAR, ranks, 0.0), 1, tf.int32)
        value, dice = (tf.gather(column, best, batch_dims=1) for column in (values, dices))
        near = tf.cast(dice >= _LEAST_SIMILAR, tf.int32)
        return NearMatches(near * value, best + 1, near * tf.cast(tf.round(100 * dice), tf.int32))


def _trigrams(words: Words) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the word and the bucket of each trigram. Punctuation has none."""
    plain = tf.strings.regex_replace(normalised(words.text), r"[^\pL\pN]", "")
    sizes = tf.where(words.end > words.start, tf.strings.length(plain, "UTF8_CHAR"), 0)
    places = tf.ragged.range(sizes, row_splits_dtype=tf.int32)
    word = places.value_rowids()
    marked = tf.gather(" " + plain + " ", word)
    trigrams = tf.strings.substr(marked, places.values, 3 + 0 * word, "UTF8_CHAR")
    # "18:30" is not a misspelling of "18:45", so a word with a digit matches only as a whole.
    numeric = tf.gather(tf.strings.regex_full_match(plain, r".*\pN.*"), word)
    trigrams = tf.where(numeric, marked + tf.as_string(places.values), trigrams)
    return word, tf.cast(tf.strings.to_hash_bucket_fast(trigrams, _BUCKETS), tf.int32)
