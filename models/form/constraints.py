"""Checks a copied value against its field's schema, inside a graph."""

import tensorflow as tf

from worldstep.data.errors import InputError
from worldstep.data.worlds.form.schema import FormField, Schema

_NUMBERS = {"integer": r"-?\d{1,15}", "number": r"-?\d{1,15}(\.\d+)?"}


def check_holdable(schema: Schema) -> None:
    """Raises `InputError` for a field whose rules the tracker could not keep to."""
    for field in schema.fields:
        if (field.min_items or 0) > 1:
            raise InputError(
                f"the field {field.path!r} needs {field.min_items} items, but a conversation fills "
                "a list one item at a time. Leave out its minItems"
            )
        try:
            allowed(field, tf.constant([""]))
        except tf.errors.InvalidArgumentError:
            raise InputError(
                f"the field {field.path!r} has a pattern that TensorFlow cannot run. It takes "
                "RE2's syntax, which has no lookaround and no backreferences"
            ) from None


def allowed(field: FormField, texts: tf.Tensor) -> tf.Tensor:
    """Returns whether each text may be an item of the field, apart from those that it lists."""
    if field.kind == "text":
        good, sizes = texts != "", tf.strings.length(texts, "UTF8_CHAR")
        if field.pattern:
            good &= tf.strings.regex_full_match(texts, f"(?s:.*)(?:{field.pattern})(?s:.*)")
        return _within(good, sizes, field.min_length, field.max_length)
    if field.kind not in _NUMBERS:
        return tf.zeros_like(texts, tf.bool)
    good = tf.strings.regex_full_match(texts, _NUMBERS[field.kind])
    numbers = tf.strings.to_number(tf.where(good, texts, "0"), tf.float64)
    if field.multiple_of:
        times = numbers / field.multiple_of
        good &= tf.abs(times - tf.round(times)) < 1e-6
    return _within(good, numbers, field.minimum, field.maximum)


def _within(good: tf.Tensor, values: tf.Tensor, low: float | None, high: float | None) -> tf.Tensor:
    values = tf.cast(values, tf.float64)
    good = good if low is None else good & (values >= tf.constant(low, tf.float64))
    return good if high is None else good & (values <= tf.constant(high, tf.float64))
