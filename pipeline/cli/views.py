"""Shows tables and pictures on standard output."""

import os
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from worldstep.components.evaluation.scoring import Scored
from worldstep.components.report import tables
from worldstep.components.report.tables import Frame, data_note, example_frames, score_table
from worldstep.components.run import run_folder
from worldstep.data.pictures.drawing import PALETTE, Cell
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.form.world import FormWorld
from worldstep.pipeline.cli.terminal import PlainConsole

_WIDTH_WITHOUT_TERMINAL = 160


def console_for(stream: TextIO) -> Console:
    width = None if stream.isatty() else _WIDTH_WITHOUT_TERMINAL
    return PlainConsole(stream, width)


def show_table(
    console: Console, header: list[str], rows: list[list[str]], text_columns: int
) -> None:
    """The leading `text_columns` are aligned left, and the rest, which are numbers, right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, name in enumerate(header):
        table.add_column(name, justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console.print(table)


def show_frames(console: Console, world: BaseWorld, frames: list[Frame]) -> None:
    is_text = not isinstance(world, World)  # Its drawing already shows all of its state.
    for frame in frames:
        console.print(frame.caption, style="bold", soft_wrap=True)
        sure = "" if frame.confidence is None else f"confidence {frame.confidence:.2f}"
        if detail := frame.refusal or "; ".join(filter(None, (frame.actions, sure))):
            console.print(detail, soft_wrap=True)
        rows = [[_cell(cell) for cell in row] for row in frame.drawing]
        width = max((cell.cell_len for row in rows for cell in row), default=0)
        for row in rows:
            for cell in row:
                cell.align("center", width)
            console.print(Text("  ") + Text(" ").join(row), soft_wrap=True)
        if frame.state is None and not frame.refusal:
            console.print("  (the model wrote no valid state)", style="dim")
        elif frame.state is not None and not is_text:
            console.print(f"  {frame.state}", style="dim", soft_wrap=True)
        console.print()


def show_run(console: Console, world: BaseWorld, metrics: dict[str, Any], out: str) -> None:
    if frames := example_frames(world, metrics["example"]):
        console.print("\nA solved dev example\n")
        show_frames(console, world, frames)
    else:
        console.print("\nNo dev example is wholly solved yet; try more --steps.")
    splits, letters = metrics["splits"], metrics.get("letters", {})
    shown = [*tables.field_tables(splits.get("dev", {})), score_table(splits, letters)]
    if not metrics["data"]["synthetic"]:
        shown += _beside_published(world, {"This system": splits})
    for table in shown:
        show_table(console, *table, text_columns=1)
    lines = (
        data_note(metrics["data"]),
        metrics["serving"]["reason"],
        f"SavedModel: {os.path.join(out, run_folder.MODEL)}",
        f"Report:     {os.path.join(out, run_folder.REPORT)}",
    )
    console.print("\n".join(filter(None, lines)), soft_wrap=True)


def show_scores(console: Console, label: str, scored: Scored) -> None:
    if scored.pairs:
        shown = [tables.systems_table(scored, label), tables.pairs_table(scored.pairs)]
        shown += tables.steps_tables(scored)
    else:
        scores, details = scored.systems[0].scores(), scored.first.details()
        shown = [score_table({label: tables.overall(scores)}, {}, {label: details})]
        shown += [*tables.field_tables(scores, details), *tables.analysis_tables(scores, details)]
    if not scored.first.synthetic:
        systems = {system.name: {label: system.scores()} for system in scored.systems}
        shown += _beside_published(scored.first.world, systems)
    for table in shown:
        show_table(console, *table, text_columns=1)
    console.print("Scores are percentages. Brackets hold a 95% interval.")


def show_inspection(console: Console, found: dict[str, Any]) -> None:
    def table(title: str, rows: dict[str, dict[str, Any]]) -> None:
        names = list({name: None for row in rows.values() for name in row})
        cells = [[label, *(tables.cell(row.get(n)) for n in names)] for label, row in rows.items()]
        if names:
            show_table(console, [title, *(name.replace("_", " ") for name in names)], cells, 1)

    for world, described in found["worlds"].items():
        splits, overlap = described["splits"], described["overlap"]
        console.print(world, style="bold")
        table("split", {k: _counts(split) for k, split in splits.items()})
        table("least / mean / most", {k: _spreads(split["lengths"]) for k, split in splits.items()})
        table(
            "the split's rule", {k: split["rule"] for k, split in splits.items() if "rule" in split}
        )
        fields = {name: split.get("fields", {}) for name, split in splits.items()}
        paths = sorted({path for counts in fields.values() for path in counts})
        table("episodes that set", {p: {k: v.get(p, 0) for k, v in fields.items()} for p in paths})
        table("overlap", {f"{row['split']} in {row['with']}": _counts(row) for row in overlap})
        for part in (*splits.values(), *overlap):
            for finding in part["findings"]:
                console.print(finding, soft_wrap=True)
    if found["passed_over"]:
        console.print(f"Passed over {', '.join(found['passed_over'])}.", soft_wrap=True)
    if found["unused"]:
        console.print(f"Not used: {', '.join(found['unused'])}.", soft_wrap=True)


def _beside_published(world: BaseWorld, systems: dict[str, Any]) -> list[tables.Table]:
    """Only a form's published scores are few enough for the terminal. The report has the others."""
    table = tables.published_table(world, systems, {})
    return [table] if table[1] and isinstance(world, FormWorld) else []


def _counts(fields: dict[str, Any]) -> dict[str, int]:
    return {name: value for name, value in fields.items() if isinstance(value, int)}


def _spreads(lengths: dict[str, dict[str, float]]) -> dict[str, str]:
    return {name: " / ".join(map(tables.cell, spread.values())) for name, spread in lengths.items()}


def _cell(cell: Cell) -> Text:
    return Text.assemble(*((glyph.text, PALETTE.get(glyph.colour or "", "")) for glyph in cell))
