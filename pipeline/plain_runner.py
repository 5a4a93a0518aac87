"""Calls the stage functions in order, for where TFX does not install."""

import os

from worldstep.components import run_folder
from worldstep.components.blessing import bless_and_push
from worldstep.components.predict import predict_splits
from worldstep.components.preprocess import prepare
from worldstep.components.publish import Outputs, publish
from worldstep.components.run_config import RunConfig
from worldstep.components.train import train
from worldstep.data.sources import Fingerprints


def run_plainly(config: RunConfig, fingerprints: Fingerprints, out: str) -> None:
    work = os.path.join(out, run_folder.WORK, "plain")
    run_folder.remove(work)
    records, questions, model, summary, results = (
        os.path.join(work, name) for name in ("records", "questions", "model", "summary", "results")
    )
    prepare(config, records, questions)
    train(
        config, fingerprints.selecting, records, model, summary, os.path.join(out, run_folder.LOGS)
    )
    predict_splits(model, questions, results)
    verdict = bless_and_push(model, questions, out)
    publish(config, Outputs(records, model, summary, results), verdict, out)
