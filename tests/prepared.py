"""Tiny prepared datasets and models, made once in each test process."""

import atexit
import functools
import shutil
import tempfile

import keras
import numpy as np

from worldstep import get_world
from worldstep.components.stages.preprocess import Preparation, write_shards
from worldstep.data.datasets.parts import Chunk
from worldstep.data.datasets.registry import dataset_spec, generated
from worldstep.data.generators.options import GeneratorOptions
from worldstep.data.records.manifest import Manifest
from worldstep.models.compact.config import (
    NavigatorConfig,
    PointerConfig,
    RelationalConfig,
    SteeringConfig,
)
from worldstep.models.lstm_cnn.config import LstmCnnConfig
from worldstep.models.registry import build_task
from worldstep.models.t5.config import ContrastConfig, T5Config
from worldstep.models.training.config import TrainConfig
from worldstep.models.training.input_pipeline import batches
from worldstep.models.training.loop import fit
from worldstep.models.training.strategy import make_strategy

_SMALL = {"word_width": 6, "width": 12, "channels": 3, "dropout": 0.0, "grid_dropout": 0.0}
RECURSIVE = LstmCnnConfig(**_SMALL)
BASELINE = LstmCnnConfig(recursive=False, **_SMALL)
T5 = T5Config(layers=2, width=16, feed_forward_width=16)
CONTRAST = ContrastConfig(width=8, layers=1, heads=2, every=2, temperature=0.5)
NAVIGATOR = NavigatorConfig(width=8)
RELATIONAL = RelationalConfig(width=8)
POINTER = PointerConfig(
    members=1,
    width=8,
    heads=2,
    word_layers=1,
    slot_layers=1,
    dropout=0.0,
    segment=False,
    screen=False,
)


@functools.cache
def records(dataset, supervision="all"):
    """The folder of train and dev records, and their manifest."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    source = generated(dataset, GeneratorOptions(train_limit=300, eval_limit=24))
    world = dataset_spec(dataset).world
    preparation = Preparation(world, supervision, 0, f"{folder}/records", f"{folder}/questions")
    chunks = [Chunk(split, 0, list(source.episodes(split, 0, 300))) for split in ("train", "dev")]
    manifest = Manifest.merge(write_shards(chunk, preparation) for chunk in chunks)
    manifest.save(preparation.records_root)
    return preparation.records_root, manifest


def untrained(config, dataset):
    """A `ContrastConfig` gives the small T5, with that loss."""
    keras.utils.set_random_seed(0)
    if isinstance(config, ContrastConfig):
        return contrastive(config, dataset, *records(dataset))
    task = build_task(config, get_world(dataset_spec(dataset).world), records(dataset)[1])
    if isinstance(config, SteeringConfig | PointerConfig):
        # Weights that start at zero would hide every input behind them.
        rng = np.random.default_rng(0)
        for variable in task.network.trainable_variables:
            if not variable.numpy().any() and variable.name != "lexicon":
                variable.assign(rng.uniform(0.05, 0.5, variable.shape))
    return task


def contrastive(config, dataset, root, manifest):
    from worldstep.models.t5.paper.contrastive.sentence_encoder import Embedded, instructions_in
    from worldstep.models.t5.paper.contrastive.task import ContrastiveT5Task

    lines = instructions_in(root)
    vectors = np.random.default_rng(0).normal(size=(len(lines), 5)).astype(np.float32)
    return ContrastiveT5Task(T5, get_world(dataset), manifest, config, Embedded(lines, vectors))


def first_batch(task, dataset, size=8):
    return next(iter(batches(task, records(dataset)[0], "train", TrainConfig(batch_size=size), 0)))


def fitted(task, dataset, config, folder):
    places = f"{folder}/logs", f"{folder}/checkpoints"
    return fit(task, make_strategy(config), records(dataset)[0], config, 0, *places)
