"""What every T5 task shares: the backbone, its training pass, and decoding in bounded memory."""

import abc
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from worldstep.data.errors import InputError
from worldstep.data.records.batches import Batch, read_records
from worldstep.data.records.manifest import Manifest
from worldstep.data.records.tokenizer import PAD, Tokenizer
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.models.t5.backbone import passes
from worldstep.models.t5.backbone.pretrained import empty_backbone, load_weights
from worldstep.models.t5.backbone.pretrained_files import PretrainedFiles
from worldstep.models.t5.backbone.scratch import rate_scales, scratch_backbone
from worldstep.models.t5.config import T5Config
from worldstep.models.task import ForwardOutput, InstructionTask

Written = tuple[tf.Tensor, tf.Tensor]  # string[inputs], and each text's log-probability

_TARGET_MULTIPLE = 8  # targets are padded to a multiple of this, to keep shapes few
_PRETRAINED_BATCH = 8  # episodes served at once, each with an input for every turn
_ATTENTION_CELLS = 4096**2  # inputs times tokens squared, that are decoded at once
_MOST_INPUTS = 1024  # that are decoded at once


class T5Task(InstructionTask):
    """Trains a T5 on `inputs` and `targets`. A subclass decides what those tokens say.

    Args:
        config: The model's settings.
        world: The world whose states it writes.
        source: A word tokenizer, to train from scratch, or the files of a pretrained T5.
        resource: The TensorFlow resource that looks tokens up, which the export must store.
    """

    acts = False
    input_limit: int

    def __init__(
        self, config: T5Config, world: BaseWorld, source: Tokenizer | PretrainedFiles, resource: Any
    ) -> None:
        super().__init__(world, source.words if isinstance(source, Tokenizer) else [], resource)
        dtype = "mixed_bfloat16" if config.precision == "bfloat16" else "float32"
        self.config, self.input_limit = config, config.max_input_tokens
        self.symmetries: list[list[int]] = []  # tokens that may be permuted
        self._rate_scales: dict[int, float] = {}
        if isinstance(source, Tokenizer):
            self.backbone = scratch_backbone(config, source.unknown + 1, dtype)
            self._rate_scales = rate_scales(self.backbone)
            groups = world.symmetries if config.permute and isinstance(world, World) else ()
            self.symmetries = [[source.ids[value] for value in group] for group in groups]
        else:
            self.backbone = empty_backbone(source, config.dropout, dtype)
            self.serving_batch = _PRETRAINED_BATCH
            if not config.random_weights:
                load_weights(self.backbone, source)
        self.network = self.backbone

    @abc.abstractmethod
    def token_counts(self, parsed: Batch) -> tf.Tensor:
        """Returns int32[records]: the most tokens that one turn of each record needs."""

    def check_records(self, root: str) -> list[str]:
        for split in Manifest.load(root).splits:
            for parsed in read_records(root, split, seed=0, endless=False):
                ids, counts = parsed["id"], self.token_counts(parsed)
                if (count := int(counts[(worst := tf.argmax(counts))])) > self.input_limit:
                    is_setting = self.input_limit == self.config.max_input_tokens
                    raise InputError(
                        f"episode {ids[worst].numpy().decode()!r} of {split} is {count:,} tokens "
                        f"long, and this model reads at most {self.input_limit:,}; shorten the "
                        f"episode{' or raise model.max_input_tokens' * is_setting}"
                    )
        return []

    def collate(self, examples: Batch, length: tf.Tensor) -> Batch:
        targets = examples["targets"]
        longest = tf.reduce_max(tf.math.count_nonzero(targets, axis=1, dtype=tf.int32))
        return {
            "inputs": examples["inputs"][:, :length],
            "targets": targets[:, : -(-longest // _TARGET_MULTIPLE) * _TARGET_MULTIPLE],
        }

    def augment(self, batch: Batch, seed: tf.Tensor) -> Batch:
        """Renames interchangeable values at random, alike in all of an example's tokens."""
        for index, group in enumerate(self.symmetries):
            ids = tf.constant(group)
            shape = [tf.shape(batch["inputs"])[0], len(group)]
            noise = tf.random.stateless_uniform(shape, tf.random.fold_in(seed, index))
            shift = tf.gather(ids, tf.argsort(noise)) - ids  # [batch, values]
            batch = {
                name: tokens
                + tf.reduce_sum(tf.where(tokens[..., None] == ids, shift[:, None], 0), 2)
                for name, tokens in batch.items()
            }
        return batch

    def encode(self, inputs: tf.Tensor, training: bool) -> passes.Encoded:
        return passes.encode(self.backbone, inputs, training)

    def forward(self, batch: Batch, training: bool) -> ForwardOutput:
        encoded = self.encode(batch["inputs"], training)
        logits = passes.teacher_force(self.backbone, encoded, batch["targets"], training)
        return ForwardOutput(logits, batch["targets"], batch["targets"] != PAD)

    def word_weights(self) -> list[keras.Variable]:
        return [self.backbone.token_embedding.embeddings] if self.words else []

    def learning_rate_scale(self, variable: keras.Variable) -> float:
        return self._rate_scales.get(id(variable), 1.0)


def write_in_batches(lengths: tf.Tensor, write: Callable[[tf.Tensor], Written]) -> Written:
    """Calls `write` with indices into `lengths`, longest first, in batches of bounded memory."""
    order = tf.argsort(lengths, direction="DESCENDING", stable=True)

    def write_batch(*done: tf.Tensor) -> Any:
        start = tf.size(done[0])
        longest = lengths[order[start]]
        size = tf.clip_by_value(_ATTENTION_CELLS // longest // longest, 1, _MOST_INPUTS)
        found = write(order[start : start + size])
        return [tf.concat(pair, 0) for pair in zip(done, found, strict=True)]

    written, score = tf.while_loop(
        lambda written, _: tf.size(written) < tf.size(lengths),
        write_batch,
        [tf.zeros([0], tf.string), tf.zeros([0])],
        shape_invariants=[tf.TensorShape([None])] * 2,
    )
    back = tf.math.invert_permutation(order)
    return tf.gather(written, back), tf.gather(score, back)


def repeated_over_padding(first: tf.Tensor, states: tf.Tensor, asked: tf.Tensor) -> tf.Tensor:
    """Gives each turn that was not `asked` the state before it. `first` is string[batch]."""
    turn = tf.where(asked, tf.range(tf.shape(asked)[1]) + 1, 0)
    latest = tf.transpose(tf.scan(tf.maximum, tf.transpose(turn)))
    return tf.gather(tf.concat([first[:, None], states], axis=1), latest, batch_dims=1)
