"""An exported form tracker, loaded for use from Python."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from worldstep.data.episode import Episode, Prediction
from worldstep.data.errors import InputError, excerpt, located
from worldstep.data.formats.fields import whole_text
from worldstep.data.records.replay import chunked_by_cost
from worldstep.data.utils.limits import MAX_TURN_CHARS, MAX_TURNS, at_most
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.form.forms import Form
from worldstep.data.worlds.form.schema import FormField
from worldstep.data.worlds.registry import FORM
from worldstep.models.form import stored
from worldstep.models.form.ontology import turns_of
from worldstep.models.form.updates import Change, Request, Update, with_value
from worldstep.models.saved.loaded import Arrays, LoadedExport

MAX_MEMORY_CHARS = 2**20

_SPEAKERS = ("assistant", "user")
_ROWS, _CHARACTERS = 128, 200_000  # the most in one call of the graph
_BAD_MEMORY = (
    "'memory' is not one that this model returned; send it back unchanged, or leave it out"
)


class Tracker:
    """Fills in a form as a conversation goes on. Get one from `worldstep.load`.

    A change whose confidence is below `min_confidence` is not made. A form that breaks the schema
    is refused, unless that schema was only inferred from train.
    """

    world = FORM

    def __init__(self, export: str, *, min_confidence: float | None = None) -> None:
        self.export = LoadedExport(export)
        self.card, self._ontology = self.export.card, stored.read_ontology(export)
        self.schema, self._min_confidence = self._ontology.schema, min_confidence or 0

    def session(self, state: Mapping[str, Any] | None = None) -> "Session":
        """Starts a conversation, from an empty form or from `state`."""
        return Session(self, self._checked_form({} if state is None else state))

    def follow(
        self,
        state: Mapping[str, Any] | str,
        instructions: Sequence[str],
        assistant: Sequence[str] = (),
    ) -> Prediction:
        """Tracks one conversation. `assistant[i]` was said before `instructions[i]`."""
        first = FORM.canonical(state) if isinstance(state, str) else forms.dumps(state)
        said: Any = instructions, assistant  # `Episode` refuses what is not a list.
        return self.predict([Episode("0", FORM.name, first, said[0], assistant=said[1])])[0]

    def predict(self, episodes: Iterable[Episode]) -> list[Prediction]:
        """Returns one prediction for each episode, in order. Gold labels are never read."""
        return list(self.stream(episodes))

    def stream(self, episodes: Iterable[Episode]) -> Iterator[Prediction]:
        """Yields what `predict` would return. Those before a bad episode are answered first."""
        for batch in chunked_by_cost(map(self._request, episodes), lambda _: 1, _ROWS):
            answers = self._each_turn([request for _, request in batch])
            for (episode, _), updates in zip(batch, answers, strict=True):
                if isinstance(updates, InputError):
                    raise located(episode.place, updates)
                yield self._prediction(episode, updates).answering(episode)

    def check(self, request: Request) -> None:
        """Raises `InputError` for what can be refused without running the model."""
        self._checked_form(request.state)
        if not request.turns:
            raise InputError("there must be at least one turn of the user's")
        at_most(MAX_TURNS, len(request.turns), "the conversation has {} turns")
        for number, turn in enumerate(request.turns, start=1):
            for speaker, text in zip(_SPEAKERS, turn, strict=True):
                name = f"what the {speaker} says in turn {number}"
                at_most(MAX_TURN_CHARS, len(whole_text(text, name)), name + " has {} characters")
        memory = request.memory
        if not (isinstance(memory, str) and memory.isascii() and len(memory) <= MAX_MEMORY_CHARS):
            raise InputError(_BAD_MEMORY)

    def track(self, requests: Sequence[Request]) -> list[Update | InputError]:
        """Answers the requests as one batch. A bad one gets its error, and harms no other."""
        return [
            updates if isinstance(updates, InputError) else _merged(updates)
            for updates in self._each_turn(requests)
        ]

    def _checked_form(self, state: Mapping[str, Any]) -> Form:
        form = self.schema.conformed(state)
        if not self._ontology.inferred:
            self.schema.check(form)
        return form

    def _request(self, episode: Episode) -> tuple[Episode, Request]:
        try:
            if episode.world != FORM.name:
                raise InputError(f"this is a {episode.world} episode, and the model fills in forms")
            request = Request(turns_of(episode), forms.loads(episode.state or "{}"))
            self.check(request)
        except InputError as error:
            raise located(episode.place, error) from None
        return episode, request

    def _each_turn(self, requests: Sequence[Request]) -> list[list[Update] | InputError]:
        """Takes the conversations forward together, a turn at a time."""
        answers: list[list[Update] | InputError] = [[] for _ in requests]
        waiting = {}
        for row, request in enumerate(requests):
            try:
                self.check(request)
                waiting[row] = replace(request, state=self.schema.conformed(request.state))
            except InputError as error:
                answers[row] = error

        def cost(row: int) -> int:
            return max(sum(map(len, waiting[row].turns[0])), _CHARACTERS // _ROWS)

        while waiting:
            for rows in chunked_by_cost(list(waiting), cost, _CHARACTERS):
                found = self._first_turns([waiting[row] for row in rows])
                for row, update in zip(rows, found, strict=True):
                    rest, so_far = waiting.pop(row).turns[1:], answers[row]
                    if isinstance(update, InputError) or isinstance(so_far, InputError):
                        answers[row] = InputError(_BAD_MEMORY)
                    elif rest:
                        waiting[row] = Request(rest, update.state, update.memory)
                        so_far.append(replace(update, memory=""))
                    else:
                        so_far.append(update)
        return answers

    def _first_turns(self, requests: list[Request]) -> list[Update | InputError]:
        columns = {
            "assistant": [request.turns[0][0] for request in requests],
            "user": [request.turns[0][1] for request in requests],
            "form": [self._ontology.spread(request.state) for request in requests],
            "memory": [request.memory for request in requests],
        }
        try:
            outputs = self.export.run("track", {k: np.array(v, object) for k, v in columns.items()})
        except self.export.BadInput:  # A forged memory can have a right checksum.
            if len(requests) > 1:
                return [self._first_turns([request])[0] for request in requests]
            if not requests[0].memory:
                raise
            return [InputError(_BAD_MEMORY)]
        rows = ({name: x[row] for name, x in outputs.items()} for row in range(len(requests)))
        return [
            self._update(request.state, row) if row["valid"] else InputError(_BAD_MEMORY)
            for request, row in zip(requests, rows, strict=True)
        ]

    def _update(self, state: Form, row: Arrays) -> Update:
        """Only the fields that changed are written, so the rest of the form stays as it was."""
        changes: list[Change] = []
        withheld: list[Change] = []
        before, confidence = forms.flatten(state), float(row["confidence"])
        for path in dict.fromkeys(path.decode() for path in row["fields"][row["changed"]]):
            field, own = self.schema.by_path[path], row["fields"] == path.encode()
            value = self._ontology.value_of(field, [text.decode() for text in row["form"][own]])
            if field.many:  # Items that had no slot are kept.
                value = [*(value or ()), *forms.items_of(before.get(path))[own.sum() :]] or None
            found = [
                _change(path, value, row, slot) for slot in np.flatnonzero(own & row["changed"])
            ]
            least = min(change["confidence"] for change in found)
            if least < self._min_confidence or not _obeys(field, value):
                withheld += found
                confidence = min(confidence, 1 - least)
            else:
                changes += found
                state = with_value(state, path, value)
        missing, memory = self.schema.missing(state), bytes(row["memory"]).decode()
        return Update(state, changes, round(confidence, 4), missing, memory, withheld)

    def _prediction(self, episode: Episode, updates: list[Update]) -> Prediction:
        prediction = Prediction(
            episode.id,
            [update.state for update in updates],
            confidence=[update.confidence for update in updates],
            changes=[update.changes for update in updates],
        )
        if not self._min_confidence:
            return prediction
        doubts = [None if update.changes else _doubt(update.withheld) for update in updates]
        return replace(prediction, abstained=list(map(bool, doubts)), reasons=doubts)


class Session:
    """One conversation with a tracker. Its `state` may be edited between turns."""

    def __init__(self, tracker: Tracker, state: Form) -> None:
        self._tracker, self.state, self.memory = tracker, state, ""

    @property
    def missing(self) -> list[str]:
        """The required fields that are still unset."""
        return self._tracker.schema.missing(self.state)

    def say(self, text: str, assistant: str = "") -> Update:
        """Reads what the user says, after what the assistant said, and updates `state`."""
        [update] = self._tracker.track([Request([(assistant, text)], self.state, self.memory)])
        if isinstance(update, InputError):
            raise update
        self.state, self.memory = forms.cleaned(update.state), update.memory
        return update


def _change(path: str, value: Any, row: Arrays, slot: int) -> Change:
    turn, speaker, start, end = row["evidence"][slot].tolist()
    evidence = {"turn": turn, "speaker": _SPEAKERS[speaker], "start": start, "end": end}
    return {
        "field": path,
        "value": value,
        "confidence": round(float(row["change_confidence"][slot]), 4),
        "evidence": evidence if turn >= 0 else None,
    }


def _obeys(field: FormField, value: Any) -> bool:
    """The graph keeps to a schema's usual rules, and this holds a value to all of them."""
    try:
        if value is not None:
            field.check(value)
    except InputError:
        return False
    return True


def _merged(updates: list[Update]) -> Update:
    changes = [change for update in updates for change in update.changes]
    withheld = [change for update in updates for change in update.withheld]
    return replace(updates[-1], changes=changes, withheld=withheld)


def _doubt(withheld: list[Change]) -> str | None:
    guesses = (f"{change['field']} is {excerpt(change['value'])}" for change in withheld)
    return f"The model is not sure enough that {' and '.join(guesses)}." if withheld else None
