"""Any system's predictions: worldstep's lines, or the official gSCAN baseline's list.

What a system wrote is kept as it is, since an answer that makes no sense is only a wrong answer.
"""

import sys
from typing import Any

from worldstep.data.episode import Episode, Prediction
from worldstep.data.errors import InputError, excerpt, located
from worldstep.data.formats.fields import Reading, typed
from worldstep.data.formats.gscan import baseline_tokens, parse_baseline_item, parse_example
from worldstep.data.formats.json_items import is_json, json_items
from worldstep.data.formats.text import open_text


class Predictions:
    """Hands out each prediction once, to the episode that it is for."""

    def __init__(self) -> None:
        self.positional = False  # whether any is known only by its place in the file
        self._by_id: dict[str, tuple[Prediction, str]] = {}
        # The baseline writes no ids, and may have skipped or shuffled examples.
        self._by_question: dict[tuple[str, ...], list[tuple[Prediction, str]]] = {}

    def add(self, prediction: Prediction, origin: str = "", asked: Episode | None = None) -> None:
        if asked:
            self._by_question.setdefault(_question(asked), []).append((prediction, origin))
        elif prediction.id in self._by_id:
            raise _at(origin, f"two predictions have the id {excerpt(prediction.id)}")
        else:
            self._by_id[prediction.id] = prediction, origin

    def take(self, episode: Episode) -> Prediction | None:
        if episode.id in self._by_id:
            return self._by_id.pop(episode.id)[0]
        if self._by_question and (waiting := self._by_question.get(_question(episode))):
            return waiting.pop(0)[0]
        return None

    def check_all_taken(self) -> None:
        for identifier, (_, origin) in self._by_id.items():
            raise _at(origin, f"no episode has the predicted id {excerpt(identifier)}")
        for waiting in filter(None, self._by_question.values()):
            cause = "no gold example has this command and situation, or it is predicted twice"
            raise _at(waiting[0][1], cause)


def read_predictions(path: str) -> Predictions:
    found, reading = Predictions(), Reading(None, labels=False)
    with open_text(path) as file:
        if file.head.strip() and not is_json(file):
            raise located(file.at(1), "predictions must be JSON, one a line or in a list")
        for reading.position, (_, line, value) in enumerate(json_items(file)):
            reading.origin = file.at(line)
            try:
                prediction, asked = _prediction(typed(value, dict, "a prediction"), reading)
            except InputError as error:
                raise located(reading.origin, error) from None
            found.add(prediction, reading.origin, asked)
            found.positional |= asked is None and value.get("id") in (None, "")
    return found


def _prediction(fields: dict[str, Any], reading: Reading) -> tuple[Prediction, Episode | None]:
    identifier = reading.identifier(fields.get("id"))
    given = fields.keys() & {"states", "actions"}
    if "prediction" in fields and not given:
        asked = None
        if "situation" in fields:
            asked = (parse_example if "command" in fields else parse_baseline_item)(fields, reading)
        return Prediction(identifier, [], _shared([baseline_tokens(fields["prediction"])])), asked
    if not given and fields.get("id") is None:
        raise InputError(f"a prediction needs 'states' or 'actions'; this has {excerpt([*fields])}")
    states, actions = (_turns(fields.get(key)) for key in ("states", "actions"))
    return Prediction(identifier, states or [], actions and _shared(actions)), None


def _turns(answers: Any) -> list[Any] | None:
    """Anything but a list is taken as the answer to a single turn."""
    return answers if answers is None or isinstance(answers, list) else [answers]


def _shared(turns: list[Any]) -> list[Any]:
    """A million predictions spell the same few actions, which need be held only once."""
    try:
        return [list(map(sys.intern, t)) if isinstance(t, list) else t for t in turns]
    except TypeError:
        return turns


def _question(episode: Episode) -> tuple[str, ...]:
    return episode.state, *episode.instructions


def _at(origin: str, cause: str) -> InputError:
    return located(origin, cause) if origin else InputError(cause)
