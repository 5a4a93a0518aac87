"""The likelihood of a conversation's labels, however few of its steps have one.

A slot has its labelled value if some step since the last label wrote that value, and every later
step kept it. The likelihood sums over that step. With every step labelled, it is cross-entropy.
"""

import tensorflow as tf

from worldstep.models.form.blocks import MASKED

# Between distant labels, these costs in nats tell the model when a value is likely to be written.
_BEFORE_IT_IS_SAID, _WHEN_IT_IS_NOT_SAID = 3.0, 6.0
# No label contradicts an edit that is later overwritten. If that were free, the model would learn
# to fill a field with any words until its value is said. A high cost would stop it from writing
# the values that people often replace, such as a dish that no restaurant serves.
_OVERWRITTEN = 0.02


def next_labelled(labelled: tf.Tensor) -> tf.Tensor:
    """Takes bool[batch, steps]. Returns the first labelled step from each on, or else the last."""
    step = tf.range(tf.shape(labelled)[1])
    ahead = labelled[:, None] & (step >= step[:, None])
    return tf.reduce_min(tf.where(ahead, step, step[-1]), 2)


def log_likelihood(
    keep: tf.Tensor, write: tf.Tensor, held: tf.Tensor, said: tf.Tensor, labelled: tf.Tensor
) -> tf.Tensor:
    """Returns float[batch, steps, slots], which has a meaning only at labelled steps.

    Args:
        keep: float[batch, steps, slots], the log-probability of keeping the slot.
        write: The log-probability of writing the value of the next label.
        held: Whether the slot had that value before the step.
        said: Whether the step's words have that value.
        labelled: bool[batch, steps].
    """
    step = tf.range(tf.shape(labelled)[1])
    goal = next_labelled(labelled)
    together = tf.equal(
        goal[:, :, None], goal[:, None]
    )  # [batch, steps, steps]: they share a label
    so_far = tf.cast(together & (step <= step[:, None]), tf.float32)
    earlier = tf.cast(together & (step < step[:, None]), tf.float32)
    later = tf.cast(together & (step > step[:, None]), tf.float32)

    spoken = tf.cast(said, tf.float32)
    ever, by_now = tf.matmul(tf.cast(together, tf.float32), spoken) > 0, so_far @ spoken > 0
    cost = tf.where(ever & ~said, _WHEN_IT_IS_NOT_SAID, 0.0)
    cost += tf.where(ever & ~by_now, _BEFORE_IT_IS_SAID, 0.0)
    opens = tf.pad(labelled, [[0, 0], [1, 0]], constant_values=True)[:, :-1, None]
    entering = tf.stack([write - cost, tf.where(opens & held, keep, MASKED)])
    discount = tf.exp(-_OVERWRITTEN)
    kept_or_edited = tf.math.log(discount + (1 - discount) * tf.exp(keep))
    paths = earlier @ kept_or_edited + tf.reduce_logsumexp(entering, 0) + later @ keep
    return tf.reduce_logsumexp(paths[:, None] + (1 - so_far[..., None]) * 2 * MASKED, 2)
