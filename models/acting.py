"""Trains and decodes any policy: a model that follows an instruction by acting in the world."""

import keras
import tensorflow as tf

from worldstep.data import records
from worldstep.data.batches import Batch, length_buckets
from worldstep.data.errors import InputError
from worldstep.data.manifest import Manifest
from worldstep.data.tokenizer import PAD, START, STOP, Tokenizer
from worldstep.data.worlds.base import END, World
from worldstep.data.worlds.graph_codec import string_table
from worldstep.data.worlds.spelling import Row
from worldstep.models.policy import IMPOSSIBLE, NO_ACTION, Memory, Policy, distinct_rows
from worldstep.models.rollout import Rollout
from worldstep.models.search import Beam, Greedy
from worldstep.models.task import Answers, Forced, Task


class ActingTask(Task):
    acts = True

    def __init__(
        self, world: World, tokenizer: Tokenizer, policy: Policy, manifest: Manifest, beam: int = 1
    ) -> None:
        super().__init__(world, tokenizer)
        for split in ("train", "dev"):
            if not manifest.splits[split]["acted"]:
                raise InputError(
                    f"this model learns from actions, and no turn of {split} has any: give "
                    "'actions', or label the states on both sides of a turn"
                )
        self.network = self.policy = policy
        self._longest_turn = manifest.longest["actions"]
        self._words = manifest.longest["instruction"] + 2
        cap = max(world.max_actions, self._longest_turn)
        self.rollout = Rollout(policy, world, Beam(beam) if beam > 1 else Greedy(), cap)
        self._action_ids = string_table({n: i for i, n in enumerate(world.action_names)}, END)

        # Keras makes weights on first use, which must not be inside a loop.
        state = tf.constant(world.parse(world.example_state)[None])
        memory = policy.begin(self.tokens(tf.constant([""])), state, training=False)
        _, changed = policy.step(
            memory, policy.view(memory, state), tf.constant([NO_ACTION]), False
        )
        self._changing = list(changed)
        policy.built = True

    def examples(self, parsed: Batch) -> Batch:
        where = tf.where(parsed["action_counts"] != records.UNKNOWN_COUNT)
        counts = tf.gather_nd(parsed["action_counts"], where)
        return {
            "instruction": tf.gather_nd(parsed["instructions"], where),
            "seen": tf.gather_nd(parsed["states"], where) + tf.gather_nd(parsed["steps"], where),
            "actions": tf.gather_nd(parsed["actions"], where),
            "length": tf.minimum(counts + 1, self.rollout.cap),  # with END, unless the cap ends it
            "slots": tf.gather(parsed["slots"], where[:, 0]),
        }

    def padded_lengths(self) -> list[int]:
        return length_buckets(min(self._longest_turn + 1, self.rollout.cap), smallest=4)

    def collate(self, examples: Batch, length: tf.Tensor) -> Batch:
        layout = self.world.layout
        slots = layout.slots if isinstance(layout, Row) else examples["slots"][0]
        shape = tf.stack([tf.shape(examples["actions"])[0], length])
        names = tf.strings.split(examples["actions"], ",").to_tensor("", shape=shape)
        return {
            "tokens": self.tokens(examples["instruction"], self._words),
            "states": records.unpack(examples["seen"], length, slots, len(self.world.fields)),
            "actions": self._action_ids.lookup(names),
            "length": examples["length"],
        }

    def force(self, batch: Batch, training: bool, compiled: bool) -> Forced:
        """Looks at all the recorded states at once, so training never has to run the world."""
        actions = batch["actions"]
        size, steps, slots, fields = keras.ops.shape(batch["states"])
        states = tf.reshape(tf.transpose(batch["states"], [1, 0, 2, 3]), [-1, slots, fields])
        previous = tf.pad(tf.transpose(actions)[:-1], [[1, 0], [0, 0]], constant_values=NO_ACTION)
        memory = self.policy.begin(batch["tokens"], batch["states"][:, 0], training)

        seen = {"previous": previous}  # each [steps, batch, ...]
        if self.policy.recursive:
            if compiled:
                views = self.policy.look(states, training)
            else:
                distinct, index = distinct_rows(states)
                views = tf.gather(self.policy.look_at_similar(distinct, training), index)
            seen["view"] = tf.reshape(views, [steps, size, *keras.ops.shape(views)[1:]])

        def step(carry: tuple[tf.Tensor, Memory], now: dict[str, tf.Tensor]) -> object:
            view = now["view"] if self.policy.recursive else memory["first_view"]
            return self.policy.step(memory | carry[1], view, now["previous"], training)

        # Only what changes is carried, so that the loop does not save the rest at every step.
        start = tf.zeros([size, len(self.world.actions)]), {n: memory[n] for n in self._changing}
        logits, _ = tf.scan(step, seen, start)
        legal = tf.reshape(self.world.legal(states), tf.shape(logits))
        logits = tf.transpose(tf.where(legal, logits, IMPOSSIBLE), [1, 0, 2])
        return Forced(logits, actions, tf.range(steps)[None, :] < batch["length"][:, None])

    def follow(self, state: tf.Tensor, instructions: tf.Tensor, wanted: tf.Tensor) -> Answers:
        blank = tf.fill(tf.shape(state)[:1], "")
        certain = tf.ones_like(blank, tf.float32)

        def turn(carry: tuple[tf.Tensor, Answers], said: tf.Tensor) -> object:
            rows, idle = tf.where(said != ""), (carry[0], blank, certain)

            def act() -> tuple[tf.Tensor, ...]:
                results = self._act(tf.gather_nd(carry[0], rows), tf.gather_nd(said, rows))
                pairs = zip(idle, results, strict=True)
                return tuple(tf.tensor_scatter_nd_update(old, rows, new) for old, new in pairs)

            after, actions, confidence = tf.cond(tf.size(rows) > 0, act, lambda: idle)
            return after, Answers(self.codec.format(after), actions, confidence)

        start = state, Answers(blank, blank, certain)
        _, answers = tf.scan(turn, tf.transpose(instructions), start)
        return Answers(*(tf.transpose(values) for values in answers))

    def _act(self, state: tf.Tensor, said: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """One turn's last state, comma-joined actions and probability."""
        result = self.rollout.finish(self.tokens(said), state)
        names = tf.gather(self.world.action_names, result.actions)
        taken = tf.ragged.boolean_mask(names, result.actions != END)
        joined = tf.strings.reduce_join(taken, axis=1, separator=",")
        return result.state, joined, tf.exp(result.log_probability)

    def tokens(self, instructions: tf.Tensor, length: int | None = None) -> tf.Tensor:
        ids = self.tokenizer.tokenize(instructions)
        edge = tf.ones([tf.shape(instructions)[0], 1], tf.int32)
        return tf.concat([START * edge, ids, STOP * edge], axis=1).to_tensor(
            PAD, shape=[None, length]
        )
