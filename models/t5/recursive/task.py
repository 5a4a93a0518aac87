"""A T5 whose inputs and targets are built as strings, and only then turned into tokens."""

import abc
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from worldstep.data.episode import NO_STATE
from worldstep.data.records.batches import Batch, length_buckets, read_records
from worldstep.data.records.manifest import Manifest
from worldstep.data.records.tokenizer import PAD
from worldstep.data.worlds.base import BaseWorld, with_rules
from worldstep.models.t5.backbone import passes
from worldstep.models.t5.backbone.decoding import generate
from worldstep.models.t5.backbone.pretrained_files import PretrainedFiles
from worldstep.models.t5.backbone.word_pieces import PIECE_BYTES
from worldstep.models.t5.config import T5Config
from worldstep.models.t5.recursive.notation import RowEntries, notation_for
from worldstep.models.t5.recursive.vocabulary import Vocabulary, WordPieces
from worldstep.models.t5.recursive.words import RowWords, TextWords
from worldstep.models.t5.task import T5Task, Written, write_in_batches
from worldstep.models.task import Answers

FAILED = -np.inf  # the log-probability of a turn for which the model wrote nothing readable

_SPARE_TOKENS = 32  # an output may be this much longer than its input and two long states


class Pairs(NamedTuple):
    """One example for each labelled turn of some records. Every field is [examples]."""

    rows: tf.Tensor  # the record that it comes from
    inputs: tf.Tensor  # spelled by the vocabulary, as are the targets
    targets: tf.Tensor


class TextToTextTask(T5Task):
    """Chooses a notation and a vocabulary. A subclass decides what an input holds."""

    def __init__(self, config: T5Config, world: BaseWorld, manifest: Manifest) -> None:
        self.notation = notation_for(world, manifest, spoken=bool(config.pretrained))
        self.vocabulary: Vocabulary
        if config.pretrained:
            self.vocabulary = WordPieces(PretrainedFiles(config.pretrained))
        elif isinstance(self.notation, RowEntries):
            self.vocabulary = RowWords(config, with_rules(world), manifest, self.notation)
        else:
            self.vocabulary = TextWords(config, manifest)
        super().__init__(config, world, self.vocabulary.source, self.vocabulary.resource)
        self._extra_tokens = 2 * manifest.longest["state"] + _SPARE_TOKENS

    @abc.abstractmethod
    def pairs(self, parsed: Batch) -> Pairs:
        """Returns the examples of a batch of parsed records."""

    def check_records(self, root: str) -> list[str]:
        def writable(parsed: Batch) -> tf.Tensor:
            return self.vocabulary.can_write(*self.pairs(parsed)[1:])

        super().check_records(root)
        found = np.concatenate([*map(writable, read_records(root, "dev", seed=0, endless=False))])
        if found.all():
            return []
        needs = f"{(~found).sum():,} of dev's {len(found):,} labelled turns need"
        if self.config.pretrained:
            return [f"{needs} a character or a line break that this pretrained T5 cannot write."]
        return [
            f"{needs} a word that is not in their input, and that train does not teach. Only a "
            "pretrained model can write such a word; see model.pretrained."
        ]

    def examples(self, parsed: Batch) -> Batch:
        _, inputs, targets = self.pairs(parsed)
        # In one call, so that an unknown word gets the same number on both sides.
        tokens, count = self._tokens(tf.concat([inputs, targets], 0)), tf.size(inputs)
        length = tf.cast(tokens.row_lengths()[:count], tf.int32)
        padded = tokens.to_tensor(PAD, shape=[None, self.input_limit])
        return {
            "inputs": padded[:count],
            "targets": padded[count:],
            "length": length,
            "slots": tf.ones_like(length),
        }

    def answer(
        self,
        state: tf.Tensor,
        instructions: tf.Tensor,
        wanted: tf.Tensor,
        greedy: tf.Tensor,
        refusing: tf.Tensor,
    ) -> tuple[Answers, tf.Tensor]:
        """Nothing follows from a first state that the model cannot read, not even a guess."""
        found = self.follow(state, instructions, wanted, greedy)
        lost = ~self.notation.write(state)[1][:, None] & (instructions != "")
        states, sure = tf.where(lost, NO_STATE, found.states), tf.where(lost, 0.0, found.confidence)
        return Answers(states, found.actions, sure), tf.where(lost, self.notation.expects, "")

    def bucket_lengths(self) -> list[int]:
        return length_buckets(self.input_limit, smallest=20, growth=1.2)

    def collate(self, examples: Batch, length: tf.Tensor) -> Batch:
        return self.vocabulary.finish(super().collate(examples, length))

    def augment(self, batch: Batch, seed: tf.Tensor) -> Batch:
        other_seed = tf.random.fold_in(seed, len(self.symmetries))
        return self.vocabulary.finish(super().augment(batch, seed), other_seed)

    def encode(self, inputs: tf.Tensor, training: bool) -> passes.Encoded:
        return passes.encode(self.backbone, inputs, training, self.vocabulary.segments(inputs))

    def stored_states(self, packed: tf.Tensor) -> tf.Tensor:
        """Returns the states of records, string[...], as the model sees them."""
        written, _ = self.notation.write(self.notation.unpack(tf.reshape(packed, [-1])))
        return tf.reshape(self.notation.shown(written), tf.shape(packed))

    def spell_instructions(self, texts: tf.Tensor) -> tf.Tensor:
        """Spells string[...]. A text that is cut here is refused anyway, and would be costly."""
        flat = tf.strings.substr(tf.reshape(texts, [-1]), 0, self.input_limit * PIECE_BYTES + 1)
        return tf.reshape(self.vocabulary.instruction(flat), tf.shape(texts))

    def count_tokens(self, spelled: tf.Tensor) -> tf.Tensor:
        """Counts the tokens of string[...], without the stop token."""
        counts = self.vocabulary.tokenize(tf.reshape(spelled, [-1])).row_lengths()
        # One enormous word is one token, but it too must be refused.
        by_bytes = tf.strings.length(spelled) // (PIECE_BYTES // 2)
        return tf.maximum(tf.reshape(tf.cast(counts, tf.int32), tf.shape(spelled)), by_bytes)

    def write(self, inputs: tf.Tensor) -> Written:
        """Decodes spelled inputs. A score is FAILED if the input is too long or the output bad."""
        lengths = self.count_tokens(inputs) + 1
        where = tf.where(lengths <= self.input_limit)
        fitting = tf.gather_nd(inputs, where)
        written, score = write_in_batches(
            tf.gather_nd(lengths, where), lambda rows: self._write(tf.gather(fitting, rows))
        )
        return (
            tf.tensor_scatter_nd_update(tf.zeros_like(inputs), where, written),
            tf.tensor_scatter_nd_update(tf.fill(tf.shape(inputs), FAILED), where, score),
        )

    def _write(self, spelled: tf.Tensor) -> Written:
        inputs = self.vocabulary.finish({"inputs": self._tokens(spelled).to_tensor(PAD)})["inputs"]
        length = tf.minimum(tf.shape(inputs)[1] + self._extra_tokens, self.input_limit)
        stop = self.vocabulary.stop
        tokens, score = generate(self.backbone, self.encode(inputs, False), length, stop)
        text, readable = self.vocabulary.decode(tokens, inputs, spelled)
        return text, tf.where(readable & tf.reduce_any(tokens == stop, axis=1), score, FAILED)

    def _tokens(self, spelled: tf.Tensor) -> tf.RaggedTensor:
        stop = tf.fill([tf.size(spelled), 1], self.vocabulary.stop)
        return tf.concat([self.vocabulary.tokenize(spelled), stop], axis=1)
