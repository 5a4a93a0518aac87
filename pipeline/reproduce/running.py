"""Runs a table's cells, each in a run's folder of its own, and skips those that are done."""

import gc
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from worldstep.components.run import run_folder
from worldstep.components.run.cache_keys import training_key
from worldstep.components.run.config import RunConfig
from worldstep.components.run.lock import FolderInUse
from worldstep.data.errors import InputError, unknown
from worldstep.data.utils import files
from worldstep.data.utils.progress import log
from worldstep.data.utils.versioned_json import read_json, write_json
from worldstep.pipeline.config.ignored_settings import warn_of_ignored
from worldstep.pipeline.config.overrides import GENERATOR_KEYS
from worldstep.pipeline.config.resolve import resolve
from worldstep.pipeline.reproduce.tables import Scale, Table, TableRow
from worldstep.pipeline.runners.start import default_data, execute

_DONE = "reproduced.json"


class Cell(NamedTuple):
    """One run: a row of the table, on one dataset, with one seed."""

    row: str
    dataset: str
    config: RunConfig

    @property
    def folder(self) -> str:
        return os.path.join(row_folder(self.row, self.dataset), f"seed{self.config.seed}")


def row_folder(row: str, dataset: str) -> str:
    return f"{dataset}-{row}"


def plan(
    table: Table,
    data: str | None,
    scale: Scale,
    seeds: int | None = None,
    rows: Sequence[str] = (),
    datasets: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    steps: int | None = None,
) -> list[Cell]:
    """Lists the cells seed by seed, and checks all their settings before anything runs."""
    settings = dict(settings or {})
    if settings.pop("seed", None) is not None:
        warn_of_ignored({"seed": "a table's seeds count from 0; --seeds sets how many there are"})
    known = {"row": [row.name for row in table.rows], "dataset": table.datasets}
    for kind, asked in (("row", rows), ("dataset", datasets)):
        for name in sorted({*asked} - {*known[kind]}):
            raise unknown(kind, name, known[kind])
    for key in sorted({key for row in table.rows for key in row.settings} & {*settings}):
        raise InputError(f"{key} tells the table's rows apart, and cannot be set; use --rows")
    if data is None and scale == "paper" and not table.folders:
        log.warning("Without --data these runs use templated episodes, and reproduce nothing.")
    if not rows:  # our own models have neither a paper scale nor the paper's model's settings
        papers_only = scale == "paper" or any(
            k.startswith(("model.", "contrast.")) for k in settings
        )
        papers = [row.name for row in table.rows if row.own_scale is None]
        rows = papers if papers_only and papers else known["row"]
    paths = dict(_data_paths(table, data, datasets))
    seeds = seeds or (table.paper_seeds if scale == "paper" else table.cpu_seeds)
    cells, ignored = [], []
    for seed, dataset, row in itertools.product(range(seeds), paths, table.rows):
        if row.name in rows and row.only in (None, dataset):
            preset, own = _preset(table, row, dataset, scale, from_files=bool(paths[dataset]))
            if steps is not None:
                own.pop("train.steps", None)
            flags = {"data.path": paths[dataset], "seed": seed, "train.steps": steps}
            config, reasons = resolve(preset, own | settings, flags)
            cells.append(Cell(row.name, dataset, config))
            ignored.append({k: why for k, why in reasons.items() if k in settings or k not in own})
    if not cells:
        raise InputError("the table has no cell in those rows and datasets")
    # A setting that any cell uses has an effect on the table.
    warn_of_ignored({k: why for k, why in ignored[0].items() if all(k in i for i in ignored)})
    for cell in {cell.dataset: cell for cell in cells}.values():
        cell.config.source().check_beginnings()
    return cells


def run_cells(cells: Sequence[Cell], out: str, tfx: bool) -> Iterator[tuple[Cell, dict[str, Any]]]:
    """Yields each cell with its metrics, but skips any that another process is running."""
    for number, cell in enumerate(cells, start=1):
        folder, fingerprints = os.path.join(out, cell.folder), cell.config.source().fingerprints()
        done, metrics = os.path.join(folder, _DONE), os.path.join(folder, run_folder.METRICS)
        key = training_key(cell.config, fingerprints.everything)
        place = f"Run {number} of {len(cells)}, {cell.folder}"
        if finished_key(folder) == key:
            log.info("%s, is already done.", place)
            yield cell, read_json(metrics)
            continue
        stale = ", whose settings, data or code have changed" * files.exists(done)
        log.info("%s%s:", place, stale)
        try:
            found = execute(cell.config, folder, tfx)
        except FolderInUse:
            log.warning("%s, is under way in another process, and is left out here.", place)
            continue
        write_json(done, {"key": key, "metrics": files.digest(metrics)})
        gc.collect()  # a run's graphs refer to each other, and are large
        yield cell, found


def finished_key(folder: str) -> str | None:
    """The training key of the cell that finished here, unless another run has replaced it."""
    done, metrics = os.path.join(folder, _DONE), os.path.join(folder, run_folder.METRICS)
    if not (files.exists(done) and files.exists(metrics)):
        return None
    stamp = read_json(done)
    return stamp.get("key") if stamp.get("metrics") == files.digest(metrics) else None


def _preset(
    table: Table, row: TableRow, dataset: str, scale: Scale, from_files: bool
) -> tuple[str, dict[str, Any]]:
    """A cell's preset, and the settings that the table gives it."""
    if row.own_scale is not None:
        return "-".join(filter(None, (dataset, row.model))), {**row.own_scale, **row.settings}
    preset, own = f"{table.presets_of or dataset}-{row.model}", {"dataset": dataset, **row.settings}
    if scale == "paper":
        return f"{preset}-paper", own
    scaled = {**table.cpu_settings, **(table.cpu_settings_for_files if from_files else {})}
    return preset, {
        k: v for k, v in scaled.items() if not from_files or k not in GENERATOR_KEYS
    } | own


def _data_paths(
    table: Table, data: str | None, asked: Sequence[str]
) -> Iterator[tuple[str, str | None]]:
    datasets = [name for name in table.datasets if name in (asked or table.datasets)]
    if data is None:
        yield from ((dataset, default_data(dataset)) for dataset in datasets)
        return
    inner = {
        dataset: path
        for dataset in table.datasets
        for name in table.folders.get(dataset, (dataset,))
        if files.is_folder(path := os.path.join(data, name))
    }
    if not inner:  # SCONE's worlds share a folder, and gSCAN's two datasets cannot
        inner = dict.fromkeys(datasets[:1] if table.folders else datasets, data)
    for dataset in datasets:
        if dataset in inner:
            yield dataset, inner[dataset]
        else:
            log.warning("%s has no folder named %s, so that is left out.", data, dataset)
