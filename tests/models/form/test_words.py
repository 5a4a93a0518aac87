import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from worldstep.data.worlds.codecs.graph_forms import normalised
from worldstep.data.worlds.form import forms
from worldstep.models.form.near_matches import NearMatcher
from worldstep.models.form.words import NO_KEY, STEP_WORDS, SpanKeys, key_of, split_turns, widths


def words_of(user, assistant=""):
    return split_turns(tf.constant([assistant]), tf.constant([user]))


def texts(tensor):
    return [text.decode() for text in tensor.numpy()]


def test_words_are_placed_by_the_characters_of_their_own_speaker():
    words = words_of("Café  Zoë, at 7pm for £1,200.50", "Où?")
    expected = [" agent:", " Où", "?", " user:", " Café", " Zoë", ",", " at", " 7", "pm", " for"]
    assert texts(words.text) == [*expected, " £", "1,200.50"]
    assert words.speaker.numpy().tolist() == [0] * 3 + [1] * 10
    places = np.stack([words.start, words.end], 1).tolist()
    assert places[:7] == [[0, 0], [0, 2], [2, 3], [0, 0], [0, 4], [6, 9], [9, 10]]


@given(st.text(st.characters(codec="utf-8"), max_size=30))
def test_any_text_is_split_into_parts_of_itself(text):
    words = words_of(text)
    for word, start, end in list(zip(texts(words.text), words.start, words.end, strict=True))[2:]:
        assert word.removeprefix(" ") == text[int(start) : int(end)]


def test_a_long_turn_is_read_in_even_steps_and_a_blank_one_in_one():
    long = " ".join(["word"] * (2 * STEP_WORDS + 8))
    words = split_turns(tf.constant(["", ""]), tf.constant([long, ""]))
    assert np.bincount(words.step).tolist() == [57, 57, 56, 2]


def test_the_graph_compares_text_as_the_scorer_does():
    samples = [
        "Sri  Lankan",
        "CAFE\u0301",
        "Straße",
        "\uff21b\xa0c",
        "Ann\u2019s",
        "18 : 30",
        "İzmir",
    ]
    assert texts(normalised(tf.constant(samples))) == list(map(forms.normalised, samples))


@pytest.mark.parametrize(
    ("said", "number"),
    [
        ("7", "7"),
        ("007", "7"),
        ("1,200", "1200"),
        ("2.50", "2.5"),
        ("10.0", "10"),
        ("100", "100"),
        ("-5", "-5"),
        ("Twenty-five", "25"),
        ("forty two", "42"),
        ("1,20", ""),
        ("1.2.3", ""),
        ("many", ""),
    ],
)
def test_numbers_are_written_as_json_writes_them(said, number):
    assert texts(SpanKeys(10).as_numbers(normalised(tf.constant([said])))) == [number]


def test_a_span_has_its_values_key_and_stays_within_one_speaker():
    keys = SpanKeys(4)(words_of("SRI lankan for two", "Thai?")).numpy()
    wanted = key_of(tf.constant(["Sri Lankan", "2"])).numpy()
    assert np.argwhere(keys == wanted[0]).tolist() == [[4, 1]]
    assert np.argwhere(keys == wanted[1]).tolist() == [[7, 4]]
    assert widths(4) == [1, 2, 3, 4, 1, 2, 3]
    assert (keys[1, :4] != NO_KEY).tolist() == [True, True, False, False]


def test_near_matches_mend_typos_but_not_numbers():
    values = ["", "portuguese", "north", "north american", "18:45"]
    words = words_of("north american at 19:30, or portugese")
    near = NearMatcher(values)(words)
    found = {
        word: (values[value], int(width))
        for word, value, width in zip(texts(words.text), near.value, near.width, strict=True)
        if value
    }
    assert found[" portugese"] == ("portuguese", 1)
    assert found[" north"] == ("north american", 2)
    assert " 19" not in found
    # They share 7 trigrams, of 9 and of 10.
    assert near.similarity[-1] == round(100 * 2 * 7 / 19)
