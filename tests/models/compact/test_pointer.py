import random
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from prepared import POINTER, first_batch, records, untrained

from worldstep import Action, Episode, Field, InputError, Row, World, get_world, pick, put
from worldstep.components.stages.preprocess import Preparation, write_shards
from worldstep.data.datasets.parts import Chunk
from worldstep.data.records.batches import read_records
from worldstep.data.records.manifest import Manifest
from worldstep.models.compact.row_features import RowFeatures
from worldstep.models.compact.row_tables import RowTables
from worldstep.models.policy import TurnHistory
from worldstep.models.registry import build_task
from worldstep.models.task import log_likelihoods
from worldstep.models.training.config import TrainConfig
from worldstep.models.training.loop import fit

SCENE, TANGRAMS = get_world("scene"), get_world("tangrams")


def stage(people):
    return " ".join(f"{place}:{people.get(place, '__')}" for place in range(1, 11))


def follow(task, state, said, greedy=True):
    said = tf.constant([said])
    answers = task.follow(tf.constant(task.world.parse(state)[None]), said, said != "", greedy)
    return [action.decode() for action in answers.actions[0].numpy()], answers.confidence[0].numpy()


def features_after(world, text, *actions):
    state = tf.constant(world.parse(text)[None])
    past = TurnHistory.empty(state, 4)
    for name in actions:
        action = tf.constant([world.action_id(name)])
        past, state = past.after(state, action), world.apply(state, action)
    return RowFeatures(RowTables(world), state, past)


def test_ranks_count_from_both_ends_among_all_filled_and_alike():
    features = features_after(get_world("alchemy"), "1:r 2:_ 3:g 4:rr 5:_ 6:ry 7:p")
    assert features.ranks(among_alike=True)[0, 3].numpy().tolist() == [3, 2, 1, 3, 2, 1]
    assert features.ranks(among_alike=False)[0, 3].numpy().tolist() == [3, 3]


def test_an_echo_finds_the_action_that_undoes_an_earlier_turn():
    history_features = (
        features_after(TANGRAMS, "1:4 2:2 3:0", "remove 2", "swap 1 2")
        .history_features()
        .numpy()[0]
    )
    names = np.array(TANGRAMS.action_names)
    assert names[history_features[0, 0] > 0].tolist() == ["swap 1 2"]
    assert names[history_features[1, -1] > 0].tolist() == [
        f"insert {place} 2" for place in range(1, 6)
    ]
    assert names[history_features[1, -1] * history_features[1, 2] > 0].tolist() == ["insert 2 2"]
    assert not history_features[2:].any()


def test_renaming_colours_renames_the_answer():
    task = untrained(POINTER, "scene")
    said = "the man in {0} gives his {1} hat away", "a man in {1} appears by the man in {0}"
    (first, sure), (second, also_sure) = (
        follow(task, stage({2: a[0] + b[0], 7: b[0] + "_"}), [text.format(a, b) for text in said])
        for a, b in (("red", "blue"), ("blue", "red"))
    )
    assert second == [name[:-1] + {"r": "b", "b": "r"}.get(name[-1], name[-1]) for name in first]
    np.testing.assert_allclose(sure, also_sure, rtol=1e-4)
    other = follow(task, stage({2: "br", 7: "r_"}), [text.format("red", "blue") for text in said])
    assert not np.allclose(sure, other[1], rtol=1e-4)


@pytest.mark.parametrize("change", [{}, {"members": 2}, {"recursive": False}, {"history": 0}])
def test_training_on_a_recorded_episode_gives_the_loops_confidence(change, tmp_path):
    task = untrained(replace(POINTER, **change), "scene")
    state, said = stage({2: "rb", 7: "g_"}), ["he moves left", "a man in red appears"] * 3
    said[4:] = ["repeat step 2"]  # The records have five turns, and training recalls no more.
    actions, confidence = follow(task, state, said)
    played = Episode("0", "scene", state, said, actions=[[a] if a else [] for a in actions])
    write_shards(Chunk("train", 0, [played]), Preparation("scene", "all", 0, str(tmp_path), ""))
    (parsed,) = read_records(str(tmp_path), "train", seed=0, endless=False)
    batch = task.collate(task.examples(parsed), 9)
    output = log_likelihoods(task.forward(batch, False))
    np.testing.assert_allclose(np.exp(output[:, 0]), confidence, rtol=1e-3)


def test_the_members_of_an_ensemble_learn_apart():
    task = untrained(replace(POINTER, members=2), "tangrams")
    batch = first_batch(task, "tangrams")
    apart, together = (task.forward(batch, training).logits for training in (True, False))
    assert not np.allclose(apart[:, 0], apart[:, 1], atol=1e-3)
    np.testing.assert_allclose(np.mean(apart, axis=1), together[:, 0], rtol=1e-4)


def test_a_mirrored_example_still_obeys_the_rules():
    task = untrained(replace(POINTER, misfits=0.0, impossible=0.0, word_dropout=0.0), "scene")
    parsed = next(iter(read_records(records("scene")[0], "dev", seed=0, endless=False)))
    plain = task.collate(task.examples(parsed), 30)
    changed = task.augment(plain, tf.constant([1, 2], tf.int64))
    flipped = np.any(plain["states"] != changed["states"], axis=(1, 2, 3))
    ordinals = [task.tokenizer.ids[word] for word in ("second", "3rd", "last")]
    counting = np.isin(plain["tokens"], ordinals).any(axis=1)
    assert counting.any()
    assert not flipped[counting].any()
    assert 0.25 < flipped.mean() < 0.6

    def results(batch):
        now = SCENE.apply(batch["states"][:, 0].numpy(), batch["actions"][:, 0].numpy())
        last = np.maximum(batch["past_actions"][:, 0], 0)
        return np.stack([now, SCENE.apply(batch["past_states"][:, 0].numpy(), last)], 1)[flipped]

    np.testing.assert_array_equal(results(changed), results(plain)[:, :, ::-1])
    left, right = (task.tokenizer.ids[word] for word in ("left", "right"))
    lefts = plain["tokens"].numpy()[flipped] == left
    assert lefts.any()
    np.testing.assert_array_equal(changed["tokens"].numpy()[flipped] == right, lefts)


def test_a_misfit_has_another_examples_words_and_no_action():
    config = replace(POINTER, misfits=0.3, impossible=0.0, word_dropout=0.0)
    task = untrained(config, "tangrams")
    parsed = next(iter(read_records(records("tangrams")[0], "dev", seed=0, endless=False)))
    plain = task.collate(task.examples(parsed), 30)
    changed = task.augment(plain, tf.constant([1, 2], tf.int64))
    negative = changed["actions"].numpy()[:, 0] == len(TANGRAMS.actions)
    assert negative.mean() == pytest.approx(0.3, abs=0.1)
    np.testing.assert_array_equal(np.any(changed["tokens"] != plain["tokens"], axis=1), negative)


class Counters(World):
    """A row whose turns take several actions."""

    name = "counters"
    fields = (Field("count", tuple("abcdefghi")),)
    layout = Row({str(count): (count,) for count in range(10)}, slots=2)
    moves = (Action("add", (0,)), Action("add", (1,)))
    example_state = "1:0 2:0"
    max_actions = 3

    def transition(self, state, move):
        return put(state, move.first, (pick(state, move.first) + 1) % 10)


@pytest.mark.slow
def test_it_learns_a_world_whose_turns_take_several_actions(tmp_path, monkeypatch):
    world, rng = Counters(), random.Random(0)
    monkeypatch.setattr("worldstep.components.stages.preprocess.get_world", lambda _: world)

    def episode():
        asked = [(rng.randrange(2), rng.randint(1, 3)) for _ in range(2)]
        said = [f"{('once', 'twice', 'thrice')[n - 1]} {('west', 'east')[at]}" for at, n in asked]
        return Episode(
            "0", "counters", "1:0 2:3", said, actions=[[f"add {at + 1}"] * n for at, n in asked]
        )

    preparation = Preparation("counters", "all", 0, str(tmp_path), str(tmp_path / "questions"))
    chunks = [Chunk(split, 0, [episode() for _ in range(100)]) for split in ("train", "dev")]
    manifest = Manifest.merge(write_shards(chunk, preparation) for chunk in chunks)
    keras.utils.set_random_seed(0)
    task = build_task(replace(POINTER, width=16, word_dropout=0.0), world, manifest)
    training = TrainConfig(steps=300, batch_size=32, learning_rate=0.01)
    places = str(tmp_path / "logs"), str(tmp_path / "checkpoints")
    fit(task, tf.distribute.get_strategy(), str(tmp_path), training, 0, *places)
    actions, _ = follow(task, "1:0 2:3", ["twice east", "thrice west", "once east"], greedy=False)
    assert actions == ["add 2,add 2", "add 1,add 1,add 1", "add 2"]


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ({"moves": (Action("set", (0,), 1, "a", "cont"),)}, "did you mean 'count'"),
        ({"moves": (Action("set", (), 0, "up"), Action("set", (), 0, "down"))}, "different slots"),
        ({"mirror_words": (("West", "east"),)}, "one word in lower case"),
        ({"mirror_words": (("a", "b"),), "moves": (Action("add", (0,)),)}, "no mirror image"),
    ],
)
def test_declarations_that_it_would_misread_are_refused(declared, cause):
    with pytest.raises(InputError, match=cause):
        POINTER.check_world(type("Odd", (Counters,), declared)())


def test_clearing_and_negative_values_are_told_apart():
    moves = [Action("set", (0,), n, str(n), "count") for n in (0, 9)]
    moves += [Action("add", (0,), n, str(n)) for n in (-1, 0, 2)]
    tables = RowTables(type("Odd", (Counters,), {"moves": tuple(moves)})())
    assert tables.value[1:].tolist() == [-1, 9, -1, -1, -1]
    assert tables.count[1:].tolist() == [-1, -1, 2, -1, 1]


def test_a_turn_of_more_actions_than_the_world_allows_spoils_no_other(tmp_path):
    def built(*actions):
        played = Episode("0", "tangrams", "1:0 2:1 3:2", ["a"] * len(actions), actions=[*actions])
        preparation = Preparation("tangrams", "all", 0, str(tmp_path), str(tmp_path / "questions"))
        shards = (write_shards(Chunk(name, 0, [played]), preparation) for name in ("train", "dev"))
        return build_task(replace(POINTER, segment=True), TANGRAMS, Manifest.merge(shards))

    one, two = ["swap 1 2"], ["swap 1 3", "swap 2 3"]
    task = built(one, two, one)
    (warning,) = task.check_records(str(tmp_path))
    assert warning.startswith("1 of train's 3 turns")
    (parsed,) = read_records(str(tmp_path), "train", seed=0, endless=False)
    examples = task.examples(parsed)
    assert examples["actions"].numpy().tolist() == [b"swap 1 2"] * 2
    assert examples["steps"].numpy().tolist() == [1, 1]
    assert task.split(tf.constant([["a"]])) is not None
    with pytest.raises(InputError, match="max_actions"):
        built(one, two, two).check_records(str(tmp_path))
