"""Trains and decodes any policy: a model that follows an instruction by acting in the world."""

from dataclasses import replace

import keras
import tensorflow as tf

from worldstep.data.episode import NO_STATE
from worldstep.data.errors import InputError
from worldstep.data.records import tfrecord
from worldstep.data.records.batches import Batch, length_buckets
from worldstep.data.records.manifest import Manifest
from worldstep.data.records.tokenizer import PAD, START, STOP, Tokenizer
from worldstep.data.worlds.base import END, World
from worldstep.data.worlds.codecs.graph import string_table
from worldstep.data.worlds.layout import Row
from worldstep.models.decoding.multi_turn import decode_episode
from worldstep.models.decoding.rollout import Rollout
from worldstep.models.decoding.samplers import BeamSampler, GreedySampler
from worldstep.models.decoding.steps import Steps
from worldstep.models.policy import NO_ACTION, Cache, Policy, TurnHistory, mask_illegal
from worldstep.models.task import Answers, ForwardOutput, InstructionTask


class PolicyTask(InstructionTask):
    """Trains a policy on gold actions, and decodes by running it in the world.

    Args:
        world: It supplies the legal actions and the next states.
        tokenizer: It turns instructions into the policy's token ids.
        policy: The network.
        manifest: The summary of the prepared records, which gives the padded lengths.
        beam: The beam width in decoding.
    """

    acts = True

    world: World

    def __init__(
        self,
        world: World,
        tokenizer: Tokenizer,
        policy: Policy,
        manifest: Manifest,
        beam: int = 1,
    ) -> None:
        super().__init__(world, tokenizer.words, tokenizer.table)
        self.tokenizer = tokenizer
        for split in ("train", "dev"):
            if not manifest.splits[split]["acted"]:
                raise InputError(
                    f"this model learns from actions, and no turn of {split} has any: give "
                    "'actions', or label the states on both sides of a turn"
                )
        self.network = self.policy = policy
        self.resources += world.learned_variables()
        self._longest_turn = manifest.longest["actions"]
        self._words = manifest.longest["instruction"] + 2
        cap = max(world.max_actions, self._longest_turn)
        self.rollout = Rollout(policy, world, GreedySampler(), cap)
        self._beam, self.serving_batch = beam, policy.serving_batch
        self._action_ids = string_table({n: i for i, n in enumerate(world.action_names)}, END)

        # Keras makes weights on first use, which must not be inside a loop.
        state = tf.constant(world.parse(world.example_state)[None])
        cache = policy.begin(self.tokens(tf.constant([""])), state, training=False)
        policy.step(cache, policy.observe(cache, state), tf.constant([NO_ACTION]), False)
        policy.built = True

    def examples(self, parsed: Batch) -> Batch:
        where = tf.where(parsed["action_counts"] != tfrecord.UNKNOWN_COUNT)
        counts = tf.gather_nd(parsed["action_counts"], where)
        return {
            "instruction": tf.gather_nd(parsed["instructions"], where),
            "packed_states": tf.gather_nd(parsed["states"], where)
            + tf.gather_nd(parsed["steps"], where),
            "actions": tf.gather_nd(parsed["actions"], where),
            "length": tf.minimum(counts + 1, self.rollout.cap),  # with END, unless the cap ends it
            "slots": tf.gather(parsed["slots"], where[:, 0]),
        }

    def bucket_lengths(self) -> list[int]:
        return length_buckets(min(self._longest_turn + 1, self.rollout.cap), smallest=4)

    def collate(self, examples: Batch, length: tf.Tensor) -> Batch:
        layout = self.world.layout
        slots = layout.slots if isinstance(layout, Row) else examples["slots"][0]
        shape = tf.stack([tf.shape(examples["actions"])[0], length])
        names = tf.strings.split(examples["actions"], ",").to_tensor("", shape=shape)
        return {
            "tokens": self.tokens(examples["instruction"], self._words),
            "states": tfrecord.unpack(
                examples["packed_states"], length, slots, len(self.world.fields)
            ),
            "actions": self._action_ids.lookup(names),
            "length": examples["length"],
        }

    def forward(self, batch: Batch, training: bool) -> ForwardOutput:
        policies = self.policy.ensemble_members() if training else [self.policy]
        passes = [
            self.teacher_forced(policy, self.first_cache(policy, batch, training), batch, training)
            for policy in policies
        ]
        return ForwardOutput(*(tf.concat(parts, axis=1) for parts in zip(*passes, strict=True)))

    def first_cache(self, policy: Policy, batch: Batch, training: bool) -> Cache:
        past = TurnHistory(*map(batch.get, TurnHistory._fields))
        encoded = policy.encode_instruction(batch["tokens"], training)
        return policy.start_turn(encoded, batch["states"][:, 0], past, training)

    def teacher_forced(
        self, policy: Policy, cache: Cache, batch: Batch, training: bool
    ) -> ForwardOutput:
        actions, states = batch["actions"], batch["states"]
        size, steps, slots, fields = keras.ops.shape(states)
        previous = tf.pad(actions[:, :-1], [[0, 0], [1, 0]], constant_values=NO_ACTION)
        previous = tf.minimum(previous, len(self.world.actions) - 1)  # Rejection is no action.
        logits = policy.teacher_forced_logits(cache, states, previous, batch["length"], training)
        choices = logits.shape[2]
        legal = self.world.legal(tf.reshape(states, [-1, slots, fields]))
        logits = mask_illegal(tf.reshape(logits, [-1, choices]), legal)
        loss_mask = tf.range(steps)[None, :] < batch["length"][:, None]
        return ForwardOutput(tf.reshape(logits, [size, steps, choices]), actions, loss_mask)

    def follow(
        self, state: tf.Tensor, instructions: tf.Tensor, wanted: tf.Tensor, greedy: tf.Tensor
    ) -> Answers:
        return self.answer(state, instructions, wanted, greedy, tf.constant(False))[0]

    def answer(
        self,
        state: tf.Tensor,
        instructions: tf.Tensor,
        wanted: tf.Tensor,
        greedy: tf.Tensor,
        refusing: tf.Tensor,
    ) -> tuple[Answers, tf.Tensor]:
        shape, steps = tf.shape(instructions), self.split(instructions)
        if steps is None:
            steps = Steps.of(tf.reshape(instructions, [-1]), tf.ones(shape, tf.int32))
        texts = tf.gather_nd(steps.texts, steps.places)
        objections = tf.where(refusing & (texts != ""), self.objections(texts), "")
        # An instruction is refused whole, for the first objection to any of its steps.
        order = tf.where(objections != "", tf.range(tf.size(texts)), tf.size(texts))
        first = tf.math.unsorted_segment_min(order, steps.owners, tf.size(instructions))
        objection = tf.gather(tf.pad(objections, [[0, 1]], constant_values=""), first)
        texts = tf.where(tf.gather(objection, steps.owners) == "", texts, "")
        steps = steps._replace(texts=tf.tensor_scatter_nd_update(steps.texts, steps.places, texts))

        answers, refusals = self._decode(state, steps, greedy, refusing)
        answers, objection = steps.merged(answers, shape), tf.reshape(objection, shape)
        reasons = tf.gather(["", *self.policy.reasons], steps.of_last(refusals, shape))
        reasons = tf.where(objection != "", objection, reasons)
        return answers._replace(
            actions=tf.where(reasons == "", answers.actions, ""),
            confidence=tf.where(reasons == "", answers.confidence, 0.0),
        ), reasons

    def split(self, instructions: tf.Tensor) -> Steps | None:
        """Splits string[batch, turns] into steps, or returns None if each is always one step."""
        return None

    def objections(self, texts: tf.Tensor) -> tf.Tensor:
        """Says why each of string[steps] is refused for its words alone, or gives "" for it."""
        return tf.zeros_like(texts)

    def _decode(
        self, state: tf.Tensor, steps: Steps, greedy: tf.Tensor, refusing: tf.Tensor
    ) -> tuple[Answers, tf.Tensor]:
        """Returns each step's answer and what `Policy.refusal` gave, all [batch, steps]."""
        rollout = replace(self.rollout, refusing=refusing)
        if self._beam > 1:
            rollout = replace(rollout, sampler=BeamSampler(tf.where(greedy, 1, self._beam)))
        if self.policy.any_size and self._longest_turn < rollout.cap:  # It has learned to stop.
            # A turn on a grid of twice the example's side may take twice as many actions.
            layout = self.world.layout
            usual, _ = layout.extent(layout.slots_in(self.world.example_state))
            side = tf.maximum(layout.extent(tf.shape(state)[1])[0], usual)
            rollout = replace(rollout, cap=rollout.cap * side // usual)
        # Each of these is [steps * batch, ...].
        decoded = decode_episode(rollout, self.tokens, state, steps.texts, steps.continuing())
        acted = tf.where(decoded.actions != END)
        names = tf.gather(self.world.action_names, tf.gather_nd(decoded.actions, acted))
        rows = tf.shape(decoded.actions)[0]
        found = (
            self.codec.format_predicted(decoded.state, NO_STATE),
            tf.strings.unsorted_segment_join(names, acted[:, 0], rows, separator=","),
            tf.exp(decoded.log_probability),
            decoded.refusal,
        )
        shape = tf.reverse(tf.shape(steps.texts), [0])
        *answers, refusals = (tf.transpose(tf.reshape(values, shape)) for values in found)
        return Answers(*answers), refusals

    def word_weights(self) -> list[keras.Variable]:
        return [
            weight for policy in self.policy.ensemble_members() for weight in policy.word_weights()
        ]

    def learning_rate_scale(self, variable: keras.Variable) -> float:
        return self.policy.learning_rate_scale(variable)

    def tokens(self, instructions: tf.Tensor, length: int | None = None) -> tf.Tensor:
        """Returns int32[batch, length]: each instruction's ids, between START and STOP."""
        distinct, which = tf.unique(instructions)
        edge = tf.ones([tf.size(distinct), 1], tf.int32)
        ids = tf.concat([START * edge, self.tokenizer.tokenize(distinct), STOP * edge], axis=1)
        return tf.gather(ids.to_tensor(PAD, shape=[None, length]), which)
