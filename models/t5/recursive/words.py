"""Vocabularies with one token for each word, for a T5 that is trained from scratch."""

import abc
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from worldstep.data.records import pieces
from worldstep.data.records.batches import Batch
from worldstep.data.records.manifest import Manifest
from worldstep.data.records.tokenizer import PAD, STOP, Tokenizer, split_words
from worldstep.data.worlds.base import World
from worldstep.data.worlds.codecs.graph_entries import find
from worldstep.models.t5.config import T5Config
from worldstep.models.t5.recursive import segments
from worldstep.models.t5.recursive.notation import Checked, RowEntries
from worldstep.models.t5.recursive.placeholders import with_placeholders
from worldstep.models.t5.recursive.vocabulary import Vocabulary

PLACEHOLDERS = 24  # the most distinct unknown words of one input that can be copied

_MOST_STEP_MARKERS = 50
_VALUE_DROPOUT = 0.2  # the chance that training hides a word of the states, to teach copying


class Words(Vocabulary):
    """An unknown word becomes one of `placeholders` tokens, or else the unknown token."""

    source: Tokenizer
    stop = STOP
    state_marker, instruction_marker, earlier_marker = "<state>", "<instruction>", "<earlier>"

    def __init__(
        self, config: T5Config, manifest: Manifest, reserved: Sequence[str], placeholders: int
    ) -> None:
        # Steps past those of training share the last marker.
        steps = min(manifest.longest["turns"], _MOST_STEP_MARKERS)
        self._steps = [f"<step{number + 1}>" for number in range(steps)]
        self._sections = [self.state_marker, self.instruction_marker, self.earlier_marker]
        spare = [f"<word{number + 1}>" for number in range(placeholders)]
        self._markers = [*self._sections, *self._steps, *segments.TOKENS]
        reserved = [*self._markers, *spare, *reserved]
        self.source = Tokenizer(manifest.words, (), reserved, config.min_word_count)
        self.resource = self.source.table
        self._placeholders = [self.source.ids[word] for word in spare]
        # By token: the chance that training hides it. A placeholder is always drawn afresh.
        self._dropout = np.full(self.source.unknown + 1, config.word_dropout, np.float32)
        self._dropout[: 1 + max(self.source.ids[word] for word in reserved)] = 0
        self._dropout[self._placeholders] = 1

    @abc.abstractmethod
    def _text(self, words: tf.Tensor) -> tf.Tensor:
        """Inverts `state`, given string[batch, words] that is padded with empty strings."""

    def step_marker(self, number: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._steps, tf.clip_by_value(number, 1, len(self._steps)) - 1)

    def tokenize(self, spelled: tf.Tensor) -> tf.RaggedTensor:
        """Each unknown word gets a number of its own past the vocabulary, until `finish`."""
        words = pieces.split(spelled)
        ids, unknown = self.source.table.lookup(words.values), self.source.unknown
        return words.with_values(
            tf.where(ids == unknown, unknown + 1 + tf.unique(words.values).idx, ids)
        )

    def finish(self, batch: Batch, seed: tf.Tensor | None = None) -> Batch:
        return with_placeholders(batch, self._placeholders, self._dropout, seed)

    def decode(self, tokens: tf.Tensor, inputs: tf.Tensor, spelled: tf.Tensor) -> Checked:
        words = ["" if index in (PAD, STOP) else w for index, w in enumerate(self.source.words)]
        is_word = ~np.isin([*words, ""], [*self._markers, "<start>"])
        is_word[[*self._placeholders, -1]] = False
        is_placeholder = np.isin(np.arange(len(is_word)), self._placeholders)

        same = tokens[:, :, None] == inputs[:, None, :]  # [batch, tokens, input tokens]
        copied = tf.gather(is_placeholder, tokens) & tf.reduce_any(same, axis=2)
        given = pieces.split(spelled).to_tensor("", shape=tf.shape(inputs))
        originals = tf.gather(given, tf.argmax(same, axis=2), batch_dims=1)
        text = self._text(tf.where(copied, originals, tf.gather([*words, ""], tokens)))
        return text, tf.reduce_all(tf.gather(is_word, tokens) | copied, axis=1)

    def can_write(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        words = pieces.split(targets)
        known = self.source.table.lookup(words.values) != self.source.unknown
        return tf.reduce_all(words.with_values(known | (find(words, pieces.split(inputs)) >= 0)), 1)

    def _segments(
        self, inputs: tf.Tensor, slots: Sequence[str], key_end: str = "", entry_end: str = ""
    ) -> list[tf.Tensor]:
        markers = segments.Markers(
            self.instruction_marker, self._sections, self._steps, slots, key_end, entry_end
        )
        return segments.segments(inputs, self.source, markers)


class RowWords(Words):
    """A slot's number is one marker, and instructions lose their case and punctuation."""

    def __init__(
        self, config: T5Config, world: World, manifest: Manifest, notation: RowEntries
    ) -> None:
        self._slots = [f"<slot{label[:-1]}>" for label in notation.brief.labels]
        values = [word for words in notation.brief.words for word in words]
        values += [value for group in world.symmetries for value in group]
        mirrored = [word for pair in world.mirror_words for word in pair]
        super().__init__(config, manifest, [*self._slots, *values, *mirrored], placeholders=0)
        self._phrases = world.phrases

    def instruction(self, text: tf.Tensor) -> tf.Tensor:
        return tf.strings.reduce_join(split_words(text, self._phrases), 1, separator=" ")

    def state(self, written: tf.Tensor) -> tf.Tensor:
        return tf.strings.regex_replace(written, "(?:^|;) ?([0-9]+):", r" <slot\1>")

    def segments(self, inputs: tf.Tensor) -> list[tf.Tensor]:
        return self._segments(inputs, self._slots)

    def _text(self, words: tf.Tensor) -> tf.Tensor:
        joined = tf.strings.reduce_join(words, 1, separator=" ")
        return tf.strings.regex_replace(joined, " ?<slot([0-9]+)>", r";\1:")


class TextWords(Words):
    """Words and symbols that give the text back exactly. Unknown words can be copied."""

    def __init__(self, config: T5Config, manifest: Manifest) -> None:
        marks = [pieces.CAPITAL, pieces.CAPITALS, pieces.KEY_END, pieces.ENTRY_END, ":"]
        super().__init__(config, manifest, marks, PLACEHOLDERS)
        for word, index in self.source.ids.items():
            if word in manifest.state_words and word.isalnum():
                self._dropout[index] = max(_VALUE_DROPOUT, config.word_dropout)

    def instruction(self, text: tf.Tensor) -> tf.Tensor:
        return pieces.to_pieces(text)

    def state(self, written: tf.Tensor) -> tf.Tensor:
        return pieces.to_pieces(written)

    def segments(self, inputs: tf.Tensor) -> list[tf.Tensor]:
        return self._segments(inputs, (), pieces.KEY_END, pieces.ENTRY_END)

    def _text(self, words: tf.Tensor) -> tf.Tensor:
        return pieces.from_pieces(words)
