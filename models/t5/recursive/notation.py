"""How a state is written for the model, and how what the model writes changes a state.

Every method takes and returns a batch. A state in a notation is a string.
"""

import abc

import tensorflow as tf

from worldstep.data.errors import excerpt
from worldstep.data.records import tfrecord
from worldstep.data.records.manifest import Manifest
from worldstep.data.utils.limits import MAX_STATE_BYTES
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.codecs import graph_entries
from worldstep.data.worlds.codecs.graph import GraphCodec
from worldstep.data.worlds.codecs.graph_linearized import BriefCodec
from worldstep.data.worlds.entries import PHRASE, SEPARATOR
from worldstep.data.worlds.layout import Row

Checked = tuple[tf.Tensor, tf.Tensor]  # string[batch], and bool[batch] for the rows that are good


class Notation(abc.ABC):
    """Unless a subclass says otherwise, a state is entries, and the model writes the changed."""

    writes = "the entries that change"
    expects = ""  # a sentence for the user, about a state that `write` flags

    @abc.abstractmethod
    def write(self, state: tf.Tensor) -> Checked:
        """Puts the states that the world's codec parsed into this notation."""

    @abc.abstractmethod
    def read(self, written: tf.Tensor, codec: GraphCodec) -> Checked:
        """Returns the states as the user sees them."""

    def unpack(self, packed: tf.Tensor) -> tf.Tensor:
        """Returns a record's states in the form that `write` takes."""
        return packed

    def shown(self, written: tf.Tensor) -> tf.Tensor:
        """Returns the states as the model sees them."""
        return written

    def changes(self, before: tf.Tensor, after: tf.Tensor) -> tf.Tensor:
        return graph_entries.changes(before, after)

    def apply(self, before: tf.Tensor, changes: tf.Tensor) -> tf.Tensor:
        return graph_entries.apply(before, changes)


class RowEntries(Notation):
    """Each slot of a row is an entry, whose key is its number."""

    def __init__(self, world: World, layout: Row, spoken: bool) -> None:
        self._world, self._slots = world, layout.slots
        self.brief = BriefCodec(world, layout, spoken)

    def unpack(self, packed: tf.Tensor) -> tf.Tensor:
        return tfrecord.unpack(packed, 1, self._slots, len(self._world.fields))[:, 0]

    def write(self, state: tf.Tensor) -> Checked:
        return self.brief.format(state), tf.ones(tf.shape(state)[:1], tf.bool)

    def read(self, written: tf.Tensor, codec: GraphCodec) -> Checked:
        state, parses = self.brief.parse(written)
        return codec.format(state), parses & codec.spellable(state) & self._world.valid(state)


class TextEntries(Notation):
    """The user's `key: value` entries. A phrase such as "empty" is one entry without a key.

    Any change ends a phrase, so only the `phrases` that training had are valid.
    """

    def __init__(self, separator: str, phrases: list[str]) -> None:
        self._separator, self._phrases = separator, phrases
        example = repr(separator.join(["key: value", "other key: value"]))
        others = f", or {excerpt(phrases[0])}" if phrases else ""
        self.expects = f"This model cannot read the state. Write it like {example}{others}."

    def write(self, state: tf.Tensor) -> Checked:
        written, is_entries = graph_entries.separated(state)
        tidy = graph_entries.tidy(state)
        is_phrase = tf.strings.regex_full_match(tidy, PHRASE)
        is_known = tf.reduce_any(tidy[:, None] == tf.constant(self._phrases, tf.string), axis=1)
        return tf.where(is_phrase, ": " + tidy, written), is_entries | is_known

    def read(self, written: tf.Tensor, codec: GraphCodec) -> Checked:
        text = tf.strings.regex_replace(written, "^: ", "")
        text = tf.strings.regex_replace(text, SEPARATOR, self._separator)
        return text, self.write(text)[1] & (tf.strings.length(text) <= MAX_STATE_BYTES)

    def shown(self, written: tf.Tensor) -> tf.Tensor:
        # Sorted, or the model could learn to rely on an order that its own states do not keep.
        return graph_entries.in_order(written)


class WholeText(Notation):
    """Any text, which the model writes again in full."""

    writes = "the whole text"

    def write(self, state: tf.Tensor) -> Checked:
        return graph_entries.tidy(state), tf.ones_like(state, tf.bool)

    def read(self, written: tf.Tensor, codec: GraphCodec) -> Checked:
        return written, tf.strings.length(written) <= MAX_STATE_BYTES

    def changes(self, before: tf.Tensor, after: tf.Tensor) -> tf.Tensor:
        return after

    def apply(self, before: tf.Tensor, changes: tf.Tensor) -> tf.Tensor:
        return changes


def notation_for(world: BaseWorld, manifest: Manifest, spoken: bool) -> Notation:
    """Text is taken as entries if most of its states are, and the rest are plain phrases."""
    if isinstance(world, World) and isinstance(world.layout, Row):
        return RowEntries(world, world.layout, spoken)
    kinds = manifest.state_kinds
    if kinds["other"] or 2 * kinds["phrase"] > kinds.total():
        return WholeText()
    phrases = [phrase for phrase, _ in manifest.state_phrases.most_common()]
    return TextEntries(max((SEPARATOR, ", ", "\n"), key=kinds.__getitem__), phrases)
