"""The commands that put episodes to a model: `predict`, and `prompts` for a batch."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

import worldstep
from worldstep.data.errors import InputError, excerpt, printable
from worldstep.data.utils.progress import log
from worldstep.pipeline.cli.chat_options import (
    PREFIX,
    AnyModel,
    BaseUrl,
    Concurrency,
    DryRun,
    Fields,
    MaxTokens,
    Mode,
    Retries,
    ShotCount,
    ShotSeed,
    Template,
    Timeout,
    Train,
    refuse_unused,
)
from worldstep.pipeline.cli.options import (
    File,
    Greedy,
    Limit,
    MinConfidence,
    OwnWorld,
    SchemaFile,
    Split,
    Verbose,
)

if TYPE_CHECKING:
    from worldstep.data.episode import Prediction


def predict(
    context: typer.Context,
    model: AnyModel,
    file: File,
    split: Split = None,
    limit: Limit = None,
    greedy: Greedy = False,
    min_confidence: MinConfidence = None,
    verbose: Verbose = False,
    base_url: BaseUrl = None,
    mode: Annotated[Mode, typer.Option(help="What the model sees of earlier turns.")] = Mode.direct,
    dry_run: DryRun = False,
    world: OwnWorld = None,
    schema: SchemaFile = None,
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
    """Write one prediction a line, in the file's order. Gold labels are never read."""
    from worldstep.data.datasets.reading import stream
    from worldstep.pipeline.cli import terminal

    with terminal.reporting(verbose) as results:
        refuse_unused(context, of_ours=("greedy", "min_confidence"))
        if model.startswith(PREFIX):
            from worldstep.pipeline.cli import asking

            asking.require_endpoint(context.params)
            asked = asking.read_unlabelled(context.params)
            asking.Asking(context.params, asked).write(results, asked)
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
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Write as many batch files as are needed.")
    ] = None,
    mode: Annotated[Mode, typer.Option(hidden=True)] = Mode.direct,
    world: OwnWorld = None,
    schema: SchemaFile = None,
    template: Template = "v1",
    shots: ShotCount = 0,
    train: Train = None,
    seed: ShotSeed = 0,
    max_tokens: MaxTokens = None,
    fields: Fields = None,
) -> None:
    """Write the requests of predict's direct mode, as an OpenAI batch file."""
    from worldstep.components.llm import batches
    from worldstep.pipeline.cli import asking, terminal

    with terminal.reporting(verbose=False) as results:
        if mode != Mode.direct:
            raise InputError(
                f"a batch cannot be {mode.value}, since each prompt needs the last reply"
            )
        episodes = asking.read_unlabelled(context.params)
        ((name, count),) = Counter(episode.id for episode in episodes).most_common(1)
        if count > 1:
            raise InputError(
                f"{file}: {count} episodes have the id {excerpt(name)}; a batch needs one"
            )
        if not model:
            log.warning("The requests name no real model. A batch API needs --model.")
        asker = asking.Asking(context.params | {"model": model or "MODEL"}, episodes).asker
        lines = map(terminal.json_line, batches.batch_lines(asker, episodes))
        if out is None:
            count = sum(len(episode.instructions) for episode in episodes)
            results.buffer.writelines(batches.one_batch(lines, count))
        else:
            print(*map(printable, batches.write_batches(lines, out)), sep="\n", file=results)
        results.flush()


def _noting_abstentions(predictions: "Iterable[Prediction]") -> Iterator[dict[str, Any]]:
    abstained = 0
    for prediction in predictions:
        abstained += sum(prediction.abstained or ())
        yield prediction.to_json()
    if abstained:
        log.warning(
            "Turns refused: %d. See `reasons`; --min-confidence 0 forces a guess.", abstained
        )
