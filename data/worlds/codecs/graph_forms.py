"""Compares forms inside a graph, as `forms.py` does on the host."""

from typing import NamedTuple

import tensorflow as tf
import tensorflow_text as text

from worldstep.data.worlds.entries import TYPOGRAPHY

SPACE = r"\s\pZ\p{Cc}"  # the inside of a character class


def normalised(texts: tf.Tensor) -> tf.Tensor:
    folded = text.case_fold_utf8(texts)
    for pattern, plain in (*TYPOGRAPHY, (f"[{SPACE}]+", "")):
        folded = tf.strings.regex_replace(folded, pattern, plain)
    return folded


class Entries(NamedTuple):
    """The items of several forms. Each field is [items]."""

    row: tf.Tensor
    path: tf.Tensor
    text: tf.Tensor

    def spelt(self) -> tf.Tensor:
        return self.path + "=" + normalised(self.text)


def joined(row: tf.Tensor, entries: tf.Tensor, rows: tf.Tensor | int) -> tf.Tensor:
    """Returns one string for each form, whatever the order of its entries.

    They are joined in the order of their hashes, as a graph cannot sort strings.
    """
    order = tf.argsort(tf.strings.to_hash_bucket_fast(entries, 2**62))
    entries, row = tf.gather(entries, order), tf.gather(row, order)
    return tf.strings.unsorted_segment_join(entries, row, rows, " ")
