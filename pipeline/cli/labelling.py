"""`label`, which has a model fill in the states that a file lacks."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

import worldstep
from worldstep.data.errors import InputError
from worldstep.data.utils.progress import Progress, log, report
from worldstep.pipeline.cli.chat_options import (
    PREFIX,
    AnyModel,
    BaseUrl,
    Concurrency,
    DryRun,
    Fields,
    MaxTokens,
    Retries,
    ShotCount,
    ShotSeed,
    Template,
    Timeout,
    Train,
    refuse_unused,
)
from worldstep.pipeline.cli.options import File, Limit, OwnWorld, SchemaFile, Split, Verbose

if TYPE_CHECKING:
    from worldstep.data.episode import Episode
    from worldstep.data.worlds.base import BaseWorld


def label(
    context: typer.Context,
    model: AnyModel,
    file: File,
    schema: SchemaFile = None,
    split: Split = None,
    limit: Limit = None,
    verbose: Verbose = False,
    base_url: BaseUrl = None,
    every_turn: Annotated[
        bool, typer.Option("--every-turn", help="Ask about each turn, and not only the last.")
    ] = False,
    dry_run: DryRun = False,
    world: OwnWorld = None,
    template: Template = "v1",
    shots: ShotCount = 0,
    train: Train = None,
    seed: ShotSeed = 0,
    max_tokens: MaxTokens = None,
    fields: Fields = None,
    concurrency: Concurrency = 4,
    timeout: Timeout = 300,
    retries: Retries = 3,
) -> None:
    """Write the file's episodes, with a model's states where labels are missing.

    A trained model labels every turn, and its least sure episodes come first. A chat model is asked
    once an episode, for the final state, and the order is kept.
    """
    from worldstep.pipeline.cli import terminal

    with terminal.reporting(verbose) as results:
        refuse_unused(context, of_both=("schema", "every_turn"))
        (_by_chat_model if model.startswith(PREFIX) else _by_our_model)(results, context.params)


def _by_chat_model(results: TextIO, options: dict[str, Any]) -> None:
    from worldstep.components.llm.labelling import labelled, unlabelled_turns, without_labels
    from worldstep.data.episode import Prediction
    from worldstep.pipeline.cli import asking

    asking.require_endpoint(options)
    episodes = _episodes(
        options, worldstep.get_world(options["world"]) if options["world"] else None
    )
    turns = [unlabelled_turns(episode, options["every_turn"]) for episode in episodes]
    blank = list(map(without_labels, episodes))
    asked = [episode for episode, some in zip(blank, turns, strict=True) if some]
    solved = [episode for episode, some in zip(episodes, turns, strict=True) if not some]
    requests = asking.Asking(options, asked, solved, needs_schema=True)

    def merged(lines: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        for episode, line in zip(episodes, lines, strict=True):
            yield labelled(episode, Prediction(episode.id, line["states"]), options["model"])

    if not options["dry_run"]:
        log.info("%s", requests.cost(blank, turns))
    requests.write(results, blank, turns, merged)


def _by_our_model(results: TextIO, options: dict[str, Any]) -> None:
    from worldstep.components.llm import labelling
    from worldstep.data.worlds.form.schema import Schema
    from worldstep.data.worlds.registry import FORM
    from worldstep.pipeline.cli import terminal

    schema = Schema.read(options["schema"]) if options["schema"] else None
    # A guess that a person may correct is of more use here than an unchanged state.
    model = worldstep.load(options["model"], min_confidence=0)
    if schema and model.world is not FORM:
        raise InputError(f"--schema is for forms, and this model tracks {model.world.name}")
    episodes, predictions, broken = _episodes(options, model.world), [], 0
    answers = model.stream(map(labelling.without_labels, episodes))
    for episode, prediction in zip(episodes, answers, strict=True):
        checked = labelling.within_schema(episode, prediction, schema) if schema else prediction
        predictions.append(checked)
        broken += checked.states != prediction.states
        report(Progress("Labelling", len(predictions), len(episodes)))
    pairs = labelling.least_sure_first(episodes, predictions)
    terminal.write_lines(results, (labelling.labelled(*pair, options["model"]) for pair in pairs))
    if broken:
        log.warning("In %s episodes a form broke the schema, and was left unknown.", f"{broken:,}")


def _episodes(options: dict[str, Any], world: "BaseWorld | None") -> "list[Episode]":
    from worldstep.data.datasets.reading import stream

    episodes = stream(options["file"], options["split"], world, every_split=True, keep_unread=True)
    first = next(episodes)
    if (world or worldstep.get_world(first.world)).scored_by != "states":
        raise InputError(
            f"{first.world} is scored by its actions, and label writes states; use predict"
        )
    return [first, *islice(episodes, options["limit"] and options["limit"] - 1)]
