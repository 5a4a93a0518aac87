import json

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from worldstep.data.records import pieces
from worldstep.data.worlds import entries
from worldstep.data.worlds.codecs import graph_entries

FRAGMENTS = [
    "a",
    "b",
    "Kiwi",
    "NY",
    "é",
    "中",
    "1",
    "30",
    " ",
    " ",
    ":",
    ": ",
    ";",
    ",",
    "\n",
    "/",
    "{",
    *("\u2019", "\u201c", "e\u0301", "\uff1a", "\u200b", "\u2003", "a long key " * 4),
]
JSON = st.recursive(
    st.sampled_from([1, None, "a", 'b, {"c": [', "\\", "\xe9 \u201c"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "a b", "}"]), inner)
    ),
    max_leaves=8,
)
TEXTS = st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join), max_size=30)
STATES = st.dictionaries(
    st.sampled_from(["a", "b", "c d", "9:30"]), st.sampled_from(["", " 1", " x: y"])
)


def strings(tensor):
    return [text.decode() for text in tensor.numpy()]


traced_comparable = tf.function(
    graph_entries.comparable, [tf.TensorSpec([None], tf.string)], autograph=False
)


def written(state):
    return "; ".join(f"{key}:{value}" for key, value in state.items())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lamp: on; door: shut", ["lamp: on", "door: shut"]),
        ("lamp:on,door :  shut,", ["lamp: on", "door: shut"]),
        (" lamp: on,\r\n\r\n  door: half open\r\n", ["lamp: on", "door: half open"]),
        ("cart: milk, eggs, total: 1,200", ["cart: milk, eggs", "total: 1,200"]),
        ("times: 9:30, 18:00:05; 10:15: dentist", ["times: 9:30, 18:00:05", "10:15: dentist"]),
        ("name:; site: http://a.example", ["name:", "site: http://a.example"]),
        ("seat1:2, at:2024-05-01T18:30", ["seat1: 2", "at: 2024-05-01T18:30"]),
        ("", []),
        ("the lamp is on", None),
        ("milk; eggs", None),
        ("me: hi; you: hello; me: bye", None),
        ('{"a": 1, "b": 2}', None),
    ],
)
def test_entries_are_found_as_people_write_them(text, expected):
    assert entries.entries_of(text) == expected
    found, is_entries = graph_entries.separated(tf.constant([text]))
    assert bool(is_entries[0]) == (expected is not None)
    assert expected is None or strings(found) == ["; ".join(expected)]


@settings(max_examples=20)
@given(TEXTS)
def test_the_graph_and_the_scorer_compare_alike(texts):
    found = traced_comparable(tf.constant(texts, tf.string))
    assert strings(found) == [entries.comparable(text) for text in texts]


@settings(max_examples=20)
@given(st.lists(st.lists(JSON, max_size=3), max_size=8))
def test_json_is_compared_without_its_spacing_or_key_order(values):
    texts = [json.dumps(value, ensure_ascii=False) for value in values]
    others = [json.dumps(value, ensure_ascii=False, sort_keys=True, indent=1) for value in values]
    expected = list(map(entries.comparable, others))
    assert list(map(entries.comparable, texts)) == expected
    broken = ['{"a": 1}}', '[{"a]', "{1, 2}", "[1 2}"]
    found = traced_comparable(tf.constant([*texts, *broken]))
    assert strings(found) == [*expected, *map(entries.comparable, broken)]


def test_changes_are_the_entries_that_differ_and_the_keys_that_vanish():
    before = tf.constant(["a: 1; b: 2; c: 3", "a: 1", ": empty", "a: 1"])
    after = tf.constant(["c: 3; a: 5; d: 6 7", "a: 1", "a: 1", ": empty"])
    changed = graph_entries.changes(before, after)
    assert strings(changed) == ["b; a: 5; d: 6 7", "", "a: 1", "a; : empty"]
    applied = graph_entries.apply(before, changed)
    assert strings(applied) == ["a: 5; c: 3; d: 6 7", "a: 1", "a: 1", ": empty"]


@settings(max_examples=20)
@given(st.lists(st.tuples(STATES, STATES), min_size=1, max_size=10))
def test_applying_the_changes_gives_the_later_state(pairs):
    before, after = (tf.constant([written(pair[side]) for pair in pairs]) for side in (0, 1))
    applied = strings(graph_entries.apply(before, graph_entries.changes(before, after)))
    assert [sorted(text.split("; ")) for text in applied] == [
        sorted(text.split("; ")) for text in strings(after)
    ]


def test_a_word_is_one_piece_whatever_its_case_and_neighbours():
    found = pieces.host_pieces(["Milk, MILK or milk: iPad (2)"]).popitem()[1]
    assert [piece.replace(pieces.GLUE, "~") for piece in found] == [
        *("<capital>", "milk", "~,", "<capitals>", "milk", "or", "milk", "~:", "iPad"),
        *("(~", "2", "~)"),
    ]


@settings(max_examples=20)
@given(TEXTS)
def test_pieces_give_the_text_back(texts):
    texts = [*texts, "<capital> ß İ"]
    split = pieces.split(pieces.to_pieces(tf.constant(texts))).to_tensor("")
    assert strings(pieces.from_pieces(split)) == list(map(entries.tidy, texts))
