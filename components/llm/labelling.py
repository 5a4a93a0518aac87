"""Adds a model's states to episodes, as labels for the turns that have none."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from worldstep.components.llm.form_replies import checked_form
from worldstep.data.episode import Episode, Prediction
from worldstep.data.errors import InputError
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.form.schema import Schema

MODEL_LABELLED = "model-labelled"


def unlabelled_turns(episode: Episode, every_turn: bool) -> list[int]:
    last = len(episode.states) - 1
    return [
        turn for turn in range(0 if every_turn else last, last + 1) if episode.states[turn] is None
    ]


def without_labels(episode: Episode) -> Episode:
    return replace(episode, states=[], actions=[], spellings=[])


def labelled(episode: Episode, prediction: Prediction, model: str) -> dict[str, Any]:
    """Returns the episode's line. Its `labelling` says which turns the model filled in."""
    turns = [t for t in unlabelled_turns(episode, True) if prediction.states[t] is not None]
    if not turns:
        return episode.to_json()
    states = [prediction.states[t] if t in turns else s for t, s in enumerate(episode.states)]
    line = replace(episode, states=states, tags=episode.tags | {MODEL_LABELLED: True}).to_json()
    record: dict[str, Any] = {"model": model, "turns": turns}
    if prediction.confidence is not None:
        record["confidence"] = [round(prediction.confidence[turn], 4) for turn in turns]
    earlier = line.get("labelling", [])
    return line | {"labelling": [*(earlier if isinstance(earlier, list) else [earlier]), record]}


def least_sure_first(
    episodes: Sequence[Episode], predictions: Iterable[Prediction]
) -> list[tuple[Episode, Prediction]]:
    """An episode is as sure as its least sure new label. One that needed none comes last."""

    def sureness(pair: tuple[Episode, Prediction]) -> float:
        episode, prediction = pair
        confidence = prediction.confidence or [0.0] * len(episode.states)
        turns = unlabelled_turns(episode, every_turn=True)
        return min(
            (0.0 if prediction.states[t] is None else confidence[t] for t in turns), default=2
        )

    return sorted(zip(episodes, predictions, strict=True), key=sureness)


def within_schema(episode: Episode, prediction: Prediction, schema: Schema) -> Prediction:
    """Removes each form that breaks the schema."""

    def kept(form: Any) -> Any:
        try:
            checked_form(schema, forms.dumps(form), episode.state)
        except InputError:
            return None
        return form

    return replace(prediction, states=list(map(kept, prediction.states)))
