"""The learned world."""

import numpy as np
import pytest
import tensorflow as tf
from prepared import first_batch, records
from toy import Lamps, write_lamps

import worldstep
from worldstep import InputError, get_world
from worldstep.components.run.context import Records, RunContext
from worldstep.components.stages.train_dynamics import learn_world
from worldstep.data.worlds.codecs.graph import graph_codec
from worldstep.models.dynamics.task import DynamicsTask
from worldstep.models.dynamics.world import LearnedWorld
from worldstep.pipeline.config.resolve import load_config
from worldstep.pipeline.runners import plain

GSCAN = get_world("gscan")


def learn(dataset, folder, supervision="all", **settings):
    config = load_config(dataset, {f"dynamics.{key}": value for key, value in settings.items()})
    return learn_world(RunContext(config), Records(*records(dataset, supervision)), str(folder))


@pytest.mark.parametrize("dataset", ["gscan", "scene"])
def test_the_examples_are_the_worlds_transitions(dataset):
    world = get_world(dataset)
    batch = first_batch(DynamicsTask(LearnedWorld(world, 8)), dataset, size=200)
    before, action, after = (batch[name].numpy() for name in ("before", "action", "after"))
    np.testing.assert_array_equal(world.apply(before, action), after)
    assert (before != after).any(axis=(1, 2)).mean() > 0.7


@pytest.mark.slow
def test_it_learns_to_walk_and_does_so_on_a_larger_grid_and_under_xla(tmp_path):
    world, found = learn("gscan", tmp_path, steps=250, batch_size=32, width=64)
    assert found["dev_one_step"] > 85
    state = np.tile(GSCAN.parse("grid:9 agent:7,6,east 1,1:red,circle,2"), (3, 1, 1))
    actions = np.array([GSCAN.action_id("walk"), GSCAN.action_id("turn right"), 0], np.int32)
    expected = [
        f"grid:9 agent:{agent} 1,1:red,circle,2" for agent in ("7,7,east", "7,6,west", "7,6,east")
    ]
    state[1] = GSCAN.parse(
        "grid:9 agent:7,6,south 1,1:red,circle,2"
    )  # train never turns right here
    compiled = tf.function(world.apply, jit_compile=True, autograph=False)
    for after in (world.apply(state, actions), compiled(state, actions).numpy()):
        assert list(map(GSCAN.format, after)) == expected


def test_a_prediction_that_is_no_state_is_not_spelled_as_one():
    world = LearnedWorld(GSCAN, 8)
    states = np.tile(GSCAN.parse("grid:2 agent:0,1,east"), (4, 1, 1))
    states[1, 2] = states[0, 1]  # two agents
    states[2, 1] = 0  # no agent
    states[3, 0, 0] = 1  # a size without an object
    spelled = graph_codec(world).format_predicted(tf.constant(states), "?").numpy().tolist()
    assert spelled == [b"grid:2 agent:0,1,east", b"?", b"?", b"?"]


@pytest.mark.slow
def test_a_run_trains_and_serves_without_the_rules(tmp_path, monkeypatch):
    def forbidden(*_):
        raise AssertionError("the true rules were called")

    def train(*arguments):
        for rule in ("transition", "allows", "apply", "legal"):
            patch.setattr(Lamps, rule, forbidden)
        real(*arguments)
        patch.undo()

    real, patch, data = plain.train, pytest.MonkeyPatch(), write_lamps(tmp_path / "lamps")
    monkeypatch.setattr(plain, "train", train)
    settings = {"simulator": "learned", "dynamics.steps": 80, "dynamics.width": 32}
    out = tmp_path / "run"
    try:
        metrics = worldstep.run(
            data / "lamps.toml", data=data, out=out, settings=settings, tfx=False
        )
    finally:
        patch.undo()
    assert metrics["simulator"]["dev_one_step"] == metrics["splits"]["dev"]["acc_all"] == 100
    found = worldstep.load(out).follow("1:on 2:on 3:off", ["flip the left lamp"])
    assert found.states == ["1:off 2:on 3:off"]


def test_what_cannot_use_one_is_refused(tmp_path):
    with pytest.raises(InputError, match="T5 writes its own states"):
        load_config("tangrams-t5", {"simulator": "learned"})
    with pytest.raises(InputError, match="needs train and dev turns with known actions"):
        learn("tangrams", tmp_path, "final")
