"""What each release stored still opens, and what a later one stores is refused.

fixtures/write_release.py wrote the archives, with each release's own code.
"""

import json
import shutil
import tarfile
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import worldstep
from worldstep import InputError, get_world
from worldstep.components.run.config import RunConfig
from worldstep.components.run.context import Records, RunContext
from worldstep.components.run.exports import verify_checksums
from worldstep.components.stages.preprocess import prepare
from worldstep.components.stages.train import training_task
from worldstep.data.records.manifest import Manifest
from worldstep.data.utils import versioned_json
from worldstep.data.utils.settings import build, flatten
from worldstep.models.registry import build_task
from worldstep.models.saved.card import card_path
from worldstep.models.training import checkpoints
from worldstep.models.training.loop import fit
from worldstep.models.training.warm_start import load_earlier_weights
from worldstep.pipeline.config.resolve import load_config

RUNS = ["8df3866/runs/pointer", "d4e3cf0/runs/pointer", "d4e3cf0/runs/text"]
RUNS += ["0.2.0/runs/pointer", "0.2.0/runs/text"]
FORM_RUNS = ["0.2.0/runs/form"]  # A tracker's weights start no training.
MODELS = ["recursive", "navigator", "pointer", "t5"]
WEIGHTS = [f"8df3866/weights/{name}.npz" for name in MODELS]
WEIGHTS += [f"{r}/weights/{x}.npz" for r in ("d4e3cf0", "0.2.0") for x in [*MODELS, "relational"]]


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("releases")
    for path in (Path(__file__).parent / "fixtures").glob("release-*.tar.xz"):
        with tarfile.open(path) as archive:
            name = path.name.removeprefix("release-").removesuffix(".tar.xz")
            archive.extractall(folder / name, filter="data")
    return folder


@pytest.fixture(params=RUNS)
def old_run(request, releases, tmp_path, monkeypatch):
    """Works in a copy of a run's folder, and returns the settings that it stored."""
    monkeypatch.chdir(shutil.copytree(releases / request.param, tmp_path / "run"))
    return json.loads(Path("config.json").read_text())


def prepared_again():
    run = RunContext(load_config("config.json"), ".")
    prepare(run, "records", "questions")
    records = Records.load("records")
    return run, training_task(run, records)


def assert_as_predicted(found):
    """`found` has the states and the confidences of each episode of dev."""
    stored = [json.loads(line) for line in Path("predictions/dev.jsonl").read_text().splitlines()]
    assert [states for states, _ in found] == [each["states"] for each in stored]
    for (_, confidence), each in zip(found, stored, strict=True):
        np.testing.assert_allclose(confidence, each["confidence"], atol=1e-4)


@pytest.mark.parametrize("old_run", RUNS + FORM_RUNS, indirect=True)
def test_an_old_config_keeps_every_value(old_run, caplog):
    for key in ("format_version", "worldstep_version", "origin"):
        old_run.pop(key, None)
    stored = flatten(old_run) | {"data.path": str(Path("data").resolve())}
    found = flatten(json.loads(json.dumps(asdict(load_config("config.json")))))
    assert {key: found[key] for key in stored} == stored
    assert not caplog.records


@pytest.mark.parametrize("old_run", RUNS + FORM_RUNS, indirect=True)
@pytest.mark.slow
def test_an_old_export_answers_as_it_did(old_run):
    verify_checksums("model")
    episodes = worldstep.read("data/dev.jsonl", world=old_run["world"])
    predictions = worldstep.load(".", min_confidence=0).predict(episodes)
    assert_as_predicted([(p.states, p.confidence) for p in predictions])


def test_an_old_export_and_its_checkpoint_start_training_alike(old_run):
    _, task = prepared_again()
    old = checkpoints.latest("checkpoints")
    words, stored = old.facts["words"], old.arrays["weights"].values()
    for source in ("model", "checkpoints/step-2.npz"):
        for weight in task.served.weights:
            weight.assign(np.full(weight.shape, np.nan))
        load_earlier_weights(task, source)
        loaded = [weight for weight in task.served.weights if not np.isnan(weight.numpy()).all()]
        for ours, theirs in zip(loaded, stored, strict=True):
            if id(ours) in map(id, task.word_weights()):
                ours, theirs = ours.numpy()[task.words.index("flip")], theirs[words.index("flip")]
            np.testing.assert_array_equal(ours, theirs)


# The pointer's vocabulary has grown since 8df3866, so that release's can only start a training.
@pytest.mark.parametrize("old_run", RUNS[1:], indirect=True)
@pytest.mark.slow
def test_an_old_checkpoint_resumes_with_its_optimizer(old_run):
    (run, task), old = prepared_again(), checkpoints.latest("checkpoints")
    # At this rate, the step leaves the weights as they were, and moves the averages a little.
    config = replace(run.config.train, steps=3, learning_rate=0.0, keep="last")
    history = fit(task, run.strategy, "records", config, 0, "logs", "checkpoints")
    assert [point["step"] for point in history.dev] == [2, 3]
    new = checkpoints.latest("checkpoints").arrays
    assert new["optimizer"]["iterations"] == 3
    kept = {x.tobytes() for x in new["weights"].values()}
    assert all(x.tobytes() in kept for x in old.arrays["weights"].values())


def doubting_between_objects(policy, kind):
    """The old grid models shared their confidence among the objects, where today's choose one."""
    start_turn = policy.start_turn

    def start(encoded, state, past, training):
        if kind == "navigator":
            return start_turn(encoded, state, past, True)
        cache = start_turn(encoded, state, past, training)
        return cache | {"fits": tf.reduce_sum(cache["referent"] * tf.exp(cache["log_chances"]), 1)}

    return start


@pytest.mark.parametrize("name", WEIGHTS)
def test_old_weights_give_the_same_answer_in_todays_model(releases, name):
    facts = checkpoints.Checkpoint.load(path := str(releases / name)).facts
    # The first pointer had no segmenter, which would otherwise take part untrained.
    untrained = {"segment": False} if facts["model"]["kind"] == "pointer" else {}
    config = build(RunConfig, {"dataset": facts["world"], "model": facts["model"] | untrained})
    words = Counter({word: 100 - rank for rank, word in enumerate(facts["said"].split())})
    splits, longest = {s: Counter(acted=1) for s in ("train", "dev")}, Counter(actions=1, turns=1)
    world = get_world(facts["world"])
    manifest = Manifest(splits, words, Counter(world.action_names[1:]), longest)
    task = build_task(config.model, world, manifest)
    if world.max_actions > 1:
        task.rollout = replace(task.rollout, cap=3)
    if config.model.kind in ("navigator", "relational") and not name.startswith("0.2.0"):
        task.policy.start_turn = doubting_between_objects(task.policy, config.model.kind)
    load_earlier_weights(task, path)
    state, said = tf.constant(world.parse(facts["state"])[None]), tf.constant([[facts["said"]]])
    confidence = task.follow(state, said, said != "", tf.constant(True)).confidence.numpy().item()
    assert 0 < confidence < 1
    # The navigator's confidence has since gained a factor: how well the object fits the words.
    tolerance = 0.02 if name == "8df3866/weights/navigator.npz" else 1e-3
    assert confidence == pytest.approx(facts["confidence"], rel=tolerance, abs=0)


@pytest.mark.parametrize("old_run", RUNS[:1], indirect=True)
def test_a_newer_version_is_refused(old_run, monkeypatch):
    newer = versioned_json.FORMAT_VERSION + 1
    for path in map(Path, ("config.json", card_path("model"))):
        document = json.loads(path.read_text()) | {"format_version": newer, "unheard_of": 1}
        path.write_text(json.dumps(document))
    checkpoint = checkpoints.latest("checkpoints")
    with monkeypatch.context() as patch:
        patch.setattr(versioned_json, "FORMAT_VERSION", newer)
        checkpoints.add("checkpoints", checkpoint)
    readers = [("config.json", load_config), ("checkpoints", checkpoints.latest)]
    readers += [("model", worldstep.load), ("model", lambda x: load_earlier_weights(None, x))]
    for path, read in readers:
        with pytest.raises(InputError, match=f"^{path}.* version {newer}, .*upgrade worldstep"):
            read(path)
