"""T5 reads the first state and instructions 1 to i, and writes state i. Steps are independent."""

import tensorflow as tf

from worldstep.data.episode import NO_STATE
from worldstep.data.records import tfrecord
from worldstep.data.records.batches import Batch, length_buckets
from worldstep.data.records.manifest import Manifest
from worldstep.data.records.tokenizer import PAD
from worldstep.data.worlds.base import World
from worldstep.data.worlds.layout import Row
from worldstep.models.t5.backbone import passes
from worldstep.models.t5.backbone.decoding import generate
from worldstep.models.t5.backbone.pretrained_files import PretrainedFiles
from worldstep.models.t5.config import T5Config
from worldstep.models.t5.paper.paper_text import PaperText
from worldstep.models.t5.paper.text_format import TextFormat
from worldstep.models.t5.paper.word_text import WordText
from worldstep.models.t5.task import T5Task, Written, repeated_over_padding, write_in_batches
from worldstep.models.task import Answers

_SCRATCH_INPUT_LIMIT = 4096  # tokens, unless training had a longer input


class PaperTask(T5Task):
    """The paper's format for a row of slots, either from scratch or from a pretrained T5."""

    world: World

    def __init__(self, config: T5Config, world: World, manifest: Manifest) -> None:
        config.check_world(world)
        layout = world.layout
        assert isinstance(layout, Row)
        self.text: TextFormat
        if config.pretrained:
            pretrained = PretrainedFiles(config.pretrained)
            self.text = PaperText(world, layout, pretrained, config.max_input_tokens)
            super().__init__(config, world, pretrained, self.text.resource)
        else:
            self.text = words = WordText(world, layout, manifest, config)
            super().__init__(config, world, words.tokenizer, words.resource)
            self.input_limit = max(_SCRATCH_INPUT_LIMIT, words.longest_input)
        self._slots = layout.slots

    def token_counts(self, parsed: Batch) -> tf.Tensor:
        first = self.unpack(parsed["states"][:, 0])
        return self.text.input_lengths(first, parsed["instructions"])[:, -1]

    def accepts(self, state: tf.Tensor, instructions: tf.Tensor) -> tf.Tensor:
        return self.text.input_lengths(state, instructions)[:, -1] <= self.input_limit

    def examples(self, parsed: Batch) -> Batch:
        where = tf.where(parsed["labelled"] > 0)
        inputs = self.text.inputs(
            self.unpack(parsed["states"][:, 0]), parsed["instructions"], where
        )
        length = tf.cast(inputs.row_lengths(), tf.int32)
        gold = self.unpack(tf.gather_nd(parsed["states"][:, 1:], where))
        return {
            "inputs": inputs.to_tensor(PAD, shape=[None, self.text.longest_input]),
            "targets": self.text.target(gold),
            "length": length,
            "slots": tf.fill(tf.shape(length), self._slots),
        }

    def bucket_lengths(self) -> list[int]:
        return length_buckets(self.text.longest_input, smallest=20)

    def follow(
        self, state: tf.Tensor, instructions: tf.Tensor, wanted: tf.Tensor, greedy: tf.Tensor
    ) -> Answers:
        asked = wanted & (instructions != "")
        where, size = tf.where(asked), tf.shape(instructions, tf.int64)
        written, score = write_in_batches(
            tf.gather_nd(self.text.input_lengths(state, instructions), where),
            lambda rows: self._write(self.text.inputs(state, instructions, tf.gather(where, rows))),
        )
        states = tf.scatter_nd(where, written, size)
        return Answers(
            repeated_over_padding(self.codec.format(state), states, asked),
            tf.fill(size, ""),
            tf.exp(tf.scatter_nd(where, score, size)),
        )

    def generate(self, encoded: passes.Encoded) -> tuple[tf.Tensor, tf.Tensor]:
        return generate(self.backbone, encoded, self.text.longest_target, self.text.stop)

    def unpack(self, packed: tf.Tensor) -> tf.Tensor:
        return tfrecord.unpack(packed, 1, self._slots, len(self.world.fields))[:, 0]

    def _write(self, inputs: tf.RaggedTensor) -> Written:
        """Returns each input's state as text, or NO_STATE, and its log-probability."""
        tokens, score = self.generate(self.encode(inputs.to_tensor(PAD), False))
        state, parses = self.text.parse(tokens)
        parses &= self.codec.spellable(state) & self.world.valid(state)
        return tf.where(parses, self.codec.format(state), NO_STATE), score
