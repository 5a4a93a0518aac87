"""The commands that put episodes to a model: `predict`, and `prompts` for a batch."""

import contextlib
import enum
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

import worldstep
from worldstep.data.errors import InputError, excerpt, printable
from worldstep.data.utils.progress import log
from worldstep.data.worlds.base import acts_once
from worldstep.pipeline.cli.options import (
    File,
    Greedy,
    Limit,
    MinConfidence,
    OwnWorld,
    Split,
    Verbose,
)

if TYPE_CHECKING:
    from worldstep.components.llm.modes import Asker
    from worldstep.data.episode import Episode, Prediction

_PREFIX = "openai:"
_OF_OUR_MODELS = ("greedy", "min_confidence")
_OF_BOTH = ("model", "file", "split", "limit", "verbose")


class Mode(str, enum.Enum):
    direct = "direct"
    recursive = "recursive"
    acting = "acting"


Template = Annotated[str, typer.Option(metavar="FILE", help="A Jinja file, or a version of ours.")]
ShotCount = Annotated[int, typer.Option("--shots", min=0, help="Solved examples in each prompt.")]
Train = Annotated[
    str | None, typer.Option(metavar="PATH", help="Of the shots. Default: train, beside FILE.")
]
ShotSeed = Annotated[int, typer.Option(help="It draws the shots.")]
MaxTokens = Annotated[int, typer.Option(min=1, help="In one reply.")]
Fields = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=JSON", help="A field of each request; null removes one."),
]


def predict(
    context: typer.Context,
    model: Annotated[str, typer.Argument(help="A dataset's name, a folder, or openai:NAME.")],
    file: File,
    split: Split = None,
    limit: Limit = None,
    greedy: Greedy = False,
    min_confidence: MinConfidence = None,
    verbose: Verbose = False,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="For openai:NAME, as are all that follow.")
    ] = None,
    mode: Annotated[Mode, typer.Option(help="What the model sees of earlier turns.")] = Mode.direct,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the cost, and send nothing.")
    ] = False,
    world: OwnWorld = None,
    template: Template = "v1",
    shots: ShotCount = 0,
    train: Train = None,
    seed: ShotSeed = 0,
    max_tokens: MaxTokens = 1024,
    fields: Fields = None,
    concurrency: Annotated[int, typer.Option(min=1, max=256, help="Requests at once.")] = 4,
    timeout: Annotated[float, typer.Option(min=0.001, help="Seconds for each try.")] = 300,
    retries: Annotated[int, typer.Option(min=0, help="Further tries of a request.")] = 3,
) -> None:
    """Write one prediction a line, in the file's order. Gold labels are never read."""
    from worldstep.data.datasets.reading import stream
    from worldstep.pipeline.cli import terminal

    with terminal.reporting(verbose) as results:
        _refuse_unused(context, model.startswith(_PREFIX))
        if model.startswith(_PREFIX):
            _ask(results, context.params)
            return
        follower = worldstep.load(model, greedy=greedy, min_confidence=min_confidence)
        episodes = islice(stream(file, split, follower.world, labels=False), limit)
        terminal.write_lines(results, _noting_abstentions(follower.stream(episodes)))


def prompts(
    context: typer.Context,
    file: File,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Each request's model.")] = None,
    split: Split = None,
    limit: Limit = None,
    mode: Annotated[Mode, typer.Option(hidden=True)] = Mode.direct,
    world: OwnWorld = None,
    template: Template = "v1",
    shots: ShotCount = 0,
    train: Train = None,
    seed: ShotSeed = 0,
    max_tokens: MaxTokens = 1024,
    fields: Fields = None,
) -> None:
    """Write the requests of predict's direct mode, as an OpenAI batch file."""
    from worldstep.components.llm.running import batch_lines
    from worldstep.pipeline.cli import terminal

    with terminal.reporting(verbose=False) as results:
        if mode != Mode.direct:
            raise InputError(
                f"a batch cannot be {mode.value}, since each prompt needs the last reply"
            )
        episodes, asker = _prepared(context.params | {"model": model or "MODEL"})
        ((name, count),) = Counter(episode.id for episode in episodes).most_common(1)
        if count > 1:
            raise InputError(
                f"{file}: {count} episodes have the id {excerpt(name)}; a batch needs one"
            )
        if not model:
            log.warning("The requests name no real model. A batch API needs --model.")
        terminal.write_lines(results, batch_lines(asker, episodes))


def _noting_abstentions(predictions: "Iterable[Prediction]") -> Iterator[dict[str, Any]]:
    abstained = 0
    for prediction in predictions:
        abstained += sum(prediction.abstained or ())
        yield prediction.to_json()
    if abstained:
        log.warning(
            "Turns refused: %d. See `reasons`; --min-confidence 0 forces a guess.", abstained
        )


def _refuse_unused(context: typer.Context, is_language_model: bool) -> None:
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        given = source is not None and source.name == "COMMANDLINE" and option.name not in _OF_BOTH
        if given and (option.name in _OF_OUR_MODELS) == is_language_model:
            whose = "worldstep's own models" if is_language_model else f"{_PREFIX}NAME"
            raise InputError(f"{option.opts[0]} is only for {whose}")


def _prepared(options: dict[str, Any]) -> "tuple[list[Episode], Asker]":
    from worldstep.components.llm.modes import Asker
    from worldstep.components.llm.prompts import Prompter
    from worldstep.components.llm.shots import Shots, train_beside
    from worldstep.data.datasets.reading import stream

    file, name = options["file"], options["model"].removeprefix(_PREFIX)
    if not name:
        raise InputError(f"name the model, as in {_PREFIX}NAME")
    world = worldstep.get_world(options["world"]) if options["world"] else None
    episodes = list(islice(stream(file, options["split"], world, labels=False), options["limit"]))
    world = world or worldstep.get_world(episodes[0].world)
    prompter = Prompter(world, Mode(options["mode"]).value, options["template"])
    try:
        shots = Shots(
            prompter, options["train"] or train_beside(file), options["shots"], options["seed"]
        )
    except InputError as error:
        raise InputError(
            f"{error}. The shots come from a train split, which --train names"
        ) from None
    settings = {"model": name, "temperature": 0, "max_tokens": options["max_tokens"]}
    settings |= dict(map(_field, options["fields"] or ()))
    return episodes, Asker(prompter, shots, {k: v for k, v in settings.items() if v is not None})


def _field(assignment: str) -> tuple[str, Any]:
    name, equals, value = assignment.partition("=")
    if not (name and equals) or name in ("model", "messages", "stream"):
        raise InputError(
            f"--set {excerpt(assignment)}: give KEY=JSON, but not model, messages or stream"
        )
    with contextlib.suppress(ValueError):
        return name, json.loads(value)
    return name, value


def _ask(results: TextIO, options: dict[str, Any]) -> None:
    from worldstep.components.llm.endpoint import DryEndpoint, Endpoint
    from worldstep.components.llm.running import Evaluation
    from worldstep.pipeline.cli import terminal

    if not options["base_url"]:
        raise InputError("name the endpoint with --base-url, such as http://127.0.0.1:8080/v1")
    connect = DryEndpoint if options["dry_run"] else Endpoint
    endpoint = connect(options["base_url"], options["timeout"], options["retries"])
    episodes, asker = _prepared(options)
    settings = {name: value for name, value in asker.settings.items() if name != "model"}
    settings |= {
        "mode": asker.prompter.mode,
        "shots": options["shots"],
        "shot_seed": options["seed"],
    }
    described = {"model": asker.settings["model"], "prompt_version": asker.prompter.version}
    evaluation = Evaluation(asker, endpoint, described | {"settings": settings})
    if isinstance(endpoint, DryEndpoint):
        list(evaluation.predictions(episodes, 1, activity=None))
        print(printable(_cost(endpoint.counts, endpoint.first, asker)), file=results)
        return

    with contextlib.closing(evaluation.predictions(episodes, options["concurrency"])) as lines:
        terminal.write_lines(results, lines, flush=True)
    log.info("Requests: %s.", evaluation.usage())
    for warning in evaluation.warnings():
        log.warning("%s", warning)
    if failures := evaluation.statuses["failed"]:
        cause = f"{failures:,} turns have no answer, because a request failed"
        raise OSError(f"{cause} ({evaluation.first_error}). Repeat the command to retry only those")


def _cost(counts: Counter[str], first: dict[str, Any] | None, asker: "Asker") -> str:
    lines = [f"[{m['role']}]\n{m['content']}\n" for m in first["messages"]] if first else []
    open_ended = asker.prompter.mode == "acting" and not acts_once(asker.prompter.world)
    requests = f"{counts['sent']:,} requests would be sent, and {counts['cached']:,} are cached."
    lines.append("At least " * open_ended + requests)
    lines.append(f"Their prompts come to roughly {counts['prompt_tokens']:,} tokens.")
    if most := asker.settings.get("max_tokens") or asker.settings.get("max_completion_tokens"):
        lines.append(f"Each reply may take up to {most} tokens.")
    return "\n".join(lines)
