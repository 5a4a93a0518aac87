"""The options of the commands that can ask a chat model."""

import enum
from collections.abc import Collection
from typing import Annotated

import typer

from worldstep.data.errors import InputError

PREFIX = "openai:"

_OF_ANY_MODEL = ("model", "file", "split", "limit", "verbose")


class Mode(str, enum.Enum):
    direct = "direct"
    recursive = "recursive"
    acting = "acting"


AnyModel = Annotated[str, typer.Argument(help="A dataset's name, a folder, or openai:NAME.")]
BaseUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="For openai:NAME, as are all that follow.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the cost, and send nothing.")]
Template = Annotated[str, typer.Option(metavar="FILE", help="A Jinja file, or a version of ours.")]
ShotCount = Annotated[int, typer.Option("--shots", min=0, help="Solved examples in each prompt.")]
Train = Annotated[
    str | None, typer.Option(metavar="PATH", help="Of the shots. Default: train, beside FILE.")
]
ShotSeed = Annotated[int, typer.Option(help="It draws the shots.")]
MaxTokens = Annotated[
    int | None,
    typer.Option(
        min=1, help="In one reply. Default: 1024, or 16000 for OpenAI's reasoning models."
    ),
]
Fields = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=JSON", help="A field of each request; null removes one."),
]
Concurrency = Annotated[int, typer.Option(min=1, max=256, help="Requests at once.")]
Timeout = Annotated[float, typer.Option(min=0.001, help="Seconds for each try.")]
Retries = Annotated[int, typer.Option(min=0, help="Further tries of a request.")]


def refuse_unused(
    context: typer.Context, of_ours: Collection[str] = (), of_both: Collection[str] = ()
) -> None:
    """Refuses an option that the named model would ignore. Those not listed are a chat model's."""
    is_chat = context.params["model"].startswith(PREFIX)
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if source is None or source.name != "COMMANDLINE":
            continue
        if option.name not in (*_OF_ANY_MODEL, *of_both) and (option.name in of_ours) == is_chat:
            whose = "worldstep's own models" if is_chat else f"{PREFIX}NAME"
            raise InputError(f"{option.opts[0]} is only for {whose}")
