"""Gives the pointer each turn with its history, and applies its data augmentation."""

from collections import Counter
from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf

from worldstep.data.episode import SYNTHETIC
from worldstep.data.errors import InputError
from worldstep.data.generators.scone.unfollowable import Fault, has_sentences
from worldstep.data.records import tfrecord
from worldstep.data.records.batches import Batch, length_buckets, read_records
from worldstep.data.records.manifest import Manifest
from worldstep.data.records.tokenizer import STOP
from worldstep.data.worlds.arrays import either
from worldstep.data.worlds.base import World
from worldstep.models.compact.config import PointerConfig
from worldstep.models.compact.ensemble import Ensemble
from worldstep.models.compact.negatives import Negatives
from worldstep.models.compact.pointer import Pointer
from worldstep.models.compact.pointer_tokenizer import PointerTokenizer
from worldstep.models.compact.row_tables import RowTables
from worldstep.models.compact.screener import Screener
from worldstep.models.compact.segmenter import Segmenter
from worldstep.models.decoding.steps import Steps
from worldstep.models.policy import NO_ACTION
from worldstep.models.policy_task import PolicyTask
from worldstep.models.task import ForwardOutput, Totals

_MOST_RECALLED = 32  # turns, in training
_PREVIOUS_TOKENS = 20  # of the previous instruction, which only the segmenter learns from


class PointerTask(PolicyTask):
    """Builds an ensemble of pointers, and adds the earlier turns to each example."""

    def __init__(self, config: PointerConfig, world: World, manifest: Manifest) -> None:
        tables = RowTables(world)
        tokenizer = PointerTokenizer(config, tables, manifest.words)
        turns = min(_MOST_RECALLED, max(manifest.longest["turns"], config.history + 1))
        self._pointers = [
            Pointer(config, tables, tokenizer, turns, f"pointer_{i}") for i in range(config.members)
        ]
        policy = Ensemble(self._pointers)
        self.segmenter = policy.segmenter = Segmenter(tokenizer, world)
        self.screener = policy.screener = Screener(tokenizer, world)
        self._config, self._tables = config, tables
        # The pointer counts a turn's actions only up to the world's limit. With a higher cap it
        # could not tell when to stop, so one long turn would spoil all the others.
        self._has_long_turns = manifest.longest["actions"] > world.max_actions
        longest = Counter(manifest.longest)
        longest["actions"] = min(longest["actions"], world.max_actions)
        super().__init__(world, tokenizer, policy, replace(manifest, longest=longest), config.beam)
        self.resources += [tokenizer.speller.table] if tokenizer.speller else []
        self.resources += [self.screener.table]
        self._screens = config.screen and has_sentences(world)
        self._negatives = Negatives(tables, tokenizer)
        # Where a turn can take several actions, the policy itself learns to follow several steps.
        self._segments = config.segment and self.rollout.cap == 1
        self._last_kept = STOP + len(tables.names)  # word dropout spares the names of values

    def word_weights(self) -> list[keras.Variable]:
        return [
            *super().word_weights(),
            self.segmenter.words.embeddings,
            self.screener.words.embeddings,
        ]

    def check_records(self, root: str) -> list[str]:
        if not self._has_long_turns:
            return []
        world, records = self.world, read_records(root, "train", seed=0, endless=False)
        counts = np.concatenate([parsed["action_counts"].numpy().ravel() for parsed in records])
        long, acted = (counts > world.max_actions).sum(), (counts > 0).sum()
        found = (
            f"{long:,} of train's {acted:,} turns take more actions than {world.name}'s "
            f"max_actions, which is {world.max_actions}"
        )
        if 2 * long > acted:
            raise InputError(f"{found}. Raise it, or give each step as a turn of its own")
        advice = "so the pointer does not learn from them. Give each step as a turn of its own."
        return [f"{found}, {advice}"] if long else []

    def forward_with_metrics(self, batch: Batch, training: bool) -> tuple[ForwardOutput, Totals]:
        losses = [self.segmenter.loss(batch)] if training and self._segments else []
        if training and self._screens:
            losses += [self.screener.loss(batch)]
            if self._segments:  # "Remove the first and the second" must reach the screener whole.
                is_several = tf.cast(batch["generated_faults"] == Fault.SEVERAL, tf.float32)
                made = batch["generated_words"][:, :, 0], is_several * batch["real"]
                losses += [self.segmenter.loss_if_whole(*(each[::4] for each in made))]
        extra = {"penalty": tf.add_n(losses)} if losses else {}
        return self.forward(batch, training), extra

    def split(self, instructions: tf.Tensor) -> Steps | None:
        return self.segmenter.split(instructions) if self._segments else None

    def objections(self, texts: tf.Tensor) -> tf.Tensor:
        return self.screener.objections(texts) if self._screens else super().objections(texts)

    def examples(self, parsed: Batch) -> Batch:
        """Adds the history. If a turn is one action, buckets go by the instruction's length."""
        counts = parsed["action_counts"]
        counts = tf.where(counts > self.rollout.cap, tfrecord.UNKNOWN_COUNT, counts)
        examples = super().examples(parsed | {"action_counts": counts})
        examples["steps"] = examples["length"]
        if self.rollout.cap == 1:
            words = self.tokenizer.tokenize(examples["instruction"]).row_lengths()
            examples["length"] = tf.cast(words, tf.int32) + 2

        where = tf.cast(tf.where(counts != tfrecord.UNKNOWN_COUNT), tf.int32)
        # The generator's turns that change nothing are impossible. Like any that is refused, they
        # are no part of the history.
        is_generated = tf.strings.regex_full_match(parsed["id"], f"{SYNTHETIC}-train-[0-9]+")
        refused = tf.cast(is_generated[:, None] & (parsed["action_counts"] == 0), tf.int32)
        steps_before = tf.gather_nd(tf.cumsum(1 - refused, axis=1, exclusive=True), where)
        turn = (
            steps_before[:, None] - 1 - tf.range(self.policy.history_length)
        )  # [examples, history]
        rows, order = where[:, :1] + 0 * turn, tf.argsort(refused, stable=True)
        earlier = tf.stack([rows, tf.gather_nd(order, tf.stack([rows, tf.maximum(turn, 0)], 2))], 2)
        # A turn whose actions are withheld looks like one that did nothing.
        first = tf.strings.regex_replace(tf.gather_nd(parsed["actions"], earlier), ",.*", "")
        said = tf.gather_nd(parsed["instructions"], earlier[:, 0])
        return examples | {
            "refused": tf.gather_nd(refused, where),
            "previous": tf.where(turn[:, 0] >= 0, said, ""),
            "past_states": tf.where(turn >= 0, tf.gather_nd(parsed["states"], earlier), ""),
            "past_actions": tf.where(turn >= 0, self._action_ids.lookup(first), NO_ACTION),
        }

    def bucket_lengths(self) -> list[int]:
        if self.rollout.cap > 1:
            return super().bucket_lengths()
        return length_buckets(self._words, smallest=9, growth=1.5)

    def collate(self, examples: Batch, length: tf.Tensor) -> Batch:
        single = self.rollout.cap == 1
        batch = super().collate(examples | {"length": examples["steps"]}, 1 if single else length)
        if single:
            batch["tokens"] = batch["tokens"][:, :length]
        shape = [self.policy.history_length, self._tables.slots, len(self.world.fields)]
        past = tfrecord.unpack(tf.reshape(examples["past_states"], [-1]), 1, *shape[1:])
        unjoined = tf.pad(batch["tokens"], [[0, 0], [0, _PREVIOUS_TOKENS]])
        if self._screens:  # `augment` replaces these four.
            words = self.screener.read(examples["instruction"], tf.shape(batch["tokens"])[1])
            for name in ("screened", "generated"):
                batch |= {f"{name}_words": words, f"{name}_faults": 0 * batch["length"]}
        return batch | {
            "refused": examples["refused"],
            "joined_tokens": unjoined,  # `augment` replaces these two.
            "joined_begins": tf.zeros_like(unjoined, tf.float32),
            "previous": self.tokens(examples["previous"], _PREVIOUS_TOKENS),
            "past_states": tf.reshape(past, [-1, *shape]),
            "past_actions": examples["past_actions"],
        }

    def augment(self, batch: Batch, seed: tf.Tensor) -> Batch:
        """Applies mirroring and word dropout, and turns some examples into negatives."""

        def uniform(shape: tf.Tensor, stream: int) -> tf.Tensor:
            return tf.random.stateless_uniform(shape, tf.random.fold_in(seed, stream))

        config, rows = self._config, tf.shape(batch["length"])
        if config.mirror and self.world.mirror_words:
            ordering = np.isin([*self.tokenizer.words, ""], self.world.order_words)
            known = tf.minimum(batch["tokens"], self.tokenizer.unknown)
            flips = (uniform(rows, 0) < 0.5) & ~tf.reduce_any(tf.gather(ordering, known), axis=1)
            mirrored = self._mirrored(batch)
            batch = batch | {n: either(flips, new, batch[n]) for n, new in mirrored.items()}
        if self._screens:
            batch |= self.screener.examples(batch["screened_words"], tf.random.fold_in(seed, 7))
        tokens = batch["tokens"]
        dropped = (uniform(tf.shape(tokens), 1) < config.word_dropout) & (tokens > self._last_kept)
        tokens = tf.where(dropped, self.tokenizer.unknown, tokens)
        if self._segments:
            batch |= self.segmenter.joined(batch["previous"], tokens, tf.random.fold_in(seed, 3))

        # A negative's target is the reject logit. A beam can then drop a state to which the next
        # instruction does not apply, and an instruction that is impossible is refused.
        other = tf.roll(tokens, 1, axis=0)
        turn = tokens, batch["states"][:, 0], batch["actions"][:, 0]
        shares = [
            (config.misfits, other),
            (
                0.35 * config.impossible,
                self._negatives.absent_value(*turn, tf.random.fold_in(seed, 4)),
            ),
            (
                0.35 * config.impossible,
                self._negatives.illegal_number(*turn, tf.random.fold_in(seed, 5)),
            ),
            (0.3 * config.impossible, self._negatives.nonsense(other, tf.random.fold_in(seed, 6))),
        ]
        draw, altered = uniform(rows, 2), tokens
        for share, wrong in shares:
            altered, draw = either((draw >= 0) & (draw < share), wrong, altered), draw - share
        negative = tf.reduce_any(altered != tokens, axis=1) | (batch["refused"] > 0)
        return batch | {
            "tokens": altered,
            "actions": tf.where(negative[:, None], len(self.world.actions), batch["actions"]),
            "length": tf.where(negative, 1, batch["length"]),
        }

    def _mirrored(self, batch: Batch) -> Batch:
        words = np.arange(self.tokenizer.unknown + 1, dtype=np.int32)
        for pair in self.world.mirror_words:
            ids = [self.tokenizer.ids[word] for word in pair]
            words[ids] = ids[::-1]
        mirror_of = tf.constant([NO_ACTION, *self._tables.mirrored])
        tokens, unknown = batch["tokens"], self.tokenizer.unknown
        return {
            "tokens": tf.where(
                tokens > unknown, tokens, tf.gather(words, tf.minimum(tokens, unknown))
            ),
            "states": tf.reverse(batch["states"], [2]),
            "actions": tf.gather(mirror_of, batch["actions"] + 1),
            "past_states": tf.reverse(batch["past_states"], [2]),
            "past_actions": tf.gather(mirror_of, batch["past_actions"] + 1),
        }
