"""Cleans answers in a world without rules, whose states are text or forms.

Any text is a text state, so there an answer that is right as written is never changed.
"""

import contextlib
import json
import re
from dataclasses import replace
from typing import Any

import orjson

from worldstep.data.episode import Episode, Prediction
from worldstep.data.formats.fields import is_state, literal
from worldstep.data.predictions.answer_text import decoded, plain
from worldstep.data.predictions.answers import LONGEST_CLEANED, Cleaned, Unread, as_list, is_absent
from worldstep.data.predictions.replies import LONGEST_SEARCHED, extract_state, is_structured
from worldstep.data.worlds.base import BaseWorld
from worldstep.data.worlds.entries import comparable
from worldstep.data.worlds.text import TextWorld

_LABEL = re.compile(r"^(?:(?:new |final )?state|answer):", re.I)


def clean_text(world: BaseWorld, episode: Episode, prediction: Prediction) -> Cleaned:
    """Returns the prediction with a text for each turn, and the changes that were made."""
    answers, changes = as_list(prediction.states), {}
    if len(answers) == 1 < len(episode.states) and _is_short_text(whole := answers[0]):
        listed = literal(plain(whole, "*$"))
        if isinstance(listed, list):
            answers, changes = listed, {turn: (whole, each) for turn, each in enumerate(listed)}
    *earlier, last = episode.states or [None]
    is_lone = len(answers) == 1 and not isinstance(prediction.states, list | tuple)
    if is_lone and not changes and last is not None and all(gold is None for gold in earlier):
        answers = [*earlier, *answers]  # Only the last state is asked for.
    for turn, (answer, gold) in enumerate(zip(answers, episode.states, strict=False)):
        if not isinstance(answer, str | Unread | None):
            answers[turn] = answer = _as_json(answer)
        if _is_short_text(answer) and not is_absent(answer) and gold not in (None, answer):
            is_text = isinstance(world, TextWorld)
            found = _text_state(world, episode, answer, gold) if is_text else _form(world, answer)
            answers[turn] = Unread(answer) if found is None else found
            changes |= {} if found in (None, answer) else {turn: (answer, found)}
    return Cleaned(replace(prediction, states=answers, actions=None), changes)


def _is_short_text(answer: Any) -> bool:
    return isinstance(answer, str) and len(answer) <= LONGEST_CLEANED


def _as_json(value: Any) -> Any:
    with contextlib.suppress(TypeError):
        return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return value


def _form(world: BaseWorld, answer: str) -> str | None:
    if answer.strip() and is_state(world, answer):
        return answer
    value = literal(answer)  # A trip through a table leaves a form as Python writes it.
    return extract_state(world, _as_json(value) if isinstance(value, dict) else answer)


def _text_state(world: BaseWorld, episode: Episode, answer: str, gold: str) -> str | None:
    """Returns the answer once it is unwrapped, or None if it is prose where entries are due."""
    wanted, found = comparable(_respelled(gold)), extract_state(world, answer)
    for text in (answer, decoded(answer), found or answer, _LABEL.sub("", plain(answer, "$"))):
        for bare in (text, text.removesuffix(".")):
            if len(bare) <= LONGEST_SEARCHED and comparable(_respelled(bare)) == wanted:
                return bare if comparable(bare) == comparable(gold) else gold
    if not is_structured(gold) or answer.strip() in ("", episode.state, *episode.states):
        return answer
    return found if found and is_structured(found) else None


def _respelled(text: str) -> str:
    """Writes the escapes and numbers of JSON in one way. Other text stays as it is."""
    with contextlib.suppress(ValueError, RecursionError):
        value = json.loads(text, parse_int=lambda n: float(n) if len(n) < 16 else int(n))
        return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else text
    return text
