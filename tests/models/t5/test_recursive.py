from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from prepared import T5
from tiny_t5 import write_checkpoint

from worldstep import Episode, InputError, get_world
from worldstep.components.stages.preprocess import Preparation, write_shards
from worldstep.data.datasets.parts import Chunk
from worldstep.data.records.batches import read_records
from worldstep.data.records.manifest import Manifest
from worldstep.data.records.pieces import GLUE
from worldstep.models.registry import build_task
from worldstep.models.t5.recursive.placeholders import with_placeholders

RECURSIVE = replace(T5, layers=1, recursive=True, min_word_count=1)
EMPTY = " ".join(f"{place}:__" for place in range(4, 11))
SCENE = Episode(
    "scene",
    "scene",
    f"1:ry 2:__ 3:__ {EMPTY}",
    ["Red moves right.", "the first man leaves"],
    [f"1:__ 2:ry 3:__ {EMPTY}", f"1:__ 2:__ 3:__ {EMPTY}"],
)
CART = Episode(
    "cart",
    "text",
    "tea: 1, eggs: 2",
    ["Drop the tea", "add figs", "undo"],
    ["eggs: 2", "figs: 1, eggs: 2", "eggs: 2"],
)


def prepared(folder, episode, config=RECURSIVE, dev=None):
    """Returns a task that was built for one episode, and that episode's record."""
    places = Preparation(episode.world, "all", 0, str(folder), f"{folder}/gold")
    chunks = Chunk("train", 0, [episode]), Chunk("dev", 0, [dev or episode])
    manifest = Manifest.merge(write_shards(chunk, places) for chunk in chunks)
    manifest.save(str(folder))
    task = build_task(config, get_world(episode.world), manifest)
    return task, next(iter(read_records(str(folder), "dev", seed=0, endless=False)))


def texts(tensor):
    return [" ".join(text.decode().replace(f" {GLUE}", "").split()) for text in tensor.numpy()]


def words(task, tokens):
    return [" ".join(task.words[index] for index in row if index) for row in tokens.numpy()]


def test_an_input_has_the_last_state_and_old_values_and_a_target_the_changes(tmp_path):
    task, record = prepared(tmp_path, CART, replace(RECURSIVE, earlier_instructions=1))
    _, inputs, targets = task.pairs(record)
    assert texts(inputs) == [
        "<instruction> <capital> drop the tea <state> eggs: 2; tea: 1",
        "<instruction> add figs <state> eggs: 2 <step1> tea: 1 <earlier> <capital> drop the tea",
        "<instruction> undo <state> eggs: 2; figs: 1 "
        "<step2> figs <earlier> add figs <step1> tea: 1",
    ]
    assert texts(targets) == ["tea", "figs: 1", "figs"]
    assert task.form == "The model reads its last state, and writes the entries that change."


def test_a_row_is_mirrored_unless_its_instruction_counts_from_one_end(tmp_path):
    task, record = prepared(tmp_path, SCENE)
    examples = task.training_examples(record)
    assert words(task, examples["targets"]) == [
        "<slot1> <slot2> red yellow <stop>",
        "<slot2> <stop>",
        "<slot9> red yellow <slot10> <stop>",
    ]
    slots = " ".join(f"<slot{place}>" for place in range(1, 11))
    mirrored = f"<instruction> red moves left <state> {slots} red yellow <stop>"
    assert words(task, examples["inputs"])[2] == mirrored


def test_segments_give_each_value_its_step_key_and_place(tmp_path):
    task, record = prepared(tmp_path, SCENE)
    examples = task.examples(record)
    inputs = examples["inputs"][1:, : examples["length"][1]]
    assert words(task, inputs[:, -6:]) == ["<step1> <slot1> red yellow <slot2> <stop>"]
    assert [words(task, each[:, -6:-1])[0] for each in task.vocabulary.segments(inputs)] == [
        "<step1> <step1> <step1> <step1> <step1>",
        "<order1> <order1> <order1> <order1> <order1>",
        "<slot1> <slot1> <slot1> <slot2>",
        "<offset0> <offset1> <offset2> <offset0>",
        "<match4> <match4> <match4> <match4>",
    ]


def test_exact_matches_mark_the_entry_that_the_instruction_names(tmp_path):
    task, record = prepared(tmp_path, CART)
    examples = task.examples(record)
    inputs = examples["inputs"][:1, : examples["length"][0] - 1]
    matches = task.vocabulary.segments(inputs)[-1]
    marked = tf.boolean_mask(inputs, matches > 0)[None]
    assert words(task, marked) == [f"tea tea {GLUE}: 1"]
    assert words(task, matches) == ["<match1> <match1> <match2> <match2>"]


@pytest.mark.parametrize("episode", [SCENE, CART], ids=["row", "text"])
def test_the_loop_gives_a_model_that_is_right_the_inputs_of_training(tmp_path, episode):
    task, record = prepared(tmp_path, episode, replace(RECURSIVE, earlier_instructions=1))
    _, inputs, targets = task.pairs(record)
    gold = task.examples(record)
    right = task.vocabulary.decode(gold["targets"][:, :9], gold["inputs"], inputs)[0]
    answers = dict(zip(inputs.numpy(), right.numpy(), strict=True))
    task.write = lambda asked: (
        tf.constant([answers[text] for text in asked.numpy()], tf.string),
        tf.zeros(len(asked)),
    )
    state, _ = task.codec.parse(tf.constant([episode.state]), 10)
    said = tf.constant([["", *episode.instructions, ""]])
    found = texts(task.follow(state, said, said != "", False).states[0])
    expected = [episode.state, *episode.states, episode.states[-1]]
    assert found == [text.replace("figs: 1, eggs: 2", "eggs: 2, figs: 1") for text in expected]
    assert len(targets) == len(episode.states)


def test_after_an_invalid_output_the_loop_goes_on_from_the_last_valid_state(tmp_path):
    episode = Episode("e", "tangrams", "1:0 2:1", ["a", "b", "c"], ["1:0", "1:0 2:1", "1:0"])
    task, _ = prepared(tmp_path, episode)
    outputs = iter(["2: piece0", "1: piece3", "3: piece9"])
    task.write = lambda asked: (tf.constant([next(outputs)]), tf.zeros(1))
    said = tf.constant([episode.instructions])
    state = tf.constant(task.world.parse(episode.state)[None])
    assert texts(task.follow(state, said, said != "", False).states[0]) == ["?", "1:3 2:1", "?"]


@pytest.mark.parametrize("recursive", [True, False])
def test_only_a_phrase_from_training_stands_for_an_empty_state(tmp_path, recursive):
    episode = replace(CART, states=["empty", "figs: 1", "tea: 1"])
    task, _ = prepared(tmp_path, episode, replace(RECURSIVE, recursive=recursive))
    task.write = lambda asked: (tf.fill([tf.size(asked)], "kiwis: 3"), tf.zeros(tf.size(asked)))
    said = tf.constant([["add three kiwis"]] * 2)
    found, why = task.answer(
        tf.constant(["empty", "figs 2, pears 1"]), said, said != "", False, False
    )
    assert texts(found.states[:, 0]) == ["kiwis: 3", "?"]
    assert texts(why[:, 0])[0] == ""
    assert texts(why[:, 0])[1].endswith("other key: value', or 'empty'.")


def test_unknown_words_become_placeholders_that_are_copied_back(tmp_path):
    dev = Episode("e", "text", "kiwis: 2", ["swap for Goji berries"], ["Goji berries: 2"])
    task, record = prepared(tmp_path, CART, dev=dev)
    batch = task.collate(task.examples(record), 20)
    assert words(task, batch["inputs"])[0].startswith(
        "<instruction> <word1> <word2> <capital> <word3> <word4> <state> <word5>"
    )
    spelled = task.pairs(record).inputs
    text, readable = task.vocabulary.decode(batch["targets"], batch["inputs"], spelled)
    assert (texts(text), bool(readable[0])) == (["kiwis; Goji berries: 2"], True)
    stray = tf.constant([[task.words.index("<word9>")], [len(task.words)]])
    twice = (tf.concat([x, x], 0) for x in (batch["inputs"], spelled))
    assert not task.vocabulary.decode(stray, *twice)[1].numpy().any()
    assert task.check_records(str(tmp_path)) == []


def test_training_hides_a_word_alike_everywhere_and_only_if_the_input_has_it():
    dropout = np.array([0, 0, 1, 1, 0.5, 0.5, 0], np.float32)  # 2 and 3 are the placeholders
    batch = {"inputs": tf.constant([[4, 1, 4, 2]] * 200), "targets": tf.constant([[2, 4, 5]] * 200)}
    found = with_placeholders(batch, [2, 3], dropout, tf.constant([1, 2]))
    rows = {tuple(row) for row in np.c_[found["inputs"], found["targets"]].tolist()}
    assert rows == {
        (4, 1, 4, 2, 2, 4, 5),
        (4, 1, 4, 3, 3, 4, 5),
        (2, 1, 2, 3, 3, 2, 5),
        (3, 1, 3, 2, 2, 3, 5),
    }


def test_dev_draws_a_warning_if_it_needs_a_word_that_cannot_be_copied(tmp_path):
    dev = replace(CART, states=["eggs: 2", "figs: 7, eggs: 2", "eggs: 2"])
    (warning,) = prepared(tmp_path, CART, dev=dev)[0].check_records(str(tmp_path))
    assert warning.startswith("1 of dev's 3 labelled turns need")
    assert "Only a pretrained model" in warning


@pytest.mark.parametrize(
    ("states", "form", "target"),
    [
        (["empty", "figs: 1", "tea: 1"], "the entries that change", "figs; tea: 1"),
        (["No tea.", "Figs; eggs.", "Tea again."], "the whole text", "<capital> tea again."),
        ([None, None, "tea: 1\neggs: 2"], "2 states have no label", "eggs: 2; tea: 1"),
    ],
)
def test_the_data_decides_the_form(tmp_path, states, form, target):
    task, record = prepared(
        tmp_path, replace(CART, states=states), dev=CART if None in states else None
    )
    assert form in task.form
    record = next(iter(read_records(str(tmp_path), "train", seed=0, endless=False)))
    assert texts(task.pairs(record).targets)[-1].endswith(target)


@pytest.mark.parametrize("recursive", [True, False])
def test_long_text_is_refused_before_training_and_in_serving(tmp_path, recursive):
    long = replace(CART, id="long", instructions=["a", "b " * 40, "c"])
    config = replace(RECURSIVE, recursive=recursive, max_input_tokens=40)
    task, _ = prepared(tmp_path, CART, config, dev=long)
    with pytest.raises(InputError, match=r"'long' of dev is \d+ tokens long, .* at most 40; "):
        task.check_records(str(tmp_path))
    said = tf.constant([CART.instructions, long.instructions, ["a", "b" * 5000, "c"]])
    assert task.accepts(tf.constant([CART.state] * 3), said).numpy().tolist() == [
        True,
        False,
        False,
    ]


def test_a_pretrained_model_reads_and_writes_plain_words(tmp_path):
    episode = Episode("e", "tangrams", "1:0 2:1", ["swap", "drop"], ["1:1 2:0", "1:1"])
    config = replace(RECURSIVE, layers=3, width=64, feed_forward_width=128)
    config = replace(config, pretrained=write_checkpoint(tmp_path / "t5"))
    task, record = prepared(tmp_path, episode, config)
    _, inputs, targets = task.pairs(record)
    assert texts(inputs)[1] == (
        "Instruction: drop State: 1: one; 2: zero; 3:; 4:; 5: Step 1: 1: zero; 2: one"
    )
    assert texts(targets) == ["1: one; 2: zero", "2:"]
    # This vocabulary has no semicolon.
    assert task.check_records(str(tmp_path))[0].startswith(
        "1 of dev's 2 labelled turns need a char"
    )
