"""A run's folder, and replacing its results without ever losing the ones that were there."""

import os

from worldstep.data.files import gfile

CONFIG = "config.json"
MODEL = "model"
SERVING = "serving"
PREDICTIONS = "predictions"
METRICS = "metrics.json"
REPORT = "report.html"
LOGS = "logs"
WORK = "work"  # records, TFX's artifacts and its metadata: safe to delete

# Passed between stages.
TRAINING = "training.json"
SCORES = "scores.json"

_STAGED = ".results.partial"
_READY = ".results.ready"


def copy_folder(source: str, target: str) -> None:
    remove(target)
    for folder, _, names in gfile().walk(source):
        into = target + folder.removeprefix(source.rstrip("/"))
        gfile().makedirs(into)
        for name in names:
            gfile().copy(os.path.join(folder, name), os.path.join(into, name))


def remove(path: str) -> None:
    if gfile().isdir(path):
        gfile().rmtree(path)
    elif gfile().exists(path):
        gfile().remove(path)


def start_results(out: str) -> str:
    """An empty folder for the new results, which `commit_results` then moves into place."""
    finish_results(out)
    staged = os.path.join(out, _STAGED)
    remove(staged)
    gfile().makedirs(staged)
    return staged


def commit_results(out: str) -> None:
    # This one rename is the commit. Before it the old results stand; after it the new are whole.
    gfile().rename(os.path.join(out, _STAGED), os.path.join(out, _READY))
    finish_results(out)


def finish_results(out: str) -> None:
    """Moves committed results into place, also those of a run that died while doing so."""
    ready = os.path.join(out, _READY)
    if gfile().exists(ready):
        for name in gfile().listdir(ready):
            remove(os.path.join(out, name))
            gfile().rename(os.path.join(ready, name), os.path.join(out, name))
        remove(ready)
