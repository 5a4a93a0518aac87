"""The grid models learn generated gSCAN, as scored by decoding dev episodes that they never saw."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from worldstep import get_world
from worldstep.components.stages.preprocess import Preparation, write_shards
from worldstep.data.datasets.parts import Chunk
from worldstep.data.datasets.registry import generated
from worldstep.data.generators.options import GeneratorOptions
from worldstep.data.records.manifest import Manifest
from worldstep.models.compact.config import NavigatorConfig
from worldstep.models.lstm_cnn.config import LstmCnnConfig
from worldstep.models.registry import build_task
from worldstep.models.training.config import TrainConfig
from worldstep.models.training.loop import fit

GSCAN = get_world("gscan")


def dev_exact_match(model, config, train_size, folder):
    """Trains a model, and returns the share of dev turns whose decoded actions are all right."""
    source = generated("gscan", GeneratorOptions(train_limit=train_size, eval_limit=200))
    train, dev = (list(source.episodes(split, 0, train_size)) for split in ("train", "dev"))
    preparation = Preparation("gscan", "all", 0, f"{folder}/records", f"{folder}/questions")
    chunks = Chunk("train", 0, train), Chunk("dev", 0, dev)
    manifest = Manifest.merge(write_shards(chunk, preparation) for chunk in chunks)
    manifest.save(preparation.records_root)

    keras.utils.set_random_seed(0)
    task = build_task(model, GSCAN, manifest)
    places = f"{folder}/logs", f"{folder}/checkpoints"
    fit(task, tf.distribute.get_strategy(), preparation.records_root, config, 0, *places)

    states = tf.constant(np.stack([GSCAN.parse(episode.state) for episode in dev]))
    commands = tf.constant([episode.instructions for episode in dev])
    answers = task.follow(states, commands, commands != "", tf.constant(True))
    gold = [",".join(episode.actions[0]).encode() for episode in dev]
    return np.mean(answers.actions.numpy()[:, 0] == np.array(gold, object))


@pytest.mark.slow
def test_the_navigator_learns_gscan(tmp_path):
    config = TrainConfig(500, 32, learning_rate=2e-2, keep="last", validate_every=500)
    assert dev_exact_match(NavigatorConfig(width=32), config, 4000, tmp_path) > 0.9


@pytest.mark.slow
def test_recursive_decoding_learns_gscan(tmp_path):
    model = LstmCnnConfig(width=48, channels=16, dropout=0, grid_dropout=0, objects_first=True)
    config = TrainConfig(1500, 48, "muon", 5e-3, keep="last", validate_every=1500, buckets=False)
    assert dev_exact_match(model, config, 20_000, tmp_path) > 0.7
