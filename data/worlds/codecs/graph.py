"""Parses and spells states inside a graph, so that an export takes and returns text."""

import abc
from typing import Any

import numpy as np
import tensorflow as tf

from worldstep.data.utils.limits import MAX_STATE_BYTES
from worldstep.data.worlds.arrays import either
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.codecs import graph_entries
from worldstep.data.worlds.layout import HEADINGS, MAX_GRID_SIDE, Grid, Row


def string_table(ids: dict[str, int], missing: int) -> tf.lookup.StaticHashTable:
    keys = tf.constant(list(ids), tf.string)
    values = tf.constant(list(ids.values()), tf.int32)
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), missing)


class GraphCodec(abc.ABC):
    """The in-graph twin of a world's layout. Bad text never raises: its row is flagged."""

    table: tf.lookup.StaticHashTable | None = None  # what an export must hold on to

    @abc.abstractmethod
    def slots(self, text: tf.Tensor) -> tf.Tensor:
        """int32[batch]: each state's count of slots. Only equal counts can be parsed together."""

    @abc.abstractmethod
    def parse(self, text: tf.Tensor, slots: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """The states, which are blank in bad rows, and bool[batch] for the good rows."""

    @abc.abstractmethod
    def format(self, state: tf.Tensor) -> tf.Tensor:
        """string[batch]."""

    def format_predicted(self, state: tf.Tensor, invalid: str) -> tf.Tensor:
        """Writes the states that a world's `apply` led to, string[batch]."""
        return self.format(state)

    def spellable(self, state: tf.Tensor) -> tf.Tensor:
        """bool[batch]: whether `format` can write each state."""
        return tf.ones(tf.shape(state)[:1], tf.bool)

    def comparable(self, text: tf.Tensor) -> tf.Tensor:
        """Does what `BaseWorld.comparable` does."""
        return text


class _TextCodec(GraphCodec):
    """Inside a graph, a state that is only text stays string[batch]."""

    def slots(self, text: tf.Tensor) -> tf.Tensor:
        return tf.ones_like(text, tf.int32)

    def parse(self, text: tf.Tensor, slots: Any) -> tuple[tf.Tensor, tf.Tensor]:
        text = tf.strings.strip(text)
        start = tf.strings.substr(text, 0, MAX_STATE_BYTES)
        valid = tf.strings.unicode_transcode(start, "UTF-8", "UTF-8") == text
        return tf.where(valid, text, ""), valid

    def format(self, state: tf.Tensor) -> tf.Tensor:
        return state

    def comparable(self, text: tf.Tensor) -> tf.Tensor:
        return graph_entries.comparable(text)


class _SlotCodec(GraphCodec):
    """A state is int32[batch, slots, fields], and each slot is written as a word."""

    table: tf.lookup.StaticHashTable
    _most_items: int  # in the text of a state

    def __init__(self, world: World) -> None:
        self.world = world
        words, written = world.layout.words, world.layout.word_for
        self.table = string_table({word: i + 1 for i, word in enumerate(words)}, missing=0)
        self._contents = np.array([(0,) * world.layout.width, *words.values()], np.int32)

        # Contents are read as the digits of one number, which is searched for among the words'.
        radices = [len(field.values) + 1 for field in world.fields[: world.layout.width]]
        self._weights = np.cumprod([1, *radices[:-1]], dtype=np.int64)
        coded = sorted((int(self._weights @ contents), word) for contents, word in written.items())
        self._codes = np.array([code for code, _ in coded], np.int64)
        self._words = [word for _, word in coded]

    def parse(self, text: tf.Tensor, slots: Any) -> tuple[tf.Tensor, tf.Tensor]:
        # Text with more items than any state has is left in one piece, which costs little memory.
        items = tf.strings.split(tf.strings.lower(text), maxsplit=self._most_items + 1)
        state, valid = self._parse(items, slots)
        valid &= self.world.valid(state)
        return either(valid, state, tf.zeros_like(state)), valid

    @abc.abstractmethod
    def _parse(self, items: tf.RaggedTensor, slots: Any) -> tuple[tf.Tensor, tf.Tensor]: ...

    def format_predicted(self, state: tf.Tensor, invalid: str) -> tf.Tensor:
        """Learned rules can give no state, such as a grid with two agents. That is `invalid`."""
        text = self.format(state)
        if not self.world.learned_variables():
            return text
        again, valid = self.parse(text, state.shape[1] or tf.shape(state)[1])
        return tf.where(valid & tf.reduce_all(again == state, axis=[1, 2]), text, invalid)

    def spellable(self, state: tf.Tensor) -> tf.Tensor:
        contents = state[:, :, : self.world.layout.width]
        empty = tf.reduce_all(contents == 0, axis=2)
        return tf.reduce_all(empty | (self._spell(contents) != ""), axis=1)

    def _spell(self, contents: tf.Tensor) -> tf.Tensor:
        """string[batch, slots], empty where the contents have no word."""
        codes = tf.reduce_sum(tf.cast(contents, tf.int64) * self._weights, axis=2)
        found = tf.searchsorted(self._codes, tf.reshape(codes, [-1]))
        found = tf.reshape(tf.minimum(found, len(self._words) - 1), tf.shape(codes))
        return tf.where(tf.gather(self._codes, found) == codes, tf.gather(self._words, found), "")


class _RowCodec(_SlotCodec):
    def __init__(self, world: World, layout: Row) -> None:
        super().__init__(world)
        self._layout, self._most_items = layout, layout.slots
        self._labels = [f"{slot + 1}:" for slot in range(layout.slots)]

    def slots(self, text: tf.Tensor) -> tf.Tensor:
        return tf.fill(tf.shape(text), self._layout.slots)

    def format(self, state: tf.Tensor) -> tf.Tensor:
        return _join(tf.constant(self._labels)[None, :], self._spell(state))

    def _parse(self, items: tf.RaggedTensor, slots: Any) -> tuple[tf.Tensor, tf.Tensor]:
        count = items.row_lengths()
        dense = items.to_tensor("", shape=[None, self._layout.slots])
        word = tf.strings.regex_replace(dense, "^[0-9]+:", "")
        index = self.table.lookup(word)
        good = (tf.constant(self._labels)[None, :] + word == dense) & (index > 0)
        if self._layout.omits_empty:
            good |= dense == ""
        valid = tf.reduce_all(good, axis=1) & (count <= self._layout.slots)
        state = tf.gather(self._contents, index)
        return tf.ensure_shape(state, [None, self._layout.slots, self._layout.width]), valid


class _GridCodec(_SlotCodec):
    def __init__(self, world: World, layout: Grid) -> None:
        super().__init__(world)
        self._most_items = 2 + layout.layers * MAX_GRID_SIDE**2
        self._layer_masks = layout.layer_masks
        # By word: 1 for the layer that it fills.
        self._layers = np.minimum(self._contents @ layout.layer_masks.T, 1)

    def spellable(self, state: tf.Tensor) -> tf.Tensor:
        objects = state[:, :, None, :-2] * self._layer_masks
        return super().spellable(tf.reshape(objects, [tf.shape(state)[0], -1, objects.shape[3]]))

    def slots(self, text: tf.Tensor) -> tf.Tensor:
        # Only the side is read here. `parse` checks the rest.
        start = tf.strings.substr(tf.strings.strip(text), 0, len("grid:0000 "))
        side = _number(tf.strings.lower(start), r"(?s)grid:([0-9]{1,4})\s.*", 1)
        return tf.square(tf.where((side >= 1) & (side <= MAX_GRID_SIDE), side, 1))

    def format(self, state: tf.Tensor) -> tf.Tensor:
        slots = tf.shape(state)[1]
        side, _ = self.world.layout.extent(slots)
        cell = tf.range(slots)
        names = tf.as_string(cell // side) + "," + tf.as_string(cell % side)
        agent = tf.argmax(state[:, :, -2], axis=1)
        heading = tf.gather(["", *HEADINGS], tf.reduce_max(state[:, :, -1], axis=1))
        head = "grid:" + tf.as_string(side) + " agent:" + tf.gather(names, agent) + "," + heading
        objects = state[:, :, None, :-2] * self._layer_masks  # [batch, slots, layers, fields]
        filled = tf.where(tf.reduce_max(objects, axis=3) > 0)
        words = self._spell(tf.gather_nd(objects, filled)[None])[0]
        items = tf.where(words != "", tf.gather(" " + names + ":", filled[:, 1]) + words, "")
        return head + tf.strings.unsorted_segment_join(items, filled[:, 0], tf.size(head))

    def _parse(self, items: tf.RaggedTensor, slots: Any) -> tuple[tf.Tensor, tf.Tensor]:
        side, _ = self.world.layout.extent(slots)
        head = _head(items)
        named = _group(head, Grid.HEAD, 4)[:, None] == tf.constant(HEADINGS)  # [batch, headings]
        agent, agent_inside = _slot(head, Grid.HEAD, 2, side)
        stands = tf.one_hot(agent, slots, dtype=tf.int32)
        heading = stands * (1 + tf.argmax(named, axis=1, output_type=tf.int32))[:, None]

        cells = items[:, 2:]
        batch, row = tf.shape(head)[0], tf.cast(cells.value_rowids(), tf.int32)
        distinct, which = tf.unique(cells.values)  # patterns are slow, and cells repeat
        index = self.table.lookup(_group(distinct, Grid.CELL, 3))
        found = *_slot(distinct, Grid.CELL, 1, side), index
        slot, inside, index = (tf.gather(values, which) for values in found)
        where = tf.stack([row, slot], axis=1)
        shape = [batch, slots, self.world.layout.width]
        contents = tf.scatter_nd(where, tf.gather(self._contents, index), shape)
        layers = tf.gather(self._layers, index)
        copies = tf.scatter_nd(where, layers, [batch, slots, len(self._layer_masks)])
        faults = tf.math.unsorted_segment_sum(tf.cast(~inside | (index == 0), tf.int32), row, batch)

        valid = (_number(head, Grid.HEAD, 1) == side) & agent_inside & tf.reduce_any(named, axis=1)
        valid &= (faults == 0) & tf.reduce_all(copies <= 1, axis=[1, 2])
        return tf.concat([contents, stands[:, :, None], heading[:, :, None]], axis=2), valid


def graph_codec(world: BaseWorld) -> GraphCodec:
    if not isinstance(world, World):
        return _TextCodec()
    if isinstance(world.layout, Row):
        return _RowCodec(world, world.layout)
    return _GridCodec(world, world.layout)


def _head(items: tf.RaggedTensor) -> tf.Tensor:
    return tf.strings.reduce_join(items.to_tensor("", shape=[None, 2]), axis=1, separator=" ")


def _join(labels: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
    items = tf.where(words != "", labels + words + " ", "")
    return tf.strings.strip(tf.strings.reduce_join(items, axis=1))


def _group(text: tf.Tensor, pattern: str, group: int) -> tf.Tensor:
    """One group of a full match, or an empty string."""
    distinct, which = tf.unique(text)
    matched = tf.strings.regex_replace(distinct, f"^{pattern}$", f"\\{group}")
    return tf.gather(tf.where(tf.strings.regex_full_match(distinct, pattern), matched, ""), which)


def _number(text: tf.Tensor, pattern: str, group: int) -> tf.Tensor:
    digits = _group(text, pattern, group)
    return tf.strings.to_number(tf.where(digits == "", "-1", digits), tf.int32)


def _slot(text: tf.Tensor, pattern: str, group: int, side: Any) -> tuple[tf.Tensor, tf.Tensor]:
    row, column = _number(text, pattern, group), _number(text, pattern, group + 1)
    inside = (row >= 0) & (row < side) & (column < side)
    return tf.where(inside, row * side + column, 0), inside
