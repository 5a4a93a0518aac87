from dataclasses import replace

import pytest

from worldstep.data.episode import Episode, Prediction
from worldstep.data.errors import InputError


def test_forms_are_given_and_written_as_objects():
    fields = {
        "id": "c1",
        "world": "form",
        "state": {},
        "assistant": ["", "Where?"],
        "instructions": ["Thai", "the north"],
        "states": [None, {"food": "thai", "area": "north"}],
        "spellings": [{}, {"area": ["north", "the north"]}],
    }
    episode = Episode(**fields)
    assert (episode.state, episode.states[0]) == ("{}", None)
    assert episode.to_json() == fields
    assert replace(episode, states=[None, None]).spellings == []


def test_the_assistant_speaks_before_every_turn_or_none():
    with pytest.raises(InputError, match="'assistant' has 1 entries for 2 instructions"):
        Episode("c1", "form", {}, ["a", "b"], assistant=["hello"])


def test_a_prediction_writes_its_changes_and_reasons():
    change = {"field": "food", "value": "thai", "confidence": 0.9, "evidence": None}
    fields = {"id": "c1", "states": [{"food": "thai"}], "changes": [[change]], "reasons": [None]}
    assert Prediction(**fields).to_json() == fields
