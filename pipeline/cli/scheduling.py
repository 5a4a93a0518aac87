"""The commands that arrange runs: on a cluster, or many in a row."""

import enum
import importlib.util
import os
from typing import Annotated

import typer

from worldstep.data.errors import InputError, unknown
from worldstep.pipeline.cli.options import (
    Assignments,
    Data,
    OwnWorld,
    Preset,
    SchemaFile,
    Seed,
    Steps,
    Verbose,
)


class Target(str, enum.Enum):
    vertex = "vertex"
    kubeflow = "kubeflow"


class Scale(str, enum.Enum):
    cpu = "cpu"
    paper = "paper"


def compile(
    preset: Annotated[str, Preset],
    target: Annotated[Target, typer.Option(help="Where the pipeline will run.")],
    out: Annotated[str, typer.Option(metavar="FILE", help="Ends in .json or .yaml.")],
    data: Data = None,
    schema: SchemaFile = None,
    world: OwnWorld = None,
    seed: Seed = None,
    steps: Steps = None,
    assignments: Assignments = None,
    verbose: Verbose = False,
) -> None:
    """Write a pipeline spec for Vertex AI or Kubeflow, offline. See the deploy.* settings."""
    from worldstep.models.runtime import prepare_environment
    from worldstep.pipeline.cli import terminal
    from worldstep.pipeline.config import resolve

    with terminal.reporting(verbose) as results:
        given = resolve.parse_assignments(assignments or [])
        settings = resolve.load_config(
            preset,
            given,
            data=data,
            world=world,
            seed=seed,
            steps=steps,
            schema=schema,
            target=target.value,
        )
        if not all(map(importlib.util.find_spec, ("tfx", "kfp"))):
            raise InputError('compile needs TFX: pip install "worldstep[tfx]", on Python 3.10')
        prepare_environment()
        from worldstep.pipeline.runners.cloud import compile_spec

        compile_spec(settings, target.value, out)
        print(out, file=results)


def reproduce(
    table: Annotated[str, typer.Argument(help="scone, gscan, reascan, gscan-relations or woz.")],
    data: Data = None,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Default: runs/TABLE-SCALE.")
    ] = None,
    scale: Annotated[Scale, typer.Option(help="The paper's needs an accelerator.")] = Scale.cpu,
    seeds: Annotated[
        int | None, typer.Option(min=1, help="Default: 1, 3 for woz, or the paper's at its scale.")
    ] = None,
    rows: Annotated[str, typer.Option(metavar="NAMES", help="Only these, with commas.")] = "",
    datasets: Annotated[str, typer.Option(metavar="NAMES", help="Only these, with commas.")] = "",
    steps: Steps = None,
    assignments: Assignments = None,
    tfx: Annotated[bool, typer.Option(help="Run each cell through TFX.")] = False,
    verbose: Verbose = False,
) -> None:
    """Run a paper's table, and print it beside the published one. Repeat it to resume."""
    from worldstep.pipeline.cli import terminal, views
    from worldstep.pipeline.config.resolve import parse_assignments
    from worldstep.pipeline.reproduce import results, running, table_file, tables

    with terminal.reporting(verbose) as stream:
        if table not in tables.TABLES:
            raise unknown("table", table, tables.TABLES)
        chosen, folder = tables.TABLES[table], out or os.path.join("runs", f"{table}-{scale.value}")
        settings = parse_assignments(assignments or [])
        only = _names(rows), _names(datasets)
        cells = running.plan(chosen, data, scale.value, seeds, *only, settings, steps)
        found = table_file.fill(chosen, cells, scale.value, folder, tfx)

        console, (shown, notes) = views.console_for(stream), results.shown(chosen, found)
        for header, lines in shown:
            views.show_table(console, header, lines, text_columns=2)
        notes.append(f"Every finished run's scores: {os.path.join(folder, table_file.NAME)}")
        console.print("\n".join(notes), soft_wrap=True)


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()
