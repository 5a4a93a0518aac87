from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from prepared import NAVIGATOR, untrained

from worldstep import Episode, get_world
from worldstep.components.stages.preprocess import Preparation, write_shards
from worldstep.data.datasets.parts import Chunk
from worldstep.models.compact.grid_features import attribute_table, egocentric_features
from worldstep.models.registry import build_task
from worldstep.models.training.config import TrainConfig
from worldstep.models.training.input_pipeline import batches

GSCAN = get_world("gscan")
WALK, LEFT = 1, 2


def states(*texts):
    return tf.constant(np.stack([GSCAN.parse(text) for text in texts]))


def wanting(state, training=True, **weights):
    """The cache of a turn whose command wants these attributes."""
    names = ["size", "square", "cylinder", "circle", "red", "green", "yellow", "blue"]
    wanted = np.array([weights.get(name, 0) for name in names], np.float32)
    scores = tf.constant((attribute_table(GSCAN, ordered=True) @ wanted)[None])
    encoded = {"value_scores": scores, "says_it": tf.constant([False])}
    return untrained(NAVIGATOR, "gscan").policy.start_turn(encoded, state, None, training)


def seen_by(state, **weights):
    return egocentric_features(GSCAN, state, wanting(state, **weights)["referent"])


@pytest.mark.parametrize(
    ("heading", "bearing", "free"),
    [  # ahead, right, behind, left
        ("east", [0, 1, 1, 0], [0, 1, 1, 0]),
        ("south", [1, 1, 0, 0], [1, 1, 0, 0]),
        ("north", [0, 0, 1, 1], [0, 0, 1, 1]),
    ],
)
def test_a_target_to_the_south_west_is_seen_from_the_agents_heading(heading, bearing, free):
    state = states(f"grid:20 agent:0,5,{heading} 0,6:blue,circle,1 19,2:red,circle,1")
    seen = seen_by(state, red=30)
    np.testing.assert_allclose(seen.bearing[0], bearing, atol=1e-6)
    np.testing.assert_array_equal(seen.free[0], free)


def test_attention_is_shared_by_value_scores_and_size_is_a_number():
    state = states("grid:3 agent:1,1,east 1,0:red,circle,1 1,2:red,circle,3")
    seen = seen_by(state, size=np.log(2))
    np.testing.assert_allclose(seen.bearing[0], [0.8, 0, 0.2, 0], atol=1e-6)
    np.testing.assert_allclose(np.ravel(seen.aligned), [0, 1], atol=1e-6)


@pytest.mark.parametrize(
    ("objects", "fits"),
    [("1,0:red,circle,1 1,2:blue,square,4", 1), ("1,0:blue,circle,4 1,2:red,square,4", 0), ("", 0)],
)
def test_an_object_fits_only_if_it_has_every_attribute_but_size(objects, fits):
    state = states(f"grid:3 agent:1,1,east {objects}")
    np.testing.assert_allclose(wanting(state, red=30, circle=30, size=5)["fits"], [fits], atol=1e-3)


@pytest.mark.parametrize(("agent", "cell"), [("1,1", 3), ("1,2", 5)])
def test_of_equal_objects_it_takes_the_one_at_hand_or_else_the_first(agent, cell):
    state = states(f"grid:3 agent:{agent},east 1,0:red,circle,1 1,2:red,circle,1")
    referent = wanting(state, training=False, circle=30)["referent"]
    np.testing.assert_array_equal(referent[0], np.arange(9) == cell)


def logits(task, state, earlier=()):
    state = states(state)
    cache = task.policy.begin(task.tokens(tf.constant(["push a circle"])), state, False)
    for previous in (-1, *earlier):
        result, changed = task.policy.step(cache, state, tf.constant([previous]), False)
        cache |= changed
    return result.numpy()


def test_it_sees_neither_distance_nor_the_hidden_effort():
    task = untrained(NAVIGATOR, "gscan")
    near = logits(task, "grid:6 agent:2,2,east 4,4:red,circle,3")
    np.testing.assert_allclose(logits(task, "grid:30 agent:2,2,east 29,9:red,circle,3+"), near)
    assert not np.allclose(logits(task, "grid:6 agent:2,2,east 0,4:red,circle,3"), near)


def test_an_action_that_keeps_nothing_hides_the_ones_before_it():
    task, state = untrained(NAVIGATOR, "gscan"), "grid:6 agent:2,2,east 4,4:red,circle,3"
    long, short = (LEFT, LEFT, WALK, LEFT), (WALK, LEFT)
    assert not np.allclose(logits(task, state, long), logits(task, state, short))
    task.policy.history_gates.assign([1, 0, 1, 1, 1, 1, 1, 1])
    np.testing.assert_allclose(logits(task, state, long), logits(task, state, short))


def test_a_rare_word_gets_its_share_of_training(tmp_path):
    said = ["walk"] * 1500 + ["walk cautiously"]
    episodes = [
        Episode("0", "gscan", "grid:2 agent:0,0,east", [s], actions=[["walk"]]) for s in said
    ]
    preparation = Preparation("gscan", "all", 0, str(tmp_path), str(tmp_path / "questions"))
    manifest = write_shards(Chunk("train", 0, episodes), preparation)
    manifest.save(str(tmp_path))
    manifest = replace(manifest, splits=manifest.splits | {"dev": Counter(acted=1)})
    task = build_task(NAVIGATOR, GSCAN, manifest)
    for share in (0, 0.25):
        config = TrainConfig(batch_size=1000, rare_share=share)
        tokens = next(iter(batches(task, str(tmp_path), "train", config, 0)))["tokens"].numpy()
        rare = (tokens == task.tokenizer.ids["cautiously"]).any(axis=1)
        assert rare.mean() == pytest.approx(share, abs=0.04)
