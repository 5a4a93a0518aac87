"""With word weights that are set by hand, the model must mean what the benchmarks' rules say."""

from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from prepared import RELATIONAL, fitted, records

from worldstep import Episode, InputError, get_world
from worldstep.components.stages.preprocess import Preparation, write_shards
from worldstep.data.datasets.parts import Chunk
from worldstep.data.datasets.registry import dataset_spec
from worldstep.models.registry import build_task
from worldstep.models.training.config import TrainConfig

SHAPES, COLOURS = ("square", "cylinder", "circle", "box"), ("red", "green", "yellow", "blue")
RELATIONS = {"row": 0, "column": 1, "size": 3, "shape": 4, "color": 5, "inside": 6}
WORLD = get_world("reascan")


def taught(config=RELATIONAL):
    task = build_task(config, WORLD, records("reascan")[1])
    descriptive, filters, comparisons, relations, _, defers = tables = [
        np.zeros(weight.shape, np.float32) for weight in task.policy.reader.weights
    ]
    ids = task.tokenizer.ids
    for word in (*SHAPES, *COLOURS, "object", "small", "big"):
        descriptive[ids[word]] = 1
    for start, words in ((0, SHAPES), (4, COLOURS)):
        for word in words:
            filters[ids[word], start : start + 4] = [10 * (other != word) for other in words]
    comparisons[ids["small"], 1] = comparisons[ids["big"], 3] = 10
    for word, feature in RELATIONS.items():
        relations[ids[word], feature] = 10
    defers[ids["and"]] = 1
    for weight, values in zip(task.policy.reader.weights, tables, strict=True):
        weight.assign(values)
    return task


@pytest.fixture(scope="module")
def task():
    return taught()


def states(*objects):
    return tf.constant(np.stack([WORLD.parse(f"grid:6 agent:5,5,east {x}") for x in objects]))


def referent(task, command, objects):
    """Returns the chosen cell, or None if the model finds no such object."""
    cache = task.policy.begin(task.tokens(tf.constant([command])), states(objects), False)
    return divmod(int(np.argmax(cache["referent"])), 6) if cache["fits"][0] > 0.5 else None


ROW = "0,0:red,circle,1 0,3:blue,square,1 2,0:red,circle,1 2,2:blue,square,1"
FIVE_SQUARES = " ".join(["0,0:red,circle,1", *(f"1,{n}:red,square,1" for n in range(5))])
CLAUSE = "the circle that is in the same row as a blue square"


@pytest.mark.parametrize(
    ("command", "objects", "cell"),
    [
        (f"{CLAUSE} that is inside of a green box", f"{ROW} 1,1:green,box,2", (2, 0)),
        (f"{CLAUSE} and inside of a green box", f"{ROW} 0,0:green,box,1 1,1:green,box,2", (0, 0)),
        (f"{CLAUSE} that is inside of a green box", f"{ROW} 1,1:green,box,1", None),
        (f"{CLAUSE} that is inside of a shiny green box", f"{ROW} 1,1:green,box,2", (2, 0)),
        # A size word is a comparative, so the middle size is both small and big.
        (
            "the small circle that is in the same row as a blue square",
            "0,0:red,circle,1 1,0:red,circle,2 2,0:red,circle,4 1,3:blue,square,1",
            (1, 0),
        ),
        ("the small circle", "0,0:red,circle,1 1,0:red,square,2", None),
        ("the red object that is in the same row as a red circle", "0,0:red,circle,1", None),
        ("the circle", "", None),
        ("the smallest circle", "0,0:red,circle,2 1,0:red,circle,1 2,0:red,circle,4", (1, 0)),
        ("the biggest circle", "0,0:red,circle,2 1,0:red,circle,1 2,0:red,circle,4", (2, 0)),
        # The agent is at 5,5.
        ("it", "0,0:red,circle,1 5,5:red,circle,1", (5, 5)),
        ("it", "0,0:red,circle,1 5,5:red,box,1", None),
        (
            "the circle that is in the same row as it",
            f"{ROW} 5,0:red,circle,1 5,5:red,square,1",
            (5, 0),
        ),
        ("the circle" + " and a square" * 5, FIVE_SQUARES, (0, 0)),
        ("the circle" + " and a square" * 6, f"{FIVE_SQUARES} 1,5:red,square,1", None),
    ],
)
def test_the_referent_is_the_one_that_the_rules_give(task, command, objects, cell):
    assert referent(task, f"walk to {command}", objects) == cell


def test_two_clauses_cannot_use_one_object(task):
    command = f"walk to {CLAUSE} and in the same size as a blue object"
    one, two = "0,0:red,circle,1 0,3:blue,square,1", " 4,4:blue,cylinder,1"
    assert [referent(task, command, objects) for objects in (one, one + two)] == [None, (0, 0)]
    assert referent(taught(replace(RELATIONAL, distinct=False)), command, one) == (0, 0)


def test_attention_follows_the_object_that_is_pushed(task):
    start, later = tf.split(
        states("0,0:red,circle,1 0,3:red,square,1", "0,2:red,circle,1 0,3:red,square,1"), 2
    )
    cache = task.policy.begin(task.tokens(tf.constant(["push the circle"])), start, False)
    np.testing.assert_array_equal(task.policy.attention(cache, later)[0], np.arange(36) == 2)


def crowded(count):
    cells = [f"{cell // 9},{cell % 9}:red,circle,1" for cell in range(count)]
    return " ".join(["grid:9 agent:8,8,east", *cells])


@pytest.mark.parametrize(
    ("command", "objects", "accepted"),
    [
        ("walk to the circle", 64, True),
        ("walk to the circle", 65, False),
        ("walk " * 80, 1, True),
        ("walk " * 81, 1, False),
    ],
)
def test_the_limits(task, command, objects, accepted):
    state = tf.constant(WORLD.parse(crowded(objects))[None])
    assert task.accepts(state, tf.constant([[command]])).numpy().tolist() == [accepted]


def test_a_crowded_scene_is_refused_before_training(task, tmp_path):
    episode = Episode("full", "reascan", crowded(65), ["walk"], actions=[["walk"]])
    places = Preparation("reascan", "all", 0, str(tmp_path), f"{tmp_path}/gold")
    write_shards(Chunk("dev", 0, [episode]), places).save(str(tmp_path))
    with pytest.raises(InputError, match=r"'full' of dev .* 64 objects"):
        task.check_records(str(tmp_path))


@pytest.mark.slow
def test_it_learns_what_direction_words_mean(tmp_path):
    world = get_world(dataset_spec("gscan-relations").world)
    task = build_task(RELATIONAL, world, records("gscan-relations")[1])
    config = TrainConfig(steps=500, batch_size=32, learning_rate=1e-2, keep="last")
    fitted(task, "gscan-relations", config, tmp_path)
    offsets = next(weight for weight in task.policy.reader.weights if weight.name == "offsets")
    found = [offsets.numpy()[task.tokenizer.ids[word]] for word in ("north", "east")]
    np.testing.assert_allclose(found, [(-1, 0), (0, 1)], atol=0.3)
