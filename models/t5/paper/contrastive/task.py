"""Trains T5 with the contrastive loss, over the steps that lead up to a labelled one."""

import keras
import tensorflow as tf

from worldstep.data.records.batches import Batch
from worldstep.data.records.manifest import Manifest
from worldstep.data.records.tokenizer import PAD
from worldstep.data.worlds.base import World
from worldstep.data.worlds.codecs.graph import string_table
from worldstep.models.policy import IMPOSSIBLE
from worldstep.models.t5.backbone import passes
from worldstep.models.t5.config import ContrastConfig, T5Config
from worldstep.models.t5.paper.contrastive.layer import NO_SENTENCE, Contrastive, Sentences
from worldstep.models.t5.paper.contrastive.sentence_encoder import Embedded
from worldstep.models.t5.paper.task import PaperTask
from worldstep.models.task import ForwardOutput, Totals


class ContrastiveT5Task(PaperTask):
    """An example at turn t also brings states 0 to t - 1, and so t pairs of adjacent states."""

    def __init__(
        self,
        config: T5Config,
        world: World,
        manifest: Manifest,
        contrast: ContrastConfig,
        embedded: Embedded,
    ) -> None:
        super().__init__(config, world, manifest)
        self._contrast, self._turns = contrast, manifest.longest["turns"]
        # A model that cannot yet write states would learn to spell out the instruction instead.
        self.penalty_start = contrast.start
        with tf.device("CPU"):
            self._vectors = tf.constant(embedded.vectors)
        self._ids = string_table({line: i for i, line in enumerate(embedded.lines)}, NO_SENTENCE)
        self._named_in_words = any(manifest.words[v] for group in world.symmetries for v in group)
        self.layer = Contrastive(
            contrast, self.text.longest_target, self.backbone.hidden_dim, embedded.vectors.shape[1]
        )
        self.network = keras.Model(name="contrastive_t5")
        self.network.parts, self.network.built = [self.backbone, self.layer], True

    @property
    def served(self) -> keras.Model:
        return self.backbone

    def examples(self, parsed: Batch) -> Batch:
        row, turn = tf.unstack(tf.cast(tf.where(parsed["labelled"] > 0), tf.int32), 2, axis=1)
        rows, turns = tf.shape(parsed["instructions"])[0], tf.shape(parsed["instructions"])[1]
        lengths = self.text.input_lengths(
            self.unpack(parsed["states"][:, 0]), parsed["instructions"]
        )
        before = self.text.target(self.unpack(tf.reshape(parsed["states"][:, :-1], [-1])))
        known = tf.pad(parsed["labelled"][:, :-1], [[0, 0], [1, 0]], constant_values=1)

        def up_to_turn(values: tf.Tensor, blank: int) -> tf.Tensor:
            """[examples, turns], from [rows, turns] of this batch's own width."""
            padded = tf.pad(tf.gather(values, row), [[0, 0], [0, self._turns - turns]])
            kept = tf.where(tf.range(self._turns) <= turn[:, None], padded, blank)
            return tf.ensure_shape(kept, [None, self._turns])

        # Row 0 of the table is all padding, for a state that is not labelled.
        places = known * tf.reshape(tf.range(rows * turns) + 1, [rows, turns])
        return super().examples(parsed) | {
            "known": tf.gather(tf.pad(before, [[1, 0], [0, 0]]), up_to_turn(places, 0)),
            "input_lengths": up_to_turn(lengths, 1),
            "said": up_to_turn(self._ids.lookup(parsed["instructions"]), NO_SENTENCE),
        }

    def collate(self, examples: Batch, length: tf.Tensor) -> Batch:
        joins = tf.range(tf.size(examples["real"])) % self._contrast.every == 0
        said = tf.where((joins & (examples["real"] > 0))[:, None], examples["said"], NO_SENTENCE)
        return super().collate(examples, length) | {
            "known": examples["known"],
            "input_lengths": examples["input_lengths"],
            "said": said,
            "vectors": tf.gather(self._vectors, tf.maximum(said, 0)),
        }

    def augment(self, batch: Batch, seed: tf.Tensor) -> Batch:
        names = ("inputs", "targets", "known")
        flat = {name: tf.reshape(batch[name], [tf.shape(batch[name])[0], -1]) for name in names}
        # An instruction's vector cannot be renamed, so its example must not be either.
        fixed = (batch["said"][:, :1] != NO_SENTENCE) & self._named_in_words
        return batch | {
            name: tf.reshape(tf.where(fixed, flat[name], renamed), keras.ops.shape(batch[name]))
            for name, renamed in super().augment(flat, seed).items()
        }

    def across_replicas(self, batch: Batch) -> Batch:
        context = tf.distribute.get_replica_context()
        ids, vectors = (context.all_gather(part, axis=0) for part in self._said(batch)[::-1])
        tokens = tf.cast(batch["targets"] != PAD, tf.float32) * batch["real"][:, None]
        tokens = context.all_reduce("sum", tf.reduce_sum(tokens))
        pairs = tf.math.count_nonzero(ids != NO_SENTENCE, dtype=tf.float32)
        # The step divides by the tokens of the global batch, and this loss is a mean over pairs.
        scale = tokens / tf.maximum(pairs, 1)
        return batch | {"all_said": ids, "all_vectors": vectors, "tokens_a_pair": scale}

    def forward_with_metrics(self, batch: Batch, training: bool) -> tuple[ForwardOutput, Totals]:
        output = self.forward(batch, training)
        before, after, format_loss = self._pairs(batch, training)
        said = self._said(batch)
        matches = self.layer(
            before, after, said, Sentences(batch["all_vectors"], batch["all_said"])
        )
        counted = tf.cast(said.ids != NO_SENTENCE, tf.float32)
        loss, right, missed = (tf.reduce_sum(tf.cast(x, tf.float32) * counted) for x in matches)
        weighted = self._contrast.weight * loss + self._contrast.reconstruction * missed
        return output, {
            "penalty": weighted * batch["tokens_a_pair"] + format_loss,
            "pairs": tf.reduce_sum(counted),
            "matched": right,
            "contrastive_loss": loss,
        }

    def _said(self, batch: Batch) -> Sentences:
        vectors, ids = (batch[name][:: self._contrast.every] for name in ("vectors", "said"))
        return Sentences(tf.reshape(vectors, [-1, vectors.shape[2]]), tf.reshape(ids, [-1]))

    def _pairs(self, batch: Batch, training: bool) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns the state vectors before and after each turn, each [rows * turns, width].

        The third result is the loss for writing unlabelled states out of format.
        """
        rows = {name: batch[name][:: self._contrast.every] for name in _CHAINED}
        states = [self._gold_state(rows["known"][:, 0])[:, None]]
        format_loss = tf.constant(0.0)
        if self._turns > 1:
            earlier, format_loss = self._earlier_states(rows, training)
            states.append(earlier)
        before = tf.concat(states, axis=1)  # [rows, turns, width]

        labelled = self._gold_state(rows["targets"])
        goes_on = tf.pad(rows["said"][:, 1:] != NO_SENTENCE, [[0, 0], [0, 1]])
        after = tf.where(goes_on[:, :, None], tf.pad(before[:, 1:], _ONE_MORE), labelled[:, None])
        flat = [-1, before.shape[2]]
        return tf.reshape(before, flat), tf.reshape(after, flat), format_loss

    def _earlier_states(self, rows: Batch, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns [rows, turns - 1, width], and a loss. Inputs are prefixes of the example's."""
        position = tf.range(tf.shape(rows["inputs"])[1])
        end = rows["input_lengths"][:, :-1, None] - 1
        inputs = tf.where(position == end, self.text.stop, PAD)
        inputs = tf.where(position < end, rows["inputs"][:, None], inputs)
        inputs = tf.reshape(inputs, [-1, keras.ops.shape(rows["inputs"])[1]])
        encoded = passes.encode(self.backbone, inputs, training)

        predicted, _ = self.generate(passes.Encoded(*map(tf.stop_gradient, encoded)))
        known = tf.reshape(rows["known"][:, 1:], [-1, self.text.longest_target])
        is_known = known[:, :1] != PAD
        tokens = tf.where(is_known, known, predicted)
        logits = passes.teacher_force(self.backbone, encoded, tokens, training)
        format_loss = tf.constant(0.0)
        if self.text.allowed is not None:
            # Otherwise the model may match an instruction by writing what is not a state.
            masked = tf.where(self.text.allowed, logits, IMPOSSIBLE)
            strays = tf.reduce_logsumexp(logits, axis=2) - tf.reduce_logsumexp(masked, axis=2)
            is_used = tf.reshape(rows["said"][:, 1:] != NO_SENTENCE, [-1, 1]) & ~is_known
            logits, format_loss = masked, tf.reduce_sum(tf.where(is_used, strays, 0.0))
        gold = tf.one_hot(tokens, self.backbone.vocabulary_size)
        states = self._state(tf.where(is_known[:, :, None], gold, tf.nn.softmax(logits)), tokens)
        return tf.reshape(states, [-1, self._turns - 1, states.shape[1]]), format_loss

    def _gold_state(self, tokens: tf.Tensor) -> tf.Tensor:
        return self._state(tf.one_hot(tokens, self.backbone.vocabulary_size), tokens)

    def _state(self, distributions: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        # The loss may change which tokens are written, but not what the tokens mean.
        embedding = tf.stop_gradient(self.backbone.token_embedding.embeddings.value)
        return self.layer.states(distributions, tokens != PAD, embedding)


_CHAINED = ("inputs", "targets", "known", "input_lengths", "said")
_ONE_MORE = [[0, 0], [0, 1], [0, 0]]
