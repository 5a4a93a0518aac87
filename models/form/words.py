"""Splits turns into words inside a graph, and gives a key to every span that could be a value.

A key is a hash of what scoring compares, so the head finds equal values without seeing strings.
"""

from typing import NamedTuple

import tensorflow as tf
import tensorflow_text as text

from worldstep.data.worlds.codecs.graph_forms import SPACE, normalised
from worldstep.models.form.numbers import NUMBERS

UNSET, NO_KEY = 0, -1  # the key of an unset field, and of a span that cannot be a value
ASSISTANT, USER = 0, 1
STEP_WORDS = 80  # A longer turn is read in several steps.
NUMBER_WORDS = 3  # the longest span that is also read as a number
SHAPES = (r"\p{Lu}\p{Ll}.*", r"\p{Lu}+", r"\pN.*", r"[^\pL\pN]")  # Thai, THAI, 7 and a comma

_SPEAKERS = ("agent:", "user:")  # Each opens its speaker's words, and is never copied.
# Scripts that are written without spaces have a word for each character.
_LETTER = r"[^\PL\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_WORD = rf"\pN+(?:[.,]\pN+)*|{_LETTER}(?:{_LETTER}|[\pM\pN])*|[^{SPACE}]\pM*"
_WORD_BYTES = 200  # A longer word is not copied.
_BARRIER = " "  # No normalised text has a space, so one marks the spans that cross a speaker.


class Words(NamedTuple):
    """The words of several turns, in order. Each field is [words]."""

    text: tf.Tensor  # as typed, after a space if it had one before it
    turn: tf.Tensor
    step: tf.Tensor  # counted over all the turns
    speaker: tf.Tensor
    start: tf.Tensor  # in characters of the speaker's own text
    end: tf.Tensor  # equal to `start` for a word that cannot be copied


def split_turns(assistant: tf.Tensor, user: tf.Tensor) -> Words:
    """Takes string[turns] for each speaker. Every turn gets at least one step."""
    said = valid_text(tf.reshape(tf.stack([assistant, user], 1), [-1]))
    tokens = text.regex_split(said, _WORD, _WORD).with_row_splits_dtype(tf.int32)
    owner, values = tokens.value_rowids(), tokens.values
    sizes = tf.strings.length(values, "UTF8_CHAR")
    before = tf.pad(tf.cumsum(sizes), [[1, 0]])
    start = before[:-1] - tf.gather(before, tf.gather(tokens.row_splits, owner))
    is_space = tf.strings.regex_full_match(values, f"[{SPACE}]+")
    fits = tf.strings.length(values) <= _WORD_BYTES
    gap = tf.where(tf.pad(is_space, [[1, 0]])[:-1] | (start == 0), " ", "")
    columns = gap + tf.where(fits, values, "\u2026"), owner, start, start + tf.where(fits, sizes, 0)

    speakers = tf.range(tf.size(said))
    openings = " " + tf.gather(_SPEAKERS, speakers % 2), speakers, 0 * speakers, 0 * speakers
    kept = tf.where(~is_space)[:, 0]
    joined = [tf.concat([a, tf.gather(b, kept)], 0) for a, b in zip(openings, columns, strict=True)]
    order = tf.argsort(joined[1], stable=True)
    words, owner, start, end = (tf.gather(column, order) for column in joined)

    turn = owner // 2
    counts = tf.math.unsorted_segment_sum(tf.ones_like(turn), turn, tf.size(user))
    steps = -(-counts // STEP_WORDS)
    place = tf.range(tf.size(turn)) - tf.gather(tf.cumsum(counts, exclusive=True), turn)
    step = place // tf.gather(-(-counts // steps), turn)
    step += tf.gather(tf.cumsum(steps, exclusive=True), turn)
    return Words(words, turn, step, owner % 2, start, end)


def valid_text(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")


def key_of(texts: tf.Tensor) -> tf.Tensor:
    """Returns the int32 key of each value, which is `UNSET` for blank text."""
    plain = normalised(texts)
    return tf.where(plain == "", UNSET, _hashed(plain))


def shapes_of(words: Words) -> tf.Tensor:
    """Returns the place in `SHAPES` of each word, from 1, or else 0."""
    matches = [tf.strings.regex_full_match(words.text, f" ?{shape}") for shape in SHAPES]
    return tf.argmax(tf.cast(tf.stack([tf.zeros_like(matches[0]), *matches]), tf.int32), 0, "int32")


def widths(longest: int) -> list[int]:
    """Returns the words in each span that starts at a word: first as text, then as a number."""
    return [*range(1, longest + 1), *range(1, NUMBER_WORDS + 1)]


class SpanKeys:
    """Finds the key of each span of up to `longest` words."""

    def __init__(self, longest: int) -> None:
        self._longest = longest
        digits = tf.lookup.KeyValueTensorInitializer([*NUMBERS], [*map(str, NUMBERS.values())])
        self.table = tf.lookup.StaticHashTable(digits, "")

    def __call__(self, words: Words) -> tf.Tensor:
        """Returns int32[words, spans], in the order of `widths`."""
        plain = tf.where(words.end > words.start, normalised(words.text), _BARRIER)
        padded = tf.pad(plain, [[0, self._longest]], constant_values=_BARRIER)
        spans, count = [plain], tf.size(plain)
        for offset in range(1, self._longest):
            spans.append(spans[-1] + padded[offset : offset + count])
        numbers = self.as_numbers(tf.stack(spans[:NUMBER_WORDS], 1))
        # In "3-5", the dash is no minus sign.
        attached = (tf.strings.substr(words.text, 0, 1) == "-")[:, None]
        spelt = tf.concat([tf.stack(spans, 1), tf.where(attached, "", numbers)], 1)
        return tf.where(tf.strings.regex_full_match(spelt, "[^ ]+"), _hashed(spelt), NO_KEY)

    def as_numbers(self, plain: tf.Tensor) -> tf.Tensor:
        """Writes normalised text as JSON writes its number, or as "" if it is not one."""
        whole = r"\d{1,15}|[1-9]\d{0,2}(,\d{3}){1,4}"
        is_number = tf.strings.regex_full_match(plain, rf"-?({whole})(\.\d{{1,6}})?")
        digits = tf.where(is_number, plain, "")
        for pattern, rewrite in ((r",|\.0*$|(\.\d*[1-9])0+$", r"\1"), (r"^(-?)0+(\d)", r"\1\2")):
            digits = tf.strings.regex_replace(digits, pattern, rewrite)
        return tf.where(is_number, digits, self.table.lookup(plain))


def _hashed(plain: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.strings.to_hash_bucket_fast(plain, 2**31 - 2), tf.int32) + 1
