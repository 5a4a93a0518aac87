"""The commands for other people's files: `score`, `inspect` and `download`."""

import gc
import json
import os
from typing import Annotated

import typer

from worldstep.data.errors import InputError
from worldstep.pipeline.cli.options import AsJson, Dataset, File, Limit, OwnWorld, Split


def score(
    gold: File,
    predictions: Annotated[
        list[str], typer.Argument(help="A file for each system: JSON, a table, or a harness's log.")
    ],
    as_json: AsJson = False,
    details: Annotated[
        bool, typer.Option("--details", help="With --json: add the intervals and analyses.")
    ] = False,
    report: Annotated[str | None, typer.Option(metavar="FILE", help="Write an HTML page.")] = None,
    split: Split = None,
    limit: Limit = None,
    world: OwnWorld = None,
    id_key: Annotated[
        str | None, typer.Option(metavar="PATH", help="Where a prediction's id is, as JMESPath.")
    ] = None,
    answer_key: Annotated[
        str | None, typer.Option(metavar="PATH", help="Where its answer is, as JMESPath.")
    ] = None,
) -> None:
    """Score any system's predictions, or compare several systems."""
    from worldstep.components.analysis.registry import analyses_of
    from worldstep.components.evaluation.scoring import score_files
    from worldstep.components.report.tables import split_label
    from worldstep.data.predictions.reader import Keys
    from worldstep.data.utils import files
    from worldstep.pipeline.cli import terminal, views

    paths = [gold, *predictions]
    if report and os.path.realpath(report) in map(os.path.realpath, paths):
        raise InputError(f"{report}: the report would replace a file that is being scored")
    if report and os.path.isdir(report):
        raise InputError(f"{report}: this is a folder; name the report's file")
    gc.set_threshold(100_000)  # the predictions are many, and none of them is garbage
    with terminal.reporting(verbose=False) as results:
        keys = Keys(id_key, answer_key)
        scored = score_files(gold, predictions, split, world, keys, limit)
        letter = analyses_of(scored.first.world).split_letter(scored.split, scored.first.sample)
        if as_json:
            print(json.dumps(scored.to_json(details)), file=results)
        else:
            label = split_label(scored.split, {scored.split: letter} if letter else {})
            views.show_scores(views.console_for(results), label, scored)
        if report:
            from worldstep.components.report.page import score_page

            page = score_page(gold, scored, letter)
            files.write_bytes(report, page.encode(errors="backslashreplace"))


def inspect(
    path: Annotated[str, typer.Argument(help="A file, or a folder of splits.")],
    as_json: AsJson = False,
    world: OwnWorld = None,
) -> None:
    """Count a dataset's episodes, and find its faults and the overlap between its splits."""
    from worldstep.components.analysis import inspection
    from worldstep.pipeline.cli import terminal, views

    with terminal.reporting(verbose=False) as results:
        found = inspection.inspect(path, world)
        if as_json:
            print(json.dumps(found), file=results)
        else:
            views.show_inspection(views.console_for(results), found)


def download(
    dataset: Dataset,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Default: in the cache.")] = None,
    mirror: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar="WORLDSTEP_MIRROR", help="In place of the real hosts."),
    ] = None,
) -> None:
    """Fetch and verify the published data, and print its folder."""
    from worldstep.data.datasets import download as fetching
    from worldstep.pipeline.cli import terminal

    with terminal.reporting(verbose=False) as results:
        print(fetching.download(dataset, out, mirror=mirror), file=results)
