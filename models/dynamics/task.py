"""Feeds a learned world the (state, action, next state) triples in the records."""

import tensorflow as tf

from worldstep.data.records import tfrecord
from worldstep.data.records.batches import Batch
from worldstep.data.worlds.base import END
from worldstep.data.worlds.codecs.graph import string_table
from worldstep.models.dynamics.world import LearnedWorld
from worldstep.models.task import ForwardOutput, TeacherForcedTask


class DynamicsTask(TeacherForcedTask):
    """Trains the dynamics model. An example is exact if the whole next state is right."""

    shuffle_buffer = 20_000

    world: LearnedWorld

    def __init__(self, world: LearnedWorld) -> None:
        super().__init__(world, words=[])
        self._learned, self.network = world, world.network
        self._action_ids = string_table({n: i for i, n in enumerate(world.action_names)}, END)

    def examples(self, parsed: Batch) -> Batch:
        where = tf.where(parsed["action_counts"] > 0)
        names = tf.strings.split(tf.gather_nd(parsed["actions"], where), ",")
        turn, done = names.value_rowids(), tf.ragged.range(names.row_lengths()).values
        seen = tf.gather_nd(parsed["states"], where) + tf.gather_nd(parsed["steps"], where)
        slots = tf.gather(parsed["slots"], tf.gather(where[:, 0], turn))
        size = slots * len(self.world.fields)
        return {
            "pair": tf.strings.substr(
                tf.gather(seen, turn), tf.cast(done, tf.int32) * size, 2 * size
            ),
            "action": self._action_ids.lookup(names.values),
            "length": tf.ones_like(slots),
            "slots": slots,
        }

    def bucket_lengths(self) -> list[int]:
        return [1]

    def collate(self, examples: Batch, length: tf.Tensor) -> Batch:
        pair = tfrecord.unpack(examples["pair"], 2, examples["slots"][0], len(self.world.fields))
        return {"before": pair[:, 0], "action": examples["action"], "after": pair[:, 1]}

    def forward(self, batch: Batch, training: bool) -> ForwardOutput:
        logits = self._learned.logits(batch["before"], batch["action"])
        targets = tf.reshape(batch["after"], [tf.shape(logits)[0], -1])
        logits = tf.reshape(logits, [tf.shape(logits)[0], -1, logits.shape[3]])
        return ForwardOutput(logits, targets, tf.ones_like(targets, tf.bool))
