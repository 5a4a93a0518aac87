"""A form's conversation for the report's browser: its fields, and the words that set them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter, ValidationError

from worldstep.components.evaluation import form_scores
from worldstep.data.episode import Episode


class _Evidence(BaseModel):
    turn: int
    speaker: Literal["user", "assistant"]
    start: int
    end: int


class _Change(BaseModel):
    field: str
    confidence: float | None = None
    evidence: _Evidence | None = None


_CHANGES = TypeAdapter(list[list[_Change]])

Mark = tuple[int, int, str]  # the start, the end and the field


def conversation(episode: Episode, guesses: Sequence[Any], listed: Any) -> dict[str, list[Any]]:
    """Returns lists with an entry for each turn: each speaker's words in pieces, and the fields."""
    try:
        changes = _CHANGES.validate_python(listed)
    except ValidationError:  # Another system's `changes` may be anything.
        changes = []
    marks: dict[tuple[str, int], list[Mark]] = defaultdict(list)
    for change in (change for turn in changes for change in turn):
        if at := change.evidence:
            marks[at.speaker, at.turn].append((at.start, at.end, change.field))

    fields = []
    for turn, (given, gold) in enumerate(zip(guesses, episode.states, strict=True)):
        guess = given if isinstance(given, str) else None
        judged = guess and form_scores.respelled(episode, turn, guess)
        changed = {each.field: each.confidence for each in changes[turn]} if changes[turn:] else {}
        wrong = {path for path, *_, differs in form_scores.differing(judged, gold) if differs}
        rows = [
            {
                "field": path,
                "predicted": form_scores.shown(one),
                "gold": form_scores.shown(other),
                "wrong": gold is not None and path in wrong,
                "changed": path in changed,
                "confidence": changed.get(path),
            }
            for path, one, other, _ in form_scores.differing(guess, gold)
        ]
        fields.append({"rows": rows, "valid": guess is not None})

    speakers = {"assistant": episode.assistant or [""] * len(fields), "user": episode.instructions}
    return {"form": fields} | {
        speaker: [_pieces(text, marks[speaker, turn]) for turn, text in enumerate(texts)]
        for speaker, texts in speakers.items()
    }


def _pieces(text: str, marks: list[Mark]) -> list[tuple[str, list[str]]]:
    """Cuts a text at the ends of its marks, and gives each piece with the fields that it set."""
    cuts = sorted({0, len(text), *(at for mark in marks for at in mark[:2] if 0 < at < len(text))})
    return [
        (text[left:right], sorted({field for start, end, field in marks if start <= left < end}))
        for left, right in pairwise(cuts)
    ]
