"""A run's folder, and replacing its results without ever losing the ones that were there."""

import os

from worldstep.data import files
from worldstep.data.files import gfile, remove

CONFIG = "config.json"
MODEL = "model"
SERVING = "serving"
PREDICTIONS = "predictions"
METRICS = "metrics.json"
REPORT = "report.html"
LOGS = "logs"
CHECKPOINTS = "checkpoints"  # of trainings that have not finished
WORK = "work"  # records, TFX's artifacts and its metadata: safe to delete

GRAPH = "saved_model.pb"

# Passed between stages.
TRAINING = "training.json"
SCORES = "scores.json"
DECODER = "decoder.json"

_STAGED = ".results.partial"
_READY = ".results.ready"


def copy(source: str, target: str) -> None:
    """Replaces a file or a folder. A SavedModel's graph goes last: servers wait for that file."""
    remove(target)
    if not files.is_folder(source):
        gfile().copy(source, target)
        return
    gfile().makedirs(target)
    for name in sorted(files.names_in(source), key=lambda name: name == GRAPH):
        copy(os.path.join(source, name), os.path.join(target, name))


def served_versions(out: str) -> list[int]:
    serving = os.path.join(out, SERVING)
    names = files.names_in(serving) if files.exists(serving) else []
    return sorted(int(name) for name in names if name.isdecimal())


def recover(out: str) -> None:
    """Completes a killed run's commit, and removes a push that it left half done."""
    finish_results(out)
    for version in served_versions(out):
        if not files.exists(os.path.join(out, SERVING, str(version), GRAPH)):
            remove(os.path.join(out, SERVING, str(version)))


def start_results(out: str) -> str:
    """An empty folder for the new results, which `commit_results` then moves into place."""
    finish_results(out)
    staged = os.path.join(out, _STAGED)
    remove(staged)
    gfile().makedirs(staged)
    return staged


def commit_results(out: str) -> None:
    # This one step is the commit. Before it the old results stand; after it the new are whole.
    if files.is_remote(out):  # a bucket cannot rename a folder at once
        files.write_bytes(os.path.join(out, _READY), b"")
    else:
        gfile().rename(os.path.join(out, _STAGED), os.path.join(out, _READY))
    finish_results(out)


def finish_results(out: str) -> None:
    """Moves committed results into place, also those of a run that died while doing so."""
    ready, staged = os.path.join(out, _READY), os.path.join(out, _STAGED)
    if not files.exists(ready):
        return
    if files.is_remote(out):
        for name in files.names_in(staged):
            copy(os.path.join(staged, name), os.path.join(out, name))
    else:
        for name in files.names_in(ready):
            remove(os.path.join(out, name))
            gfile().rename(os.path.join(ready, name), os.path.join(out, name))
    remove(ready)
    remove(staged)
