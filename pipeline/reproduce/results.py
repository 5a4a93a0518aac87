"""Sums up a table's runs over their seeds, beside the published figures."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from worldstep.components.analysis.order import order_sensitivity
from worldstep.components.evaluation.published import ORDER_MATTERS, STEP_PROBE, Figure
from worldstep.components.report import tables
from worldstep.data.worlds.base import with_rules
from worldstep.data.worlds.registry import get_world
from worldstep.pipeline.reproduce.running import Cell
from worldstep.pipeline.reproduce.tables import Column, Table

Results = dict[str, Any]  # what table.json holds

_ORDER_NOTE = (
    "Order matters if two adjacent actions, swapped, are illegal or end elsewhere. That judges "
    "actions, and so misses a pronoun that would lose what it refers to."
)


def gather(table: Table, finished: Iterable[tuple[Cell, dict[str, Any]]]) -> Results:
    """Summarises these cells, and measures how much order matters in their datasets."""
    runs, order = [], {}
    for cell, metrics in finished:
        place = {"row": cell.row, "dataset": cell.dataset, "seed": cell.config.seed}
        runs.append(place | summary(cell.config.preset, metrics))
        if cell.dataset in ORDER_MATTERS and cell.dataset not in order:
            order[cell.dataset] = _order_in_train(cell)
    return {"table": table.name, "runs": runs, "order": order}


def summary(preset: str, metrics: dict[str, Any]) -> dict[str, Any]:
    """Returns the part of a run's metrics that the table keeps."""
    names = ("parameters", "train", "splits", "data", "latent")
    kept = {name: metrics[name] for name in names if name in metrics}
    last = {split: points[-1] for split, points in metrics["curve"].items()}
    probed = {name: x for name, x in metrics.get("decoder", {}).items() if name != "points"}
    return kept | {"preset": preset, "last_points": last, "decoder": probed}


def shown(table: Table, results: Results) -> tuple[list[tables.Table], list[str]]:
    """Returns the tables to print, and the notes beneath them."""
    runs = results["runs"]
    synthetic = any(run["data"]["synthetic"] for run in runs)
    found = [_scores(table, runs, published=not synthetic), _by_step(table, runs)]
    found += [_matching(runs), _probes(runs), _order(results["order"], published=not synthetic)]
    steps = " or ".join(f"{count:,}" for count in sorted({run["train"]["steps"] for run in runs}))
    notes = [
        "Percentages: the mean over seeds and, with several, their standard deviation.",
        f"Ours: {', '.join(dict.fromkeys(run['preset'] for run in runs))}, for {steps} steps.",
    ] * bool(runs)
    given = defaultdict(list)
    for row in table.rows:
        if row.given and any(run["row"] == row.name for run in runs):
            given[row.given].append(row.name)
    notes += [f"Given to {', '.join(names)}: {what}." for what, names in given.items()]
    scaled = {row.name for row in table.rows if row.own_scale is None}
    at_cpu_scale = (x["row"] in scaled and not x["preset"].endswith("-paper") for x in runs)
    notes += [table.cpu_note] * any(at_cpu_scale)
    notes += [] if synthetic else [f"Published: {table.source}."]
    notes += [_ORDER_NOTE] * bool(results["order"])
    notes += dict.fromkeys(tables.data_note(run["data"]) for run in runs)
    return [(header, rows) for header, rows in found if rows], list(filter(None, notes))


def _order_in_train(cell: Cell) -> dict[str, Any]:
    source = cell.config.source()
    chunks = (chunk for part in source.taken or source.parts() for chunk in part.chunks())
    train = (chunk.episodes for chunk in chunks if chunk.split == "train")
    return order_sensitivity(with_rules(get_world(cell.config.world_spec)), train)


def _scores(table: Table, runs: list[dict[str, Any]], published: bool) -> tables.Table:
    columns = [c for c in table.columns if any(run["dataset"] == c.dataset for run in runs)]
    rows = []
    for row in table.rows:
        own = [run for run in runs if run["row"] == row.name]
        if not own:
            continue
        scored = [_scored(column, own) for column in columns]
        splits = {split for column in scored for split, _ in column}
        where = f" on {' and '.join(sorted(splits))}" if len(columns[0].splits) > 1 else ""
        counts = sorted({*Counter(run["dataset"] for run in own).values()})
        seeds = f"{' or '.join(map(str, counts))} seed{'s' * (counts[-1] > 1)}"
        cells = [
            _mean([scores[c.metric] for _, scores in s])
            for c, s in zip(columns, scored, strict=True)
        ]
        by_seed = zip(
            *([s[c.metric] for _, s in x] for c, x in zip(columns, scored, strict=True)),
            strict=False,
        )
        rows.append([row.name, f"ours{where}, {seeds}", *cells, *_overall(table, by_seed)])
        if published and row.published:
            figures = dict(zip(table.columns, row.published, strict=True))
            label = f"published{' on test' if where else ''}"
            rows.append(["", label, *(_figure(figures[column]) for column in columns)])
    for system, their in table.others.items() if rows else ():
        means = [figure and figure.mean for figure in their]
        rows.append([system, "published", *map(_figure, their), *_overall(table, [means])])
    titles = [column.title for column in columns]
    if table.mean_from is not None and titles:
        titles.append(f"mean of {titles[table.mean_from]} to {titles[-1]}")
    return ["row", "", *titles], rows


def _overall(table: Table, by_seed: Iterable[Sequence[Any]]) -> list[str]:
    """Returns the cell for the mean over splits, if the table has one."""
    if table.mean_from is None:
        return []
    held_out = [scores[table.mean_from :] for scores in by_seed]
    return [_mean([statistics.mean(scores) for scores in held_out if None not in scores])]


def _scored(column: Column, runs: list[dict[str, Any]]) -> list[tuple[str, dict[str, Any]]]:
    """Returns each seed's split and scores."""
    found = []
    for run in runs:
        splits = [split for split in column.splits if split in run["splits"]]
        if run["dataset"] == column.dataset and splits:
            found.append((splits[0], run["splits"][splits[0]]))
    return found


def _by_step(table: Table, runs: list[dict[str, Any]]) -> tables.Table:
    rows = []
    for column in (column for column in table.columns if column.metric == "acc_all"):
        for row in table.rows:
            if scored := _scored(column, [run for run in runs if run["row"] == row.name]):
                steps = zip(*(scores["acc_by_step"] for _, scores in scored), strict=True)
                rows.append([column.dataset, row.name, *(_mean(list(step)) for step in steps)])
    steps_shown = max(map(len, rows), default=2) - 2
    return ["world", "row", *(f"step {step + 1}" for step in range(steps_shown))], rows


def _matching(runs: list[dict[str, Any]]) -> tables.Table:
    points = defaultdict(list)
    for run in runs:
        if "matching" in run["last_points"]["dev"]:
            points[run["dataset"], run["row"]].append(run["last_points"])
    rows = [
        [
            *place,
            *(_mean([last[split]["matching"] for last in seeds]) for split in ("train", "dev")),
        ]
        for place, seeds in points.items()
    ]
    return ["world", "row", "matched at the end: train", "dev"], rows


def _probes(runs: list[dict[str, Any]]) -> tables.Table:
    probed = defaultdict(list)
    for run in (run for run in runs if run.get("decoder")):
        probed[run["row"]].append(run["decoder"])
    rows = [
        [
            row,
            "I",
            *(_mean([found[name] for found in seeds]) for name in ("probe", "constant")),
            tables.cell(STEP_PROBE.get(row)),
        ]
        for row, seeds in probed.items()
    ]
    return ["row", "split", "step read within 1", "by a constant", "published"], rows


def _order(order: dict[str, dict[str, Any]], published: bool) -> tables.Table:
    header = ["world", "", "adjacent pairs", "order matters", "the paper's manual estimate"]
    rows = [
        [
            world,
            "train",
            *map(tables.cell, (found["pairs"], found["matters"], ORDER_MATTERS[world])),
        ]
        for world, found in order.items()
    ]
    return (header, rows) if published else (header[:-1], [row[:-1] for row in rows])


def _mean(values: list[float | None]) -> str:
    known = [value for value in values if value is not None]
    if not known:
        return "-"
    return _figure(Figure(statistics.mean(known), statistics.stdev(known) if known[1:] else None))


def _figure(figure: Figure | None) -> str:
    if figure is None:
        return "-"
    return f"{figure.mean:.1f}" + ("" if figure.deviation is None else f" ± {figure.deviation:.1f}")
