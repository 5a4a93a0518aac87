"""Trains the relational policy, with a loss on its referent, and states its limits."""

import tensorflow as tf

from worldstep.data.errors import InputError
from worldstep.data.records import tfrecord
from worldstep.data.records.batches import Batch, read_records
from worldstep.data.records.manifest import Manifest
from worldstep.data.records.tokenizer import STOP
from worldstep.data.worlds.base import World
from worldstep.models.compact.config import RelationalConfig
from worldstep.models.compact.grid_features import occupied
from worldstep.models.compact.grid_task import GridTask
from worldstep.models.compact.referent import MAX_OBJECTS, by_layer
from worldstep.models.compact.relational import Relational
from worldstep.models.task import ForwardOutput, Totals

MAX_COMMAND_WORDS = 80

_REFERENT_WEIGHT = 10.0  # It is one choice, against about as many actions in a turn.


class RelationalTask(GridTask):
    policy: Relational
    limits = f"{MAX_OBJECTS} objects in a scene, and {MAX_COMMAND_WORDS} words in a command"

    def __init__(self, config: RelationalConfig, world: World, manifest: Manifest) -> None:
        super().__init__(Relational, config, world, manifest)
        self._supervised = config.supervise_referent

    def forward_with_metrics(self, batch: Batch, training: bool) -> tuple[ForwardOutput, Totals]:
        cache = self.first_cache(self.policy, batch, training)
        output = self.teacher_forced(self.policy, cache, batch, training)
        if not self._supervised:
            return output, {}
        losses = -tf.reduce_sum(self._where_walk_ends(batch) * cache["log_chances"], axis=1)
        return output, {"penalty": _REFERENT_WEIGHT * tf.reduce_sum(losses * batch["real"])}

    def accepts(self, state: tf.Tensor, instructions: tf.Tensor) -> tf.Tensor:
        words = tf.math.count_nonzero(self.tokens(tf.reshape(instructions, [-1])) > STOP, axis=1)
        longest = tf.reduce_max(tf.reshape(words, tf.shape(instructions)), axis=1)
        objects = tf.math.count_nonzero(tf.reduce_any(by_layer(self.world, state) > 0, 2), axis=1)
        return (longest <= MAX_COMMAND_WORDS) & (objects <= MAX_OBJECTS)

    def check_records(self, root: str) -> list[str]:
        def first_refused(parsed: Batch) -> tf.Tensor:
            slots, fields = tf.reduce_max(parsed["slots"]), len(self.world.fields)
            state = tfrecord.unpack(parsed["states"][:, 0], 1, slots, fields)[:, 0]
            return tf.boolean_mask(parsed["id"], ~self.accepts(state, parsed["instructions"]))

        for split in Manifest.load(root).splits:
            for ids in read_records(root, split, seed=0, endless=False).map(first_refused):
                for name in ids.numpy()[:1]:
                    place = f"episode {name.decode()!r} of {split}"
                    raise InputError(f"{place} passes this model's limit of {self.limits}")
        return super().check_records(root)

    def _where_walk_ends(self, batch: Batch) -> tf.Tensor:
        """Marks the first cell, [batch, slots], of the object that the gold actions end on."""
        last = tf.gather(batch["states"], batch["length"] - 1, batch_dims=1)
        before, after = (occupied(self.world, state) for state in (batch["states"][:, 0], last))
        return tf.cast(before & (~after | (last[:, :, -2] > 0)), tf.float32)
