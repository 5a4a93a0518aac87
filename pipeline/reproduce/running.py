"""Runs a table's cells, each in a run's folder of its own, and skips those that are done."""

import gc
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from worldstep.components import run_folder
from worldstep.components.claim import FolderInUse
from worldstep.components.identity import training_key
from worldstep.components.run_config import RunConfig
from worldstep.data import files
from worldstep.data.errors import InputError, unknown
from worldstep.data.progress import log
from worldstep.data.stored import read_json, write_json
from worldstep.pipeline.config import load_config
from worldstep.pipeline.reproduce.tables import Row, Scale, Table
from worldstep.pipeline.runners import execute

_DONE = "reproduced.json"


class Cell(NamedTuple):
    """One run."""

    row: str
    dataset: str
    config: RunConfig

    @property
    def folder(self) -> str:
        return os.path.join(f"{self.dataset}-{self.row}", f"seed{self.config.seed}")


def plan(
    table: Table,
    data: str | None,
    scale: Scale,
    seeds: int | None = None,
    rows: Sequence[str] = (),
    datasets: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
) -> list[Cell]:
    """Every setting is checked before anything runs. One seed's table comes before the next's."""
    known = {"row": [row.name for row in table.rows], "dataset": table.datasets}
    for kind, asked in (("row", rows), ("dataset", datasets)):
        for name in sorted({*asked} - {*known[kind]}):
            raise unknown(kind, name, known[kind])
    for key in sorted({key for row in table.rows for key in row.settings} & {*(settings or {})}):
        raise InputError(f"{key} tells the table's rows apart, and cannot be set; use --rows")
    if data is None and scale == "paper" and not table.folders:
        log.warning("Without --data these runs use templated episodes, and reproduce nothing.")
    if not rows:  # the compact rows have neither a paper scale nor the other models' settings
        own_model = any(key.startswith(("model.", "contrast.")) for key in settings or {})
        rows = [row.name for row in table.rows if row.model or not (own_model or scale == "paper")]
    paths = dict(_data_paths(table, data, datasets))
    cells = [
        Cell(
            row.name, dataset, load_config(preset, own | dict(settings or {}), data=path, seed=seed)
        )
        for seed in range(seeds or (table.paper_seeds if scale == "paper" else 1))
        for dataset, path in paths.items()
        for row in table.rows
        if row.name in rows and row.only in (None, dataset)
        for preset, own in [_preset(table, row, dataset, scale, from_files=data is not None)]
    ]
    if not cells:
        raise InputError("the table has no cell in those rows and datasets")
    for cell in {cell.dataset: cell for cell in cells}.values():
        cell.config.source().check_beginnings()
    return cells


def run_cells(cells: Sequence[Cell], out: str, tfx: bool) -> Iterator[tuple[Cell, dict[str, Any]]]:
    """Each cell's metrics. Those that another process has taken are left to it."""
    for number, cell in enumerate(cells, start=1):
        folder, fingerprints = os.path.join(out, cell.folder), cell.config.source().fingerprints()
        done, stamp = (
            os.path.join(folder, _DONE),
            {"key": training_key(cell.config, fingerprints.everything)},
        )
        metrics = os.path.join(folder, run_folder.METRICS)
        place = f"Run {number} of {len(cells)}, {cell.folder}"
        if (
            files.exists(done)
            and files.exists(metrics)
            and read_json(done) == stamp | _digest(metrics)
        ):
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
        write_json(done, stamp | _digest(metrics))
        gc.collect()  # a run's graphs refer to each other, and are large
        yield cell, found


def _preset(
    table: Table, row: Row, dataset: str, scale: Scale, from_files: bool
) -> tuple[str, dict[str, Any]]:
    """A cell's preset, and the settings that the table gives it."""
    if row.model is None:
        return dataset, {**row.settings}
    if scale == "paper":
        return f"{dataset}-{row.model}-paper", {**row.settings}
    scaled = {**table.cpu_settings, **(table.cpu_settings_for_files if from_files else {})}
    return f"{dataset}-{row.model}", scaled | {**row.settings}


def _digest(metrics: str) -> dict[str, str]:
    """In case something else has since been run in the cell's folder."""
    return {"metrics": files.digest(metrics)}


def _data_paths(
    table: Table, data: str | None, asked: Sequence[str]
) -> Iterator[tuple[str, str | None]]:
    datasets = [name for name in table.datasets if name in (asked or table.datasets)]
    if data is None:
        yield from ((dataset, None) for dataset in datasets)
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
