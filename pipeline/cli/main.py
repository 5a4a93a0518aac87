"""The `worldstep` command. Each subcommand imports what it needs, so that start-up stays quick."""

import sys
from typing import Annotated

import typer

import worldstep
from worldstep.data.errors import WorldstepError, printable
from worldstep.pipeline.cli import examining, following, labelling, predicting, scheduling, serving
from worldstep.pipeline.cli.options import (
    Assignments,
    Data,
    Dataset,
    File,
    OwnWorld,
    Preset,
    SchemaFile,
    Seed,
    Split,
    Steps,
    Verbose,
)

app = typer.Typer(
    help="Train, evaluate and serve models that follow instructions and track a world's state.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        print(worldstep.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    preset: Annotated[str | None, Preset] = None,
    data: Data = None,
    schema: SchemaFile = None,
    world: OwnWorld = None,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Default: runs/PRESET.")] = None,
    seed: Seed = None,
    steps: Steps = None,
    assignments: Assignments = None,
    tfx: Annotated[bool, typer.Option(help="Run through TFX, if it is installed.")] = True,
    dask: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Prepare the records on this cluster.")
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Prepare, train, evaluate and export. Repeat it to resume a run that was stopped."""
    from worldstep.pipeline.cli import terminal, views
    from worldstep.pipeline.config import resolve
    from worldstep.pipeline.runners import start

    with terminal.reporting(verbose) as results:
        cluster = {"deploy.beam": "dask", "deploy.dask": dask} if dask is not None else {}
        settings = resolve.load_config(
            resolve.DEFAULT_PRESET if preset is None else preset,
            resolve.parse_assignments(assignments or []) | cluster,
            data=data,
            world=world,
            seed=seed,
            steps=steps,
            schema=schema,
        )
        folder = start.folder_for(settings, out)
        metrics = start.execute(settings, folder, tfx)
        played = worldstep.get_world(settings.world_spec)
        views.show_run(views.console_for(results), played, metrics, folder)


@app.command()
def presets(
    show_all: Annotated[
        bool, typer.Option("--all", help="Include the variants, and the papers' full sizes.")
    ] = False,
) -> None:
    """List the presets to start from, with what each costs."""
    from worldstep.pipeline.cli import views
    from worldstep.pipeline.config.preset_files import MAIN_PRESETS, built_in_presets
    from worldstep.pipeline.config.resolve import load_config

    found, rows = built_in_presets(), []
    others = [name for name in found if name not in MAIN_PRESETS]
    for name in MAIN_PRESETS + others if show_all else MAIN_PRESETS:
        about, train = found[name]["about"], load_config(name).train
        work = f"{format(train.steps, ',') if train.steps else 'by the data'} x {train.batch_size}"
        rows.append([name, about["description"], work, str(about.get("minutes", "-"))])
    console = views.console_for(sys.stdout)
    views.show_table(console, ["preset", "what it is", "steps x batch", "minutes"], rows, 2)
    rest = "The rest need an accelerator." if show_all else f"--all lists {len(others)} more."
    console.print(f"Minutes are on a CPU. {rest}")


app.command()(following.follow)
app.command()(serving.serve)
app.command()(predicting.predict)
app.command()(predicting.prompts)
app.command()(labelling.label)


@app.command()
def convert(file: File, split: Split = None, world: OwnWorld = None) -> None:
    """Write any supported file as episodes."""
    from worldstep.data.datasets.reading import stream
    from worldstep.data.utils.progress import log
    from worldstep.pipeline.cli import terminal

    with terminal.reporting(verbose=False) as results:
        unused: set[str] = set()
        played = worldstep.get_world(world) if world else None
        episodes = stream(file, split, played, every_split=True, keep_unread=True, unused=unused)
        terminal.write_lines(results, (episode.to_json() for episode in episodes))
        if unused:
            log.info("Not used: %s.", ", ".join(sorted(unused)))


@app.command()
def generate(
    dataset: Dataset,
    out: Annotated[str, typer.Option(metavar="DIR", help="Gets SPLIT.jsonl.gz for each split.")],
    seed: Annotated[int, typer.Option(help="The same seed gives the same files.")] = 0,
    limit: Annotated[
        int | None, typer.Option(min=1, help="A uniform sample of each split.")
    ] = None,
    shots: Annotated[int, typer.Option(help="gscan: 'cautiously' examples in train.")] = 1,
    random_headings: Annotated[
        bool, typer.Option("--random-headings", help="gSCAN: the agent starts facing any way.")
    ] = False,
    turns: Annotated[int, typer.Option(help="SCONE, text: instructions in an episode.")] = 5,
) -> None:
    """Write a dataset that --data accepts."""
    from worldstep.data.datasets.writer import write_dataset
    from worldstep.data.generators.options import GeneratorOptions
    from worldstep.data.utils.settings import build
    from worldstep.pipeline.cli import terminal, views

    with terminal.reporting(verbose=False) as results:
        unchecked = GeneratorOptions(seed, limit, limit, shots, random_headings, turns)
        options = build(GeneratorOptions, vars(unchecked))
        rows = [[path, f"{size:,}"] for path, size in write_dataset(dataset, options, out).items()]
        views.show_table(views.console_for(results), ["file", "episodes"], rows, text_columns=1)


for command in (examining.score, examining.inspect, examining.download):
    app.command()(command)
app.command()(scheduling.compile)
app.command()(scheduling.reproduce)


def main() -> None:
    try:
        app(prog_name="worldstep")
    except WorldstepError as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        sys.exit(1)
