"""The layout of a run's folder, and replacing its results so that a kill loses nothing."""

import contextlib
import os
import re

from worldstep.components.run.exports import EXPORT_FILE, GRAPH, export_files
from worldstep.components.run.own_files import is_file, make_room, remove_matching, set_aside
from worldstep.data.errors import InputError
from worldstep.data.utils import files
from worldstep.data.utils.versioned_json import read_json, write_json
from worldstep.models import version_1
from worldstep.models.form.stored import EXTRAS, SCHEMA
from worldstep.models.saved.card import card_path

CONFIG = "config.json"
MODEL = "model"
SERVING = "serving"
PREDICTIONS = "predictions"
METRICS = "metrics.json"
REPORT = "report.html"
LOGS = "logs"
CHECKPOINTS = "checkpoints"  # of trainings that have not finished
WORK = "work"  # records, TFX's artifacts and its metadata: safe to delete

# Passed between stages.
TRAINING = "training.json"
STARTING_MODEL = "starting_model"
SCORES = "scores.json"
DECODER = "decoder.json"

_STAGED = ".results.partial"
_READY = ".results.ready"


def served_versions(out: str) -> dict[int, str]:
    """Returns the folder of each version that a run has pushed, newest first."""
    return {
        int(os.path.basename(folder)): folder
        for folder in reversed(_timestamped(out))
        if files.exists(card_path(folder)) and files.exists(os.path.join(folder, GRAPH))
    }


def _timestamped(out: str) -> list[str]:
    serving = os.path.join(out, SERVING)
    names = files.names_in(serving) if files.is_folder(serving) else []
    paths = [os.path.join(serving, name) for name in names if re.fullmatch("[0-9]{10}", name)]
    return [path for path in paths if files.is_folder(path) and not os.path.islink(path)]


def recover(out: str) -> None:
    """Readies the folder for a run: completes a killed run's commit, and undoes its half push."""
    for folder in (SERVING, LOGS, CHECKPOINTS, WORK):
        make_room(out, f"{folder}/")
    finish_results(out)
    for folder in _timestamped(out):
        names = list(files.files_under(folder))
        if GRAPH not in names and all(re.fullmatch(EXPORT_FILE, name) for name in names):
            remove_matching(folder, EXPORT_FILE)


def start_results(out: str) -> str:
    """Returns an empty folder for the new results, which `commit_results` moves into place."""
    finish_results(out)
    staged = os.path.join(out, _STAGED)
    files.remove(staged)
    files.gfile().makedirs(staged)
    return staged


def commit_results(out: str) -> None:
    """Replaces the last run's results with the staged ones, and keeps every other file."""
    new = set(files.files_under(os.path.join(out, _STAGED)))
    paths = [make_room(out, name) for name in sorted(new)]
    old = _written_before(out)
    for name, path in zip(sorted(new), paths, strict=True):
        if name not in old and is_file(path):
            set_aside(path)
    # This write is the commit. Before it the old results stand, and after it the new ones do.
    write_json(os.path.join(out, _READY), {"stale": sorted(old - new)})
    finish_results(out)


def _written_before(out: str) -> set[str]:
    """Names the files of the results that are in place, relative to `out`."""
    model, metrics = os.path.join(out, MODEL), os.path.join(out, METRICS)
    if not (files.exists(metrics) or files.exists(card_path(model))):
        return set()
    names = {CONFIG, METRICS, REPORT, *(f"{MODEL}/{name}" for name in export_files(model))}
    if f"{MODEL}/{EXTRAS}/{SCHEMA}" in names:
        names.add(SCHEMA)
    with contextlib.suppress(InputError):
        splits = read_json(metrics).get("splits", ())
        names.update(f"{PREDICTIONS}/{os.path.basename(split)}.jsonl" for split in splits)
    return names


def finish_results(out: str) -> None:
    """Moves committed results into place. It can be repeated, as it is after a kill."""
    ready, staged = os.path.join(out, _READY), os.path.join(out, _STAGED)
    if not files.exists(ready):
        return
    stale = []
    if earlier := version_1.committed_results(ready):
        staged = earlier
    elif files.size(ready):
        stale = read_json(ready)["stale"]
    names = list(files.files_under(staged)) if files.exists(staged) else []
    # The graph goes first and comes back last, so that a half-replaced model never loads.
    graph = f"{MODEL}/{GRAPH}"
    if graph in names:
        stale.append(graph)
    for name in stale:
        if is_file(path := make_room(out, name)):
            files.remove(path)
    for name in sorted(names, key=lambda name: name == graph):
        target = make_room(out, name)
        files.gfile().makedirs(os.path.dirname(target))
        files.gfile().rename(os.path.join(staged, name), target, overwrite=True)
    files.remove(ready)
    files.remove(staged)
