"""Calls the stage functions in order: without TFX, in a bucket, or on several workers."""

import os
import re

from worldstep.components.analysis.gscan.decoder_states import probe_decoder
from worldstep.components.run import run_folder
from worldstep.components.run.context import Records, RunContext
from worldstep.components.run.own_files import make_room
from worldstep.components.stages.blessing import bless_and_push
from worldstep.components.stages.dask_cluster import dask_args
from worldstep.components.stages.predict import predict_splits
from worldstep.components.stages.preprocess import LOCAL_BEAM_ARGS, prepare
from worldstep.components.stages.publish import Outputs, publish
from worldstep.components.stages.train import train
from worldstep.data.errors import InputError
from worldstep.data.utils import files
from worldstep.data.utils.progress import log
from worldstep.models.training.strategy import wait_for_workers

_WORK = f"{run_folder.WORK}/plain"
_KEY = re.compile("[0-9a-f]{16}")


def run_plainly(run: RunContext) -> None:
    strategy = run.strategy  # A strategy must be made before any other use of TensorFlow.
    prepared = make_room(run.out, f"{_WORK}/{run.records_key}/")
    trained = make_room(run.out, f"{_WORK}/{run.training_key}/")
    folder, eval_data = os.path.join(prepared, "records"), os.path.join(prepared, "questions")
    reused = files.exists(finished := os.path.join(prepared, "finished"))
    _remove_work(os.path.dirname(prepared), keep=prepared if reused else None)
    if reused:
        log.info("Reusing the prepared records.")
        records = Records.load(folder)
    else:
        on_dask = dask_args(deploy := run.config.deploy)
        sharing = (on_dask, deploy.readers) if on_dask else (LOCAL_BEAM_ARGS, 1)
        records = Records(folder, prepare(run, folder, eval_data, *sharing))
        files.write_bytes(finished, b"")
    outputs = Outputs(*(os.path.join(trained, name) for name in Outputs._fields))
    wait_for_workers(strategy)
    train(run, records, outputs.model, outputs.summary)
    predict_splits(outputs.model, eval_data, outputs.results)
    probe_decoder(run, records, outputs.model, eval_data, outputs.results)
    publish(run, records, outputs, bless_and_push(run, *outputs, eval_data))
    wait_for_workers(strategy)


def help_chief(run: RunContext) -> None:
    """Plays another worker's part in `run_plainly`: it trains, and writes nothing."""
    log.info("Waiting for the chief to prepare the records.")
    wait_for_workers(run.strategy)
    if not files.exists(folder := os.path.join(run.out, _WORK, run.records_key, "records")):
        raise InputError(
            f"{run.out}: the chief's records are not here. Workers must share this folder, and "
            "have the same data, settings and code"
        )
    train(run, Records.load(folder), model="", summary="")
    wait_for_workers(run.strategy)


def _remove_work(work: str, keep: str | None) -> None:
    """Removes the folders that earlier runs made, which are named by their cache keys."""
    for name in files.names_in(work) if files.exists(work) else ():
        path = os.path.join(work, name)
        if _KEY.fullmatch(name) and path != keep and not os.path.islink(path):
            files.remove(path)
