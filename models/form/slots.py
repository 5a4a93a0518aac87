"""A form as the head sees it: a key for each slot, with its age and how sure it is."""

from typing import NamedTuple

import tensorflow as tf

OLDEST = 5  # Values and words that are older than this many steps count as equally old.


class Slots(NamedTuple):
    """Each field is [rows, slots]."""

    keys: tf.Tensor
    ages: tf.Tensor  # 1 if the last step wrote the slot, and so on up to `OLDEST`
    log_probs: tf.Tensor  # that the slot was rightly written, and rightly kept ever since

    @staticmethod
    def given(keys: tf.Tensor) -> "Slots":
        """Values that come from the caller are old, and certain."""
        return Slots(keys, OLDEST + tf.zeros_like(keys), tf.zeros_like(keys, tf.float32))

    def edited(self, keys: tf.Tensor, chance: tf.Tensor, unchanged: tf.Tensor) -> "Slots":
        """`chance` is that of each new value, and `unchanged` that of each old one."""
        kept = tf.equal(keys, self.keys)
        log_probs = tf.math.log(tf.maximum(tf.where(kept, unchanged, chance), 1e-9))
        return Slots(
            keys,
            tf.where(kept, tf.minimum(self.ages + 1, OLDEST), 1),
            log_probs + tf.where(kept, self.log_probs, 0.0),
        )
