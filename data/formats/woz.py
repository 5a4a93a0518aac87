"""Reads WOZ 2.0. The form is what the user has informed; requests are no part of it."""

from typing import Any

from worldstep.data.episode import Episode
from worldstep.data.errors import InputError, excerpt
from worldstep.data.formats.conversation import conversation
from worldstep.data.formats.fields import Reading, keyword, optional, required, typed

_CENTRE = ["centre", "center"]  # the labels spell this area both ways


def parse_woz(fields: dict[str, Any], reading: Reading) -> Episode:
    reading.uses(fields, {"dialogue_idx", "dialogue"})
    turns = [typed(turn, dict, "a turn") for turn in required(fields, "dialogue", list)]
    for turn in turns:
        reading.uses(turn, {"system_transcript", "transcript", "belief_state"}, "dialogue[].")
    states = [_form(turn, reading) for turn in turns] if reading.labels else []
    central = [state is not None and state.get("area") == _CENTRE[0] for state in states]
    return conversation(
        reading,
        fields.get("dialogue_idx"),
        [required(turn, "transcript", str) for turn in turns],
        [optional(turn, "system_transcript", str) for turn in turns],
        states,
        spellings=[{"area": _CENTRE} if is_central else {} for is_central in central],
    )


def _form(turn: dict[str, Any], reading: Reading) -> dict[str, str] | None:
    if turn.get("belief_state") is None:
        return None
    form = {}
    for entry in required(turn, "belief_state", list):
        act = keyword(required(typed(entry, dict, "an entry of 'belief_state'"), "act", str))
        if act != "inform":
            reading.unused.add(f"belief states of the act {excerpt(act)}")
            continue
        for pair in required(entry, "slots", list):
            if not (isinstance(pair, list) and list(map(type, pair)) == [str, str]):
                raise InputError(f"a slot must be a name and a value, not {excerpt(pair)}")
            name, value = pair
            form[name] = _CENTRE[0] if name == "area" and value in _CENTRE else value
    return form
