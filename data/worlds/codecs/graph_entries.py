"""The `key: value` entries of text states inside a graph, and the changes between two states.

Unless a function says otherwise, its texts are string[batch], written `key: value; key: value`.
"""

import numpy as np
import tensorflow as tf
import tensorflow_text

from worldstep.data.worlds import entries
from worldstep.data.worlds.entries import INNERMOST, SEPARATOR, VALUE

_BYTES_AT_ONCE = 6  # A float64 holds this many exactly.


def tidy(text: tf.Tensor) -> tf.Tensor:
    """Does what `entries.tidy` does, to any text."""
    return _rewritten(text, entries.TIDY)


def separated(text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns any text written as entries, and bool[batch] for whether it is made of entries."""
    text = _rewritten(tidy(text), entries.SEPARATE)
    keys = _keys(_split(text))
    distinct = tf.reduce_all(keys.with_values(_is_first(keys)), axis=1)
    return text, tf.strings.regex_full_match(text, entries.ENTRIES) & distinct


def comparable(text: tf.Tensor) -> tf.Tensor:
    """Does what `entries.comparable` does, to any text."""
    text = tidy(tensorflow_text.coerce_to_structurally_valid_utf8(text))
    is_json = tf.strings.regex_full_match(text, entries.BRACKETED)
    (unmarked,) = tf.while_loop(
        lambda text: tf.reduce_any(tf.strings.regex_full_match(text, f"(?s).*{INNERMOST}.*")),
        lambda text: [tf.ensure_shape(_unmarked(text), text.shape)],
        [_rewritten(tf.where(is_json, text, ""), entries.MARK_JSON)],
        maximum_iterations=entries.JSON_DEPTH,
    )
    text = tensorflow_text.normalize_utf8(tf.where(is_json, unmarked, text), "NFKC")
    text = tidy(_rewritten(text, entries.TYPOGRAPHY))
    written, is_entries = separated(text)
    return tf.where(is_entries, in_order(written), text)


def in_order(text: tf.Tensor) -> tf.Tensor:
    return _joined(_sorted(_split(text)))


def changes(before: tf.Tensor, after: tf.Tensor) -> tf.Tensor:
    """Returns the bare key of each entry that vanished, and then those that are new or differ."""
    old, new = _split(before), _split(after)
    keys = _keys(old)
    vanished = (find(keys, _keys(new)) < 0) & (keys.values != "")
    return _joined(tf.concat([_where(keys, vanished), _where(new, find(new, old) < 0)], axis=1))


def apply(before: tf.Tensor, changed: tf.Tensor) -> tf.Tensor:
    """Inverts `changes`. Entries keep their places, and new ones follow them."""
    old, new = _split(before), _split(changed)
    old_keys, new_keys = _keys(old), _keys(new)
    update = find(old_keys, new_keys)
    # An entry without a key stands for a whole state, such as "empty", so any change ends it.
    ends = (old_keys.values == "") & tf.gather(new.row_lengths() > 0, old.value_rowids())
    updated = tf.gather(tf.concat([[""], new.values], 0), update + 1)
    kept = old.with_values(tf.where((update >= 0) | ends, updated, old.values))
    added = _where(new, (find(new_keys, old_keys) < 0) & _is_first(new_keys))
    result = tf.concat([kept, added], axis=1)
    return _joined(_where(result, result.values != _keys(result).values))


def find(wanted: tf.RaggedTensor, among: tf.RaggedTensor) -> tf.Tensor:
    """For each flat value of `wanted`, the flat index of its first match in the same row, or -1."""
    both = [tf.as_string(each.value_rowids()) + " " + each.values for each in (among, wanted)]
    distinct, which = tf.unique(tf.concat(both, 0))
    first = tf.math.unsorted_segment_min(tf.range(tf.size(which)), which, tf.size(distinct))
    found = tf.gather(first, which[tf.size(among.values) :])
    return tf.where(found < tf.size(among.values), found, -1)


def _sorted(found: tf.RaggedTensor) -> tf.RaggedTensor:
    """Sorts each row. TensorFlow sorts only numbers, so this is a radix sort on the bytes."""
    places = tf.reduce_max(tf.pad(tf.strings.length(found.values), [[0, 1]])) // _BYTES_AT_ONCE + 1
    digits = tf.io.decode_raw(found.values, tf.uint8, fixed_length=places * _BYTES_AT_ONCE)
    digits = tf.reshape(digits, [-1, places, _BYTES_AT_ONCE])

    def by(key: tf.Tensor, order: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.gather(order, tf.argsort(tf.gather(key, order), stable=True)), [-1])

    def by_place(place: tf.Tensor, order: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        weighted = tf.cast(digits[:, place], tf.float64) * 256.0 ** np.arange(_BYTES_AT_ONCE)[::-1]
        return place - 1, by(tf.reduce_sum(weighted, axis=1), order)

    _, order = tf.while_loop(
        lambda place, _: place >= 0,
        by_place,
        (places - 1, tf.range(tf.size(found.values))),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([None])),
    )
    order = by(tf.cast(found.value_rowids(), tf.float64), order)
    return found.with_values(tf.gather(found.values, order))


def _unmarked(text: tf.Tensor) -> tf.Tensor:
    """Takes the marks off each innermost object and list of marked JSON, and sorts the objects."""
    pieces = tf.strings.split(tf.strings.regex_replace(text, INNERMOST, "\x1f\\0\x1f"), "\x1f")
    flat = pieces.values
    members = tf.strings.split(tf.strings.regex_replace(flat, "^\x1e.|\x1e.$", ""), "\x1e,")
    opening = tf.strings.regex_replace(flat, "(?s)^\x1e(.).*", r"\1")
    closing = tf.strings.regex_replace(flat, "(?s).*(.)$", r"\1")
    inside = tf.where(opening == "{", _joined(_sorted(members), ","), _joined(members, ","))
    closed = tf.where(
        tf.strings.regex_full_match(flat, INNERMOST), opening + inside + closing, flat
    )
    return _joined(pieces.with_values(closed), "")


def _is_first(keys: tf.RaggedTensor) -> tf.Tensor:
    return find(keys, keys) == tf.range(tf.size(keys.values))


def _split(text: tf.Tensor) -> tf.RaggedTensor:
    found = tf.strings.strip(tf.strings.split(text, ";"))
    return _where(found, found.values != "")


def _keys(found: tf.RaggedTensor) -> tf.RaggedTensor:
    return found.with_values(tf.strings.regex_replace(found.values, VALUE, "", False))


def _where(found: tf.RaggedTensor, mask: tf.Tensor) -> tf.RaggedTensor:
    values, rows = (tf.boolean_mask(each, mask) for each in (found.values, found.value_rowids()))
    return tf.RaggedTensor.from_value_rowids(values, rows, found.nrows(), validate=False)


def _joined(found: tf.RaggedTensor, separator: str = SEPARATOR) -> tf.Tensor:
    rows, count = found.value_rowids(), found.nrows()
    return tf.strings.unsorted_segment_join(found.values, rows, count, separator)


def _rewritten(text: tf.Tensor, rewrites: entries.Rewrites) -> tf.Tensor:
    for pattern, replacement in rewrites:
        text = tf.strings.regex_replace(text, pattern, replacement)
    return text
