"""Which rows an export runs, and in what batches. Nothing is traced, so the shapes can be seen."""

import numpy as np
import pytest
import tensorflow as tf
from prepared import T5, untrained

from worldstep import get_world
from worldstep.data.records.tokenizer import split_words, word_counts
from worldstep.data.utils.limits import count_words
from worldstep.data.worlds.codecs.graph import graph_codec
from worldstep.models.saved.serving import answer_rows
from worldstep.models.task import Answers

ROW = "1:0 2:1 3:2 4:3 5:4"


class RecordingTask:
    """Answers each instruction with its own text, and notes the shape of every batch."""

    def __init__(self):
        self.world, self.shapes = get_world("tangrams"), []
        self.codec = graph_codec(self.world)

    def accepts(self, state, instructions):
        return instructions[:, 0] != "refused"

    def answer(self, state, instructions, wanted, greedy, refusing):
        self.shapes.append(tuple(instructions.shape))
        return Answers(instructions, instructions, tf.ones(instructions.shape)), instructions


def answer(rows):
    """Returns each row's validity, and the shapes of the batches that were run."""
    task, flat = RecordingTask(), [text for row in rows for text in row]
    row_of = np.repeat(np.arange(len(rows), dtype=np.int32), list(map(len, rows)))
    inputs = [ROW] * len(rows), flat, row_of, [True] * len(rows), False, False, True
    found = answer_rows(task, *map(tf.constant, inputs))
    valid = found["valid"].numpy().tolist()
    expected = [text if valid[row] else "?" for text, row in zip(flat, row_of, strict=True)]
    assert [text.decode() for text in found["states"].numpy()] == expected
    return valid, task.shapes


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", 0),
        (" ?! ", 0),
        ("a,b.c", 3),
        (" Mix_it  up. ", 3),
        ("e\u0301te\u0301", 1),
        ("\ufdfa", 4),
    ],
)
def test_the_graph_and_the_host_count_the_words_that_the_tokenizer_makes(text, words):
    said = tf.constant([text])
    assert word_counts(said)[0] == count_words(text) == len(split_words(said, ())[0]) == words


def test_the_limits_are_2000_words_and_10000_turns():
    rows = [["a," * 2000], ["b", "a," * 2001], ["c"] * 10_000, ["d"] * 10_001, ["refused"]]
    assert answer(rows) == ([True, False, True, False, False], [(1, 1), (1, 10_000)])


def test_a_long_row_does_not_pad_the_others():
    rows = [["a"], ["b," * 129], ["c", "d," * 128], ["e"] * 500, ["f," * 129], ["g"] * 5]
    assert answer(rows) == ([True] * 6, [(3, 5), (1, 1), (1, 500), (1, 1)])


def test_a_full_grid_of_the_largest_size_parses_and_one_more_item_does_not():
    cells = " ".join(f"{row},{column}:red,circle,1" for row in range(64) for column in range(64))
    full = f"grid:64 agent:0,0,east {cells} "
    texts = tf.constant([full, full + "0,0:red,circle,1", full + "x " * 9])
    _, valid = graph_codec(get_world("gscan")).parse(texts, 64 * 64)
    assert valid.numpy().tolist() == [True, False, False]


def test_t5_decodes_in_batches_of_bounded_attention(monkeypatch):
    task, shapes = untrained(T5, "tangrams"), []

    def write(inputs):
        shapes.append(inputs.bounding_shape().numpy().tolist())
        return tf.as_string(inputs.row_lengths()), tf.zeros([inputs.nrows()])

    monkeypatch.setattr(task, "_write", write)
    state = tf.constant(np.stack([task.world.parse(ROW)] * 2))
    # An input is 10 tokens of state, a mark and the words for each turn, and a stop.
    said = tf.constant([["a", "a", ""], ["a " * 1999, "a " * 1999, "a " * 84]])
    found = task.follow(state, said, said != "", tf.constant(True)).states.numpy().astype(int)
    assert found.tolist() == [[13, 15, 15], [2011, 4011, 4096]]
    assert shapes == [[1, 4096], [1, 4011], [3, 2011]]
    assert task.accepts(state, said).numpy().tolist() == [True, True]
    assert task.accepts(state, said + " a").numpy().tolist() == [True, False]
