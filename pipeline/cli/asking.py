"""Turns the options of `predict`, `prompts` and `label` into requests to a chat model."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TextIO, TypeVar

import worldstep
from worldstep.components.llm import state_format
from worldstep.components.llm.address import Address
from worldstep.components.llm.endpoint import DryEndpoint, Endpoint
from worldstep.components.llm.form_replies import response_format
from worldstep.components.llm.modes import Asker
from worldstep.components.llm.prompts import Prompter
from worldstep.components.llm.request_fields import request_fields, token_limit
from worldstep.components.llm.running import Evaluation
from worldstep.components.llm.shots import Shots, train_beside, train_episodes
from worldstep.data.datasets.reading import stream
from worldstep.data.episode import Episode
from worldstep.data.errors import InputError, printable
from worldstep.data.utils.progress import log
from worldstep.data.worlds.base import acts_once
from worldstep.data.worlds.form.schema import Schema
from worldstep.data.worlds.registry import FORM, TEXT
from worldstep.pipeline.cli import terminal
from worldstep.pipeline.cli.chat_options import PREFIX, Mode

AnyEndpoint = TypeVar("AnyEndpoint", bound=Endpoint)
Options = dict[str, Any]  # a command's parameters
Lines = Iterable[dict[str, Any]]
Turns = Sequence[Sequence[int]] | None  # for each episode, the only turns to ask about


def require_endpoint(options: Options) -> None:
    """Refuses a missing or malformed address before any file is read."""
    if not options["base_url"]:
        raise InputError("name the endpoint with --base-url, such as http://127.0.0.1:8080/v1")
    Address(options["base_url"])


def read_unlabelled(options: Options) -> list[Episode]:
    world = worldstep.get_world(options["world"]) if options["world"] else None
    episodes = stream(options["file"], options["split"], world, labels=False)
    return list(islice(episodes, options["limit"]))


class Asking:
    """Prepares the requests about the `asked` episodes.

    Args:
        options: The command's parameters.
        asked: Episodes without labels. No label of theirs is taken from train either.
        solved: The file's other episodes, which show how states are written as train does.
        needs_schema: Whether to refuse forms whose fields are not known.
    """

    def __init__(
        self,
        options: Options,
        asked: Sequence[Episode],
        solved: Sequence[Episode] = (),
        needs_schema: bool = False,
    ) -> None:
        self._options, self._solved, self._needs_schema = options, solved, needs_schema
        self._world = world = worldstep.get_world(options["world"] or [*asked, *solved][0].world)
        self._train = options["train"] or train_beside(options["file"])
        if not (name := options["model"].removeprefix(PREFIX)):
            raise InputError(f"name the model, as in {PREFIX}NAME")
        mode: Any = Mode(options.get("mode", Mode.direct)).value
        schema = self._schema(asked)
        prompter = Prompter(world, mode, options["template"], schema, self._text_format(asked))
        withheld = asked if world is FORM else ()
        try:
            shots = Shots(prompter, self._train, options["shots"], options["seed"], withheld)
        except InputError as error:
            raise InputError(
                f"{error}. The shots come from a train split, which --train names"
            ) from None
        wanted = response_format(schema) if world is FORM else None
        fields = request_fields(name, options["max_tokens"], options["fields"] or (), wanted)
        self.asker, self._fallbacks = Asker(prompter, shots, fields.values), fields.fallbacks

    def write(
        self,
        results: TextIO,
        episodes: Sequence[Episode],
        turns: Turns = None,
        written: Callable[[Lines], Lines] = lambda lines: lines,
    ) -> None:
        """Asks, and writes what `written` makes of the predictions. A dry run writes the cost."""
        if self._options["dry_run"]:
            print(printable(self.cost(episodes, turns)), file=results)
            return
        evaluation = self._evaluation(self._endpoint(Endpoint))
        lines = evaluation.predictions(episodes, self._options["concurrency"], turns=turns)
        with contextlib.closing(lines):
            terminal.write_lines(results, written(lines), flush=True)
        log.info("Requests: %s.", evaluation.usage())
        for warning in evaluation.warnings():
            log.warning("%s", warning)
        if failures := evaluation.statuses["failed"]:
            cause = f"{failures:,} turns have no answer, because a request failed"
            first = evaluation.first_causes["failed"]
            raise OSError(f"{cause} ({first}). Repeat the command to retry only those")

    def cost(self, episodes: Sequence[Episode], turns: Turns) -> str:
        """Counts the requests without sending any. A dry run also shows the first prompt."""
        endpoint, prompter = self._endpoint(DryEndpoint), self.asker.prompter
        for _ in self._evaluation(endpoint).predictions(episodes, 1, None, turns):
            pass
        counts, is_dry = endpoint.counts, self._options["dry_run"]
        first = endpoint.first["messages"] if endpoint.first and is_dry else []
        lines = [f"[{message['role']}]\n{message['content']}\n" for message in first]
        at_least = "At least " * (prompter.mode == "acting" and not acts_once(prompter.world))
        sent = f"{counts['sent']:,} requests {'would' if is_dry else 'will'} be sent"
        lines.append(f"{at_least}{sent}, and {counts['cached']:,} are cached.")
        lines.append(f"Their prompts come to roughly {counts['prompt_tokens']:,} tokens.")
        if most := token_limit(self.asker.settings):
            lines.append(f"Each reply may take up to {most} tokens.")
        return ("\n" if is_dry else " ").join(lines)

    def _endpoint(self, kind: type[AnyEndpoint]) -> AnyEndpoint:
        url, timeout, retries = map(self._options.__getitem__, ("base_url", "timeout", "retries"))
        return kind(url, timeout, retries, self._fallbacks)

    def _evaluation(self, endpoint: Endpoint) -> Evaluation:
        settings = {"shots": self._options["shots"], "shot_seed": self._options["seed"]}
        return Evaluation(self.asker, endpoint, settings)

    def _schema(self, asked: Sequence[Episode]) -> Schema | None:
        path = self._options["schema"]
        if self._world is not FORM:
            if path:
                raise InputError(
                    f"--schema is for forms, and these are {self._world.name} episodes"
                )
            return None
        if path:
            return Schema.read(path)
        if schema := state_format.form_schema(self._examples(), asked):
            log.info(
                "Without --schema, other labelled episodes give these fields:\n%s",
                schema.describe(),
            )
        elif self._needs_schema:
            raise InputError("no labelled episode shows the form's fields; give --schema FILE")
        else:
            log.warning(
                "No train split shows the fields, so the model must guess them. Give --schema."
            )
        return schema

    def _text_format(self, asked: Sequence[Episode]) -> state_format.TextFormat | None:
        if self._world is not TEXT or not any(state_format.is_empty(e.state) for e in asked):
            return None
        found = state_format.text_format(self._examples(), asked)
        if found is state_format.UNKNOWN_FORMAT:
            log.warning(
                "A first state is empty and no other shows the keys, so the model must guess them. "
                "Name labelled episodes with --train."
            )
        return found

    def _examples(self) -> Iterator[Episode]:
        """Yields labelled episodes. A train split that was not asked for may well be absent."""
        yield from self._solved
        train = train_episodes(self._train, self._world)
        try:
            first = next(train)
        except InputError:
            if self._options["train"]:
                raise
            return
        yield from chain([first], train)
