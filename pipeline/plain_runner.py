"""Calls the stage functions in order: without TFX, in a bucket, or on several workers."""

import os

from worldstep.components import run_folder
from worldstep.components.blessing import bless_and_push
from worldstep.components.decoder_states import probe_decoder
from worldstep.components.identity import records_key
from worldstep.components.predict import predict_splits
from worldstep.components.preprocess import prepare
from worldstep.components.publish import Outputs, publish
from worldstep.components.run_config import RunConfig
from worldstep.components.train import train
from worldstep.data import files
from worldstep.data.errors import InputError
from worldstep.data.progress import log
from worldstep.data.sources import Fingerprints
from worldstep.models.training.strategy import make_strategy, wait_for_workers


def run_plainly(config: RunConfig, fingerprints: Fingerprints, out: str) -> None:
    strategy = make_strategy(config.train)
    outputs, questions = _places(config, fingerprints, out)
    prepared = os.path.dirname(questions)
    if files.exists(finished := os.path.join(prepared, "finished")):
        log.info("Reusing the prepared records.")
    else:
        files.remove(os.path.dirname(prepared))
        prepare(config, outputs.records, questions)
        files.write_bytes(finished, b"")
    for stale in (outputs.model, outputs.summary, outputs.results):
        files.remove(stale)
    wait_for_workers(strategy)
    train(config, fingerprints.selecting, outputs.records, outputs.model, outputs.summary, out)
    predict_splits(outputs.model, questions, outputs.results)
    probe_decoder(config, outputs.records, outputs.model, questions, outputs.results)
    publish(config, outputs, bless_and_push(outputs.model, questions, out), out)
    wait_for_workers(strategy)


def help_chief(config: RunConfig, fingerprints: Fingerprints, out: str) -> None:
    """Any other worker's part in `run_plainly`. It trains, and writes nothing."""
    strategy = make_strategy(config.train)
    outputs, _ = _places(config, fingerprints, out)
    log.info("Waiting for the chief to prepare the records.")
    wait_for_workers(strategy)
    if not files.exists(outputs.records):
        raise InputError(
            f"{out}: the chief's records are not here. Workers must share this folder, and have "
            "the same data, settings and code"
        )
    train(config, fingerprints.selecting, outputs.records, outputs.model, outputs.summary, out)
    wait_for_workers(strategy)


def _places(config: RunConfig, fingerprints: Fingerprints, out: str) -> tuple[Outputs, str]:
    """The stages' folders, and that of the questions."""
    work = os.path.join(out, run_folder.WORK, "plain")
    prepared = os.path.join(work, records_key(config, fingerprints.everything))
    later = (os.path.join(work, name) for name in ("model", "summary", "results"))
    return Outputs(os.path.join(prepared, "records"), *later), os.path.join(prepared, "questions")
