"""An ontology as the arrays that the head looks things up in."""

import numpy as np
import tensorflow as tf

from worldstep.data.worlds.form.schema import FormField
from worldstep.models.form.ontology import KnownValue, Ontology
from worldstep.models.form.words import NO_KEY, NUMBER_WORDS, UNSET, key_of, widths

_OFFERED = 48  # the values of an open field that may be chosen though nobody says them
_LEAST_HIDDEN = 0.15


class Tables:
    """Known values are numbered in the order of their keys. Number 0 stands for any other value.

    Attributes:
        keys: int32[values].
        texts: A spelling of each value.
        spellings: string[values, slots]: how a slot spells a value, or "" if it lacks it.
        holds: bool[values, slots].
        offered: int32[slots, choices]: the values that a slot may choose without pointing at words.
        hidden: float[values]: the chance that a training batch treats a value as new.
        widths: int32[spans]: the words in each span that starts at a word.
        copies: bool[slots, spans]: the spans that a slot may copy even if it does not know them.
        takes_from: bool[slots, slots]: the slots whose value a slot may take, even if it is new.
        field: int32[slots]: the place of each slot's field in the schema.
        siblings: bool[slots, slots]: the slots of one field.
    """

    def __init__(self, ontology: Ontology) -> None:
        slots = ontology.slots
        known = [(slot, v) for slot, f in enumerate(slots) for v in ontology.values[f.path]]
        texts = ["", *(value.text for _, value in known)]
        self.keys, first, numbers = np.unique(key_of(tf.constant(texts)).numpy(), True, True)
        self.texts = [texts[place] for place in first]
        self.spellings = np.full((len(self.keys), len(slots)), "", object)
        counts = np.zeros((len(self.keys), len(slots), 2))
        for (slot, value), number in zip(known, numbers[1:], strict=True):
            self.spellings[number, slot], counts[number, slot] = value.text, value[1:]
        self.spellings[UNSET] = ""
        self.holds = self.spellings != ""

        number_of = dict(zip(texts, numbers.tolist(), strict=True))
        offered = [[number_of[v.text] for v in _offered(f, ontology.values[f.path])] for f in slots]
        most = max(1, *map(len, offered))
        self.offered = np.array([row + [0] * (most - len(row)) for row in offered], np.int32)

        is_text = np.array([field.kind == "text" for field in slots])
        is_number = np.array([field.kind in ("integer", "number") for field in slots])
        # A value seen once would be new without its own conversation, so it is usually hidden.
        seen, unspoken = np.maximum(counts[..., 0].sum(1), 1), counts[..., 1].sum(1)
        hidden = np.maximum(_LEAST_HIDDEN, 0.7 / seen) * (1 - unspoken / seen) ** 2
        is_closed = self.holds[:, ~(is_text | is_number)].any(1)
        self.hidden = np.where(is_closed, 0, hidden).astype(np.float32)

        self.widths = np.array(widths(ontology.longest), np.int32)
        as_number = np.arange(len(self.widths)) >= len(self.widths) - NUMBER_WORDS
        self.copies = is_text[:, None] | (is_number[:, None] & as_number)
        self.takes_from = is_text[:, None] | (is_number[:, None] & is_number)
        self.field = np.repeat(np.arange(len(ontology.room)), list(ontology.room.values()))
        self.siblings = self.field[:, None] == self.field

    def number_of(self, keys: tf.Tensor) -> tf.Tensor:
        """Returns the number of the known value that each key belongs to, or else 0."""
        flat = tf.reshape(keys, [-1])
        places = tf.minimum(tf.searchsorted(self.keys, flat), len(self.keys) - 1)
        numbers = tf.where(tf.equal(tf.gather(self.keys, places), flat), places, 0)
        return tf.ensure_shape(tf.reshape(numbers, tf.shape(keys)), keys.shape)

    def keys_of(self, numbers: tf.Tensor) -> tf.Tensor:
        return tf.where(numbers > 0, tf.gather(self.keys, numbers), NO_KEY)


def _offered(field: FormField, values: list[KnownValue]) -> list[KnownValue]:
    if field.kind in ("enum", "boolean"):
        return values
    # Those that the schema lists may have no count.
    listed = [value for value in values if not value.conversations]
    seen = [value for value in values if value.conversations]
    return [*listed, *sorted(seen, key=lambda v: (-v.unspoken, -v.conversations))[:_OFFERED]]
