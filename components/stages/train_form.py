"""The training stage of the form tracker: records in, a SavedModel and its learning curve out."""

import os
from collections.abc import Iterator
from dataclasses import asdict, replace

import keras
import numpy as np

from worldstep.components.run import run_folder
from worldstep.components.run.context import Records, RunContext
from worldstep.components.run.own_files import make_room
from worldstep.data.episode import Episode
from worldstep.data.records import conversations
from worldstep.data.utils import files
from worldstep.data.utils.progress import log
from worldstep.data.utils.versioned_json import read_json, write_json
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.form.schema import Schema
from worldstep.models.form import training_data
from worldstep.models.form.augmentation import Augmenter
from worldstep.models.form.building import build_head
from worldstep.models.form.calibration import calibrate
from worldstep.models.form.config import FormConfig
from worldstep.models.form.constraints import check_holdable
from worldstep.models.form.encoder import WordEncoder
from worldstep.models.form.encoding import ExampleMaker
from worldstep.models.form.export import export
from worldstep.models.form.head import Head
from worldstep.models.form.ontology import Ontology, survey
from worldstep.models.form.task import FormTask
from worldstep.models.form.tracking import Tracking
from worldstep.models.training.input_pipeline import batches
from worldstep.models.training.loop import fit
from worldstep.models.training.strategy import wait_for_workers

ENCODED = "encoded"  # within a training's checkpoints, so that it outlives an interruption

_SCALE = "scale.json"  # written last


def train_form(
    run: RunContext, own: FormConfig, records: Records, model: str, summary: str
) -> None:
    """Does what `train` does. The chief encodes the conversations while other workers wait."""
    config, strategy = run.config, run.strategy
    encoded = os.path.join(run.checkpoints, ENCODED)
    surveyed = _ontology(run, records)
    ontology = surveyed.without_personal_values()
    sizes = [len(episode.instructions) for episode in _labelled(records, "train")]
    turns, count = sum(sizes), len(sizes)

    keras.utils.set_random_seed(config.seed)
    encoder = WordEncoder(own.pretrained)
    served = build_head(own, ontology, encoder)  # The export must be tied to no device.
    if run.is_chief and not files.exists(os.path.join(encoded, _SCALE)):
        files.remove(make_room(run.out, os.path.relpath(encoded, run.out) + "/"))
        augmenter = Augmenter(surveyed, encoder.pieces(), config.seed)
        make = ExampleMaker(encoder, served, ontology)
        _encode(run, records, encoded, sizes, augmenter, make, served)
    wait_for_workers(strategy)
    for name, values in read_json(os.path.join(encoded, _SCALE)).items():
        getattr(served, name).assign(np.array(values, np.float32))
    with strategy.scope():
        head = build_head(own, ontology, encoder)
    head.set_weights(served.get_weights())

    steps = config.train.steps or training_data.steps_for(turns, count, config.train.batch_size)
    settings = replace(config.train, steps=steps)
    parameters = sum(int(np.prod(weight.shape)) for weight in head.trainable_weights)
    log.info("Training %s parameters for %s steps.", f"{parameters:,}", f"{steps:,}")
    task = FormTask(head, ontology, fixed_shapes=settings.xla or settings.strategy == "tpu")
    logs = run.new_log_folder()
    history = fit(task, strategy, encoded, settings, config.seed, logs, run.checkpoints)

    if run.is_chief:
        log.info("Calibrating on dev, and exporting.")
        served.set_weights(head.get_weights())
        task = FormTask(served, ontology, fixed_shapes=False)
        calibrate(task, batches(task, encoded, "dev", settings, config.seed))
        export(Tracking(encoder, served, ontology), model)
        run.finish_export(model, acts=False, words=[])
        described = {"parameters": parameters} | asdict(history)
        write_json(os.path.join(summary, run_folder.TRAINING), described)
    wait_for_workers(strategy)


def _labelled(records: Records, split: str) -> Iterator[Episode]:
    return (episode for episode in conversations.read(records.folder, split) if any(episode.states))


def _ontology(run: RunContext, records: Records) -> Ontology:
    schema = given = run.config.given_schema()
    if schema is None:
        episodes = conversations.read(records.folder, "train")
        states = (s for e in episodes for s in dict.fromkeys([e.state, *e.states]) if s)
        schema = Schema.infer(map(forms.loads, states))
        log.info(
            "No --schema was given, so this one is inferred from train:\n%s", schema.describe()
        )
    check_holdable(schema)
    found = survey(schema, conversations.read(records.folder, "train"))
    return replace(found, inferred=given is None)


def _encode(
    run: RunContext,
    records: Records,
    root: str,
    sizes: list[int],
    augmenter: Augmenter,
    make: ExampleMaker,
    head: Head,
) -> None:
    """`sizes` has the turns of each labelled conversation of train."""
    copies = training_data.copies_for(sum(sizes))
    train = training_data.with_copies(_labelled(records, "train"), augmenter, copies)
    training_data.write_split(root, "train", train, len(sizes), make)
    limit = min(records.manifest.splits["dev"]["episodes"], run.config.train.validation_limit)
    dev = ([episode] for episode, _ in zip(_labelled(records, "dev"), range(limit), strict=False))
    training_data.write_split(root, "dev", dev, limit, make)
    scale = {
        name: getattr(head, name).numpy().tolist() for name in ("feature_mean", "feature_scale")
    }
    write_json(os.path.join(root, _SCALE), scale)
