"""What the pointer is taught to refuse. test_shipped.py has what the trained ones do."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import tensorflow as tf
from prepared import POINTER, untrained

from worldstep import Episode, get_world
from worldstep.components.stages.preprocess import Preparation, write_shards
from worldstep.data.datasets.parts import Chunk
from worldstep.data.records.batches import read_records
from worldstep.models.compact import screener
from worldstep.models.compact.pointer_tokenizer import PointerTokenizer
from worldstep.models.compact.row_tables import RowTables
from worldstep.models.compact.screener import COLOUR, CORRECTED, KNOWN, NEGATOR, UNKNOWN, Screener

ALCHEMY = get_world("alchemy")


@pytest.fixture
def small():
    counts = {"mix": 50, "it": 50, "back": 9, "black": 5}
    tokenizer = PointerTokenizer(POINTER, RowTables(ALCHEMY), counts)
    return Screener(tokenizer, ALCHEMY), [*tokenizer.words, "?"]


def test_an_everyday_word_or_another_colour_is_never_corrected(small):
    read = small[0].read(tf.constant(["mxi fix black blue never it"]), 8)[0, 1:7].numpy()
    assert [small[1][token] for token in read[:, 0]] == ["mix", "?", "?", "?", "?", "it"]
    assert read[:, 1].tolist() == [CORRECTED, UNKNOWN, COLOUR, COLOUR, NEGATOR, KNOWN]


def test_serving_decides_as_training_scores_and_an_untrained_one_refuses_nothing(
    small, monkeypatch
):
    model = small[0]
    texts = tf.constant(["mix it", "?!", "fix it back", "never mix the zebra " * 5, "it", "black"])
    assert not any(model.objections(texts).numpy())
    model.faults.kernel.assign(np.random.default_rng(0).normal(size=model.faults.kernel.shape))
    doubt = np.sort(chances := 1 - tf.nn.softmax(model.logits(model.read(texts, 30)))[:, 0].numpy())
    for low, high in pairwise(doubt):
        monkeypatch.setattr(screener, "REFUSE_ABOVE", float(low + high) / 2)
        assert (model.objections(texts).numpy() != b"").tolist() == (chances > low).tolist()


@pytest.mark.parametrize(("name", "refused"), [("synthetic-train-0", True), ("mine", False)])
def test_only_a_generated_turn_that_changes_nothing_is_to_be_refused(name, refused, tmp_path):
    task = untrained(replace(POINTER, misfits=0.0, impossible=0.0), "tangrams")
    actions = [["swap 1 2"], [], ["remove 1"]]
    played = Episode(name, "tangrams", "1:0 2:1", ["a", "b", "c"], actions=actions)
    write_shards(Chunk("train", 0, [played]), Preparation("tangrams", "all", 0, str(tmp_path), ""))
    (parsed,) = read_records(str(tmp_path), "train", seed=0, endless=False)
    batch = task.augment(task.collate(task.examples(parsed), 9), tf.constant([1, 2], tf.int64))
    swap, reject = task.world.action_id("swap 1 2"), len(task.world.actions)
    assert batch["actions"][1, 0] == (reject if refused else 0)
    assert batch["past_actions"][2, :2].numpy().tolist() == ([swap, -1] if refused else [0, swap])
