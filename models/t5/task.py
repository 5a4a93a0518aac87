"""T5 reads the first state and instructions 1 to i, and writes state i. Steps are independent."""

import keras
import tensorflow as tf

from worldstep.data import records
from worldstep.data.batches import Batch, length_buckets
from worldstep.data.episode import NO_STATE
from worldstep.data.manifest import Manifest
from worldstep.data.tokenizer import PAD, STOP, Tokenizer
from worldstep.data.worlds.base import World
from worldstep.models.t5.config import T5Config
from worldstep.models.t5.decoding import generate, token_logits
from worldstep.models.t5.scratch import rate_scales, scratch_backbone
from worldstep.models.t5.state_tokens import StateTokens, state_words
from worldstep.models.task import Answers, Forced, Task

_TARGET_MULTIPLE = 8  # targets are padded to a multiple of this, to keep shapes few


class T5Task(Task):
    acts = False

    def __init__(self, config: T5Config, world: World, manifest: Manifest) -> None:
        layout = config.check_world(world)
        # Numbered marks let "undo step 2" find its turn. Turns past those of training share one.
        marks = [f"<turn {turn + 1}>" for turn in range(manifest.longest["turns"])]
        reserved = [*marks, *state_words(world, layout)]
        tokenizer = Tokenizer(manifest.words, world.phrases, reserved, config.min_word_count)
        super().__init__(world, tokenizer)
        self.network = scratch_backbone(config, tokenizer.unknown + 1)
        self.state_tokens = StateTokens(world, layout, tokenizer)
        self._marks = [tokenizer.ids[mark] for mark in marks]
        self._slots = layout.slots
        self._rate_scales = rate_scales(self.network)
        self._symmetries = world.symmetries if config.permute else ()
        said = manifest.longest["episode"] + manifest.longest["turns"]
        self._longest_input = self.state_tokens.longest + said + 1

    def examples(self, parsed: Batch) -> Batch:
        where = tf.where(parsed["labelled"] > 0)
        first = self._unpack(parsed["states"][:, 0])
        inputs = self.inputs(first, parsed["instructions"], where)
        length = tf.cast(inputs.row_lengths(), tf.int32)
        gold = self._unpack(tf.gather_nd(parsed["states"][:, 1:], where))
        return {
            "inputs": inputs.to_tensor(PAD, shape=[None, self._longest_input]),
            "targets": self.state_tokens.target(gold),
            "length": length,
            "slots": tf.fill(tf.shape(length), self._slots),
        }

    def padded_lengths(self) -> list[int]:
        return length_buckets(self._longest_input, smallest=20)

    def collate(self, examples: Batch, length: tf.Tensor) -> Batch:
        targets = examples["targets"]
        longest = tf.reduce_max(tf.math.count_nonzero(targets, axis=1, dtype=tf.int32))
        return {
            "inputs": examples["inputs"][:, :length],
            "targets": targets[:, : -(-longest // _TARGET_MULTIPLE) * _TARGET_MULTIPLE],
        }

    def augment(self, batch: Batch, seed: tf.Tensor) -> Batch:
        """Renames interchangeable values at random, alike in an example's input and its target."""
        for index, values in enumerate(self._symmetries):
            ids = tf.constant([self.tokenizer.ids[value] for value in values])
            shape = [tf.shape(batch["inputs"])[0], len(values)]
            noise = tf.random.stateless_uniform(shape, tf.random.fold_in(seed, index))
            shift = tf.gather(ids, tf.argsort(noise)) - ids  # [batch, values]
            batch = {
                name: tokens
                + tf.reduce_sum(tf.where(tokens[..., None] == ids, shift[:, None], 0), 2)
                for name, tokens in batch.items()
            }
        return batch

    def force(self, batch: Batch, training: bool, compiled: bool) -> Forced:
        targets = batch["targets"]
        outputs = self.network(
            {
                "encoder_token_ids": batch["inputs"],
                "encoder_padding_mask": tf.cast(batch["inputs"] != PAD, tf.int32),
                "decoder_token_ids": tf.pad(targets[:, :-1], [[0, 0], [1, 0]], constant_values=PAD),
                "decoder_padding_mask": tf.ones_like(targets),
            },
            training=training,
        )
        logits = token_logits(self.network, outputs["decoder_sequence_output"])
        return Forced(logits, targets, targets != PAD)

    def follow(
        self, state: tf.Tensor, instructions: tf.Tensor, wanted: tf.Tensor, greedy: tf.Tensor
    ) -> Answers:
        asked = wanted & (instructions != "")
        where = tf.where(asked)
        written, score = tf.cond(
            tf.size(where) > 0,
            lambda: self._write(self.inputs(state, instructions, where)),
            lambda: (tf.zeros([0], tf.string), tf.zeros([0])),
        )
        size = tf.shape(instructions, tf.int64)
        states = tf.scatter_nd(where, written, size)
        # A padding turn repeats the state before it.
        turn = tf.where(asked, tf.range(tf.shape(asked)[1]) + 1, 0)
        latest = tf.transpose(tf.scan(tf.maximum, tf.transpose(turn)))
        states = tf.concat([self.codec.format(state)[:, None], states], axis=1)
        return Answers(
            tf.gather(states, latest, batch_dims=1),
            tf.fill(size, ""),
            tf.exp(tf.scatter_nd(where, score, size)),
        )

    def rate_scale(self, variable: keras.Variable) -> float:
        return self._rate_scales.get(id(variable), 1.0)

    def inputs(
        self, state: tf.Tensor, instructions: tf.Tensor, where: tf.Tensor
    ) -> tf.RaggedTensor:
        """For each (row, turn) of `where`: the row's state, and its instructions so far."""
        row, turn = where[:, 0], where[:, 1]
        flat = tf.reshape(instructions, [-1])
        number = tf.cumsum(tf.cast(instructions != "", tf.int32), axis=1, exclusive=True)
        marks = tf.gather(
            self._marks, tf.minimum(tf.reshape(number, [-1, 1]), len(self._marks) - 1)
        )
        sentences = tf.concat([marks, self.tokenizer.tokenize(flat)], axis=1)

        turns = tf.shape(instructions, tf.int64)[1]
        so_far = tf.ragged.range(row * turns, row * turns + turn + 1)
        so_far = tf.ragged.boolean_mask(so_far, tf.gather(flat != "", so_far))
        said = tf.gather(sentences, so_far).merge_dims(1, 2)
        stop = tf.fill([tf.size(row), 1], STOP)
        return tf.concat([tf.gather(self.state_tokens.encode(state), row), said, stop], axis=1)

    def _write(self, inputs: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each input's state as text, or NO_STATE if T5 wrote none, and its log-probability."""
        tokens, score = generate(self.network, inputs.to_tensor(PAD), self.state_tokens.longest + 1)
        state, parses = self.state_tokens.decode(tokens)
        parses &= self.codec.spellable(state) & self.world.valid(state)
        return tf.where(parses, self.codec.format(state), NO_STATE), score

    def _unpack(self, packed: tf.Tensor) -> tf.Tensor:
        return records.unpack(packed, 1, self._slots, len(self.world.fields))[:, 0]
