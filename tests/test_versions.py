"""What each format version stored still opens, and what a later one stores is refused."""

import json
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest
import tensorflow as tf
from prepared import POINTER, records

import worldstep
from worldstep import InputError, get_world
from worldstep.data.records.manifest import Manifest
from worldstep.data.utils import versioned_json
from worldstep.models.registry import build_task
from worldstep.models.saved.card import card_path
from worldstep.models.training import checkpoints
from worldstep.models.training.input_pipeline import batches
from worldstep.models.training.warm_start import load_earlier_weights
from worldstep.pipeline.config.resolve import load_config


@pytest.fixture(params=range(1, versioned_json.FORMAT_VERSION + 1))
def old(request, tmp_path, monkeypatch):
    with tarfile.open(
        Path(__file__).parent / f"fixtures/version-{request.param}.tar.gz"
    ) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_an_old_export_answers_old_episodes(old):
    episodes = worldstep.read("data/dev.jsonl", world="toy:Lamps")
    predictions = worldstep.load("model").predict(episodes)
    assert [p.states for p in predictions] == [episode.states for episode in episodes]


@pytest.mark.parametrize("weights", ["checkpoints/step-80.npz", "model"])
def test_old_weights_fit_an_old_config_and_old_records(old, weights):
    config, manifest = load_config("config.json"), Manifest.load("records")
    manifest.check_shards("records")
    task = build_task(config.model, get_world(config.world_spec), manifest)
    load_earlier_weights(task, weights)
    found = [task.totals(b, False) for b in batches(task, "records", "dev", config.train, 0)]
    assert sum(sums["correct"] for sums in found) == sum(sums["examples"] for sums in found) == 40


def test_a_newer_version_is_refused(old, monkeypatch):
    newer = versioned_json.FORMAT_VERSION + 1
    for path in map(Path, ("config.json", "records/manifest.json", card_path("model"))):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": newer}))
    checkpoint = checkpoints.latest("checkpoints")
    with monkeypatch.context() as patch:
        patch.setattr(versioned_json, "FORMAT_VERSION", newer)
        checkpoints.add("checkpoints", checkpoint)
    readers = {"config.json": load_config, "records": Manifest.load, "model": worldstep.load}
    for path, read in (readers | {"checkpoints": checkpoints.latest}).items():
        with pytest.raises(InputError, match=f"^{path}.* version {newer}, .*upgrade worldstep"):
            read(path)


def test_a_pointer_from_before_the_segmenter_starts_a_new_one_with_the_same_answers():
    path = str(Path(__file__).parent / "fixtures/pointer-8df3866.npz")
    facts = checkpoints.Checkpoint.load(path).facts
    task = build_task(replace(POINTER, segment=True), get_world("tangrams"), records("tangrams")[1])
    load_earlier_weights(task, path)
    state, said = tf.constant(task.world.parse(facts["state"])[None]), tf.constant([facts["said"]])
    answers = task.follow(state, said, said != "", True)
    assert answers.confidence[0].numpy().tolist() == pytest.approx(facts["confidence"], rel=1e-4)
