"""What `follow` does with a form tracker: it shows the form after each of the user's turns."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from worldstep.data.errors import InputError, printable
from worldstep.data.utils.progress import log
from worldstep.data.worlds.form import forms
from worldstep.pipeline.cli.prompt import parsed

if TYPE_CHECKING:
    from worldstep.models.form.tracker import Session, Tracker
    from worldstep.models.form.updates import Update

HELP = "Type as the user, or one of: assistant: TEXT, undo, reset, quit, :state JSON."

_ASSISTANT = "assistant:"


def track(
    console: Console, tracker: "Tracker", state: str, lines: Iterable[str], asking: bool
) -> None:
    """With `asking`, the lines come from a prompt, and may be commands."""
    first = forms.loads(state)
    session, assistant = tracker.session(first), list[str]()
    earlier: list[tuple[forms.Form, str, list[str]]] = []
    if asking:
        log.info(HELP)
        _show(console, tracker, session, None)
    for typed in lines:
        command, line = parsed(typed) if asking else ("say", typed)
        before, update = (session.state, session.memory, [*assistant]), None
        try:
            if line.lower().startswith(_ASSISTANT):
                assistant.append(line[len(_ASSISTANT) :].strip())
                if not asking:
                    console.print(line, style="dim", soft_wrap=True)
                continue
            if command == "quit":
                return
            if command == "help" or (command == "undo" and not earlier):
                log.info("There is nothing to undo." if command == "undo" else HELP)
                continue
            if command == "undo":
                session.state, session.memory, assistant = earlier.pop()
            elif command == "reset":
                session, earlier, assistant = tracker.session(first), [], []
            elif command == "state":
                session.state = tracker.session(forms.loads(line)).state
                earlier.append(before)
            else:
                update, assistant = session.say(line, "\n".join(assistant)), []
                earlier.append(before)
                if not asking:
                    console.print(f"user: {line}", style="bold", soft_wrap=True)
        except InputError as error:
            if not asking:
                raise
            log.info("error: %s", error)
            continue
        _show(console, tracker, session, update)


def _show(
    console: Console, tracker: "Tracker", session: "Session", update: "Update | None"
) -> None:
    values, missing = forms.flatten(session.state), session.missing
    changes = {change["field"]: change for change in update.changes} if update else {}
    doubts = {change["field"]: change for change in update.withheld} if update else {}
    paths = [*dict.fromkeys([*tracker.schema.by_path, *values])]
    for path in paths:
        value = json.dumps(values[path], ensure_ascii=False) if path in values else "-"
        row = Text(printable(f"  {path:<{max(map(len, paths))}}  {value}"))
        if path in changes:
            row.stylize("green")
            row.append(f"  changed, confidence {changes[path]['confidence']:.2f}", "dim")
        elif path in doubts:
            guess, confidence = (doubts[path][key] for key in ("value", "confidence"))
            row.append(printable(f"  withheld {guess!r}, confidence {confidence:.2f}"), "yellow")
        elif path in missing:
            row.append("  missing", "dim")
        console.print(row, soft_wrap=True)
    console.print()
