"""Turns a question about an episode into chat messages, through a template."""

import hashlib
import json
import os
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

import jinja2
import jinja2.sandbox

from worldstep.components.llm.state_format import TextFormat, is_empty
from worldstep.data.episode import Episode
from worldstep.data.errors import InputError
from worldstep.data.formats.text import open_text
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.form.schema import FormField, Schema
from worldstep.data.worlds.layout import Grid, Row
from worldstep.data.worlds.registry import FORM

Mode = Literal["direct", "recursive", "acting"]
Messages = list[dict[str, str]]

VERSION = "v1"

_WORDS_LISTED = 60


class Turn(NamedTuple):
    """An instruction, with as much of its outcome as the model is shown."""

    instruction: str
    state: str | None = None
    actions: Sequence[str] = ()
    assistant: str = ""  # what was said to the user before it


class Question(NamedTuple):
    """All that a prompt may hold of an episode. The last turn is the one that is asked about."""

    state: str
    turns: list[Turn]


def turns_of(episode: Episode) -> list[Turn]:
    pairs = zip_longest(episode.instructions, episode.assistant, fillvalue="")
    return [Turn(said, assistant=before) for said, before in pairs]


class Prompter:
    """Writes the prompts of one world and mode.

    Args:
        world: The episodes' world.
        mode: What the model sees of earlier turns.
        template: A version, or a file's path.
        schema: The fields of a form, if they are known.
        text_format: How text states are written, to show when an episode's first state is empty.
    """

    def __init__(
        self,
        world: BaseWorld,
        mode: Mode,
        template: str = VERSION,
        schema: Schema | None = None,
        text_format: TextFormat | None = None,
    ) -> None:
        if mode == "recursive" and world.scored_by == "actions":
            raise InputError(f"{world.name} is scored by its actions; use --mode direct or acting")
        if mode == "acting" and not isinstance(world, World):
            raise InputError(f"{world.name} has no actions; use --mode direct or recursive")
        self.world, self.mode, self.schema, self._text_format = world, mode, schema, text_format
        own = f"form-{VERSION}" if world is FORM else VERSION
        self.version = own + "+format" * (text_format is not None)
        self.answers = "actions" if mode == "acting" else world.scored_by
        loader = jinja2.PackageLoader(__package__ or "")
        environment = jinja2.sandbox.SandboxedEnvironment(
            loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True
        )
        environment.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)
        self._built_in = self._template = environment.get_template(f"{own}.jinja")
        if template not in (VERSION, own, self.version):
            with open_text(template) as file:
                source = "\n".join(line.rstrip("\r\n") for _, line in file.lines())
            digest = hashlib.sha256(source.encode()).hexdigest()[:12]
            self.version = f"{os.path.basename(template)}@{digest}"
            try:
                self._template = environment.from_string(source)
            except jinja2.TemplateSyntaxError as error:
                raise InputError(f"{template}, line {error.lineno}: {error.message}") from None
        self._shared: dict[str, Any] = {"world": _declarations(world), "mode": mode}
        fields = [_described(field) for field in schema.fields] if schema else []
        self._shared |= {"answers": self.answers, "fields": fields}

    def messages(self, question: Question, shots: Sequence[tuple[Question, str]] = ()) -> Messages:
        """Returns the system message, each shot as a question and its answer, and the question."""
        parts = [("system", self._block("system", question))]
        for shown, answer in shots:
            parts += [("user", self._block("question", shown))]
            parts += [("assistant", self._block("answer", shown, answer=answer))]
        parts += [("user", self._block("question", question))]
        return [{"role": role, "content": content} for role, content in parts if content]

    def _block(self, name: str, question: Question, **more: str) -> str:
        """A user's template replaces the blocks that it has. One without any is the question."""
        said = [turn.instruction for turn in question.turns]
        values = self._shared | question._asdict() | {"instructions": said} | more
        values["format"] = self._text_format if is_empty(question.state) else None
        try:
            if name == "question" and not self._template.blocks:
                return self._template.render(values).strip()
            template = self._template if name in self._template.blocks else self._built_in
            return "".join(template.blocks[name](template.new_context(values))).strip()
        except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as error:
            known = ", ".join(sorted(values))
            raise InputError(
                f"the template {self.version} fails: {error}. It has {known}"
            ) from None


def _described(field: FormField) -> dict[str, Any]:
    """`expected` is for messages, and lists only the first few of many values."""
    holds, values = field.expected(), [json.dumps(v, ensure_ascii=False) for v in field.values]
    if not all(value in holds for value in values):
        holds += f" (all the values: {', '.join(values)})"
    words = " ".join(field.description.split())
    return {"path": field.path, "holds": holds, "description": words, "nested": "." in field.path}


def _declarations(world: BaseWorld) -> dict[str, Any]:
    stated = {
        "name": world.name,
        "description": world.description,
        "example_state": world.example_state,
    }
    if not isinstance(world, World):
        lists = dict.fromkeys(("fields", "words", "actions", "example_actions"), ())
        return {**stated, **lists, "slots": "", "numbered": False, "max_actions": 0}
    layout, words = world.layout, [word for _, word in sorted(world.layout.word_for.items())]
    by_verb = {action.verb: str(action) for action in world.moves}
    slots = "a square grid with one agent, in cells" if isinstance(layout, Grid) else ""
    return {
        **stated,
        "slots": f"a row of {layout.slots} numbered slots" if isinstance(layout, Row) else slots,
        "fields": [field for field in world.fields if field.visible],
        "words": words[:_WORDS_LISTED] + ["and more"] * (len(words) > _WORDS_LISTED),
        "actions": world.action_names[1:],
        "example_actions": list(by_verb.values()),
        "numbered": any(action.slots for action in world.moves),
        "max_actions": world.max_actions,
    }
