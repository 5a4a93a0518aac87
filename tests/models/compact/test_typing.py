"""How the pointer copes with typos, joined steps, step numbers and impossible instructions."""

import numpy as np
import pytest
import tensorflow as tf
from prepared import POINTER, untrained

from worldstep import get_world
from worldstep.data.records.tokenizer import PAD, START, STOP
from worldstep.models.compact.negatives import Negatives
from worldstep.models.compact.pointer_tokenizer import PointerTokenizer
from worldstep.models.compact.row_tables import RowTables
from worldstep.models.compact.segmenter import Segmenter
from worldstep.models.policy import NO_ACTION, TurnHistory
from worldstep.models.saved.unknown_words import Vocabulary
from worldstep.models.task import Answers

ALCHEMY = get_world("alchemy")
TABLES = RowTables(ALCHEMY)
COUNTS = {
    "the": 900,
    "pour": 500,
    "beaker": 400,
    "mix": 50,
    "it": 50,
    "poor": 9,
    "beakr": 2,
    "café": 5,
}
SEED = np.array([1, 2], np.int64)


@pytest.fixture(scope="module")
def tokenizer():
    return PointerTokenizer(POINTER, TABLES, COUNTS)


def encoded(tokenizer, text, rows=1, length=10):
    ids = [START, *tokenizer.tokenize(tf.constant([text]))[0].numpy(), STOP]
    return tf.constant([ids + [PAD] * (length - len(ids))] * rows)


def spelled(tokenizer, tokens):
    words = [*tokenizer.words, "?"]
    return {" ".join(words[token] for token in row if token > STOP) for row in tokens.numpy()}


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("puor teh gren beakker, mox ti", "pour the green beaker mix it"),
        ("poor pobr", "poor pour"),  # A known word stands, and the commoner neighbour wins.
        ("beakr fourt caf", "beaker fourth café"),
        ("zebra x th3 2dn", "? ? the 2nd"),
        ("a" * 5000, "?"),
    ],
)
def test_one_slip_is_corrected(tokenizer, typed, read):
    assert spelled(tokenizer, encoded(tokenizer, typed)) == {read}


def test_a_number_keeps_its_value_however_large(tokenizer):
    tokens = encoded(tokenizer, "third 12 twelfth 117th 9999 it")
    assert tokenizer.values(tokens)[0, 1:7].numpy().tolist() == [3, 12, 12, 117, 9999, 0]
    assert spelled(tokenizer, tokenizer.rows(tokens)) == {f"third {'<number> ' * 4}it"}


def test_a_number_fetches_its_turn_from_far_beyond_the_window():
    task = untrained(POINTER, "tangrams")
    state = tf.constant(task.world.parse("1:0 2:1")[None])
    past = TurnHistory.empty(state, 40)
    for step in range(1, 31):
        past = past.after(state, tf.constant([step]))  # Each turn's action id is its number.
    encoding = task.policy.encode_instruction(task.tokens(tf.constant(["31 27 second"])), False)
    cache = task.policy.start_turn(encoding, state, past, False)
    assert cache["0/named_actions"].numpy().tolist() == [[2, 27, NO_ACTION]]
    assert cache["0/past_actions"].numpy().tolist() == [[30, 29, 28, 27]]


def test_joined_examples_mark_where_each_later_step_begins(tokenizer):
    first, second = (encoded(tokenizer, text, 200) for text in ("pour the green", "mix it"))
    joined = Segmenter(tokenizer, ALCHEMY).joined(first, second, SEED)
    seen = set()
    for tokens, begins in zip(*(x.numpy() for x in joined.values()), strict=True):
        marked = (
            ("| " if b else "") + tokenizer.words[t]
            for t, b in zip(tokens, begins, strict=True)
            if t > STOP
        )
        seen.add(" ".join(marked))
    later = [f" | {connector}mix it" for connector in ("", "and ", "then ", "and then ")]
    two = {f"pour the green{step}" for step in later}
    assert {"mix it"} | two < seen <= {"mix it"} | two | {a + b for a in two for b in later}


def test_steps_are_split_out_and_their_answers_merged(tokenizer, monkeypatch):
    segmenter = Segmenter(tokenizer, ALCHEMY)
    monkeypatch.setattr(
        type(segmenter), "logits", lambda _, t: tf.where(t == tokenizer.ids["mix"], 9.0, -9.0)
    )
    long = "pour it mix it " * 30
    said = [["Pour it, the end; mix it, the end mix", "Mix it!"], ["", long]]
    steps = segmenter.split(tf.constant(said))
    assert steps.texts.numpy().astype(str).tolist() == [
        ["pour it the end", "mix it the end", "mix", "Mix it!"],
        ["", long, "", ""],
    ]
    letters = tf.constant([list("abcd"), list("efgh")])
    actions = tf.where(letters == "b", "", letters)
    merged = steps.merged(Answers(letters, actions, tf.fill([2, 4], 0.5)), tf.constant([2, 2]))
    assert [each.numpy().tolist() for each in merged] == [
        [[b"c", b"d"], [b"e", b"f"]],
        [[b"a,c", b"d"], [b"e", b"f"]],
        [[0.125, 0.5], [0.5, 0.5]],
    ]


def test_negatives_name_what_is_not_there(tokenizer):
    negatives, rows = Negatives(TABLES, tokenizer), 300
    state = tf.constant([ALCHEMY.parse("1:g 2:rrrr 3:y 4:p 5:o 6:_ 7:_")] * rows)
    action = tf.fill([rows], ALCHEMY.action_id("pour 1 3"))

    def altered(alter, text):
        return spelled(tokenizer, alter(encoded(tokenizer, text, rows), state, action, SEED))

    assert altered(negatives.absent_value, "pour the green") == {"pour the brown"}
    # Beaker 2 is too full, 1 is the source, and there are only seven.
    wrong = ("first", "second", "eighth", "ninth", "tenth")
    assert altered(negatives.illegal_number, "it third") == {f"it {word}" for word in wrong}
    assert (
        altered(negatives.illegal_number, "pour it")
        == altered(negatives.absent_value, "pour it")
        == {"pour it"}
    )


def test_an_untrained_segmenter_splits_nothing(tokenizer):
    steps = Segmenter(tokenizer, ALCHEMY).split(tf.constant([["pour it then mix it"]]))
    assert steps.texts.shape == (1, 1)


def test_unknown_words_leave_out_articles_phrases_and_numbers_that_are_read():
    vocabulary = Vocabulary(["push", "while_spinning", "<number>"])
    said = "Push THE Zebra, zebra 117th while spinning; spinning"
    assert vocabulary.unknown_in(said) == ["zebra", "spinning"]
    assert Vocabulary([]).unknown_in(said) == []
