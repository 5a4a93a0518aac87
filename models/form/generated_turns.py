"""Adds the turns that people type and that chat logs have too few of."""

import random
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from worldstep.data.episode import Episode
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.form.schema import FormField
from worldstep.models.form.ontology import Ontology, spoken_name, turns_of
from worldstep.models.form.updates import with_value

# fmt: off
_SMALL_TALK = (
    "hello", "hi there!", "Good morning.", "how are you today?", "one moment please",
    "sorry, I was on the phone", "are you still there?", "lovely weather, isn't it?",
    "Are you a real person?", "let me think", "hang on, someone is at the door", "haha",
    "What is your name?", "it has been a long week", "my battery is nearly flat", "hmm",
    "Did you watch the match last night?", "tell me a joke", "sorry, my connection is slow",
    "what's the weather like?", "my dog keeps barking", "I need to find my glasses",
    "you have been very patient", "What time is it where you are?", "asdf", "I love this song",
    "I don't understand", "my sister says hello", "Do you like music?", "I hate the rain",
)
_NEUTRAL = ("", "", "", "OK.", "Anything else?", "Sure.", "Got it, thank you.", "Is that all?")
_QUESTIONS = ("What {field} would you like?", "Which {field}?", "And the {field}?")
_ANSWERS = ("{new}", "{new}", "{new} please", "I'd like {new}", "let's say {new}", "maybe {new}")
_NAMING = (
    "change the {field} to {new}", "make the {field} {new}", "the {field} should be {new}",
    "I'd like {new} {field}", "actually make it {new} {field}", "{field}: {new}",
    "can I have {new} {field} instead?", "for the {field}, {new}",
)
_CORRECTING = (
    "not {old}, {new}", "{new} instead of {old}", "I don't want {old}, I want {new}",
    "{new}, not {old}", "change {old} to {new}", "sorry, I meant {new} rather than {old}",
)
# These name no field, so they are only for a value that no other field has.
_BARE = (
    "how about {new} instead?", "what about the {new}?", "actually, {new}", "make it {new}",
    "I'd prefer {new}", "something {new}", "no wait, {new}", "try the {new} instead",
    "on second thoughts, {new}", "I changed my mind, {new} please", "{new}",
)
_CLEARING = ("remove the {field}", "please clear the {field}", "leave the {field} blank")
# fmt: on


class TurnWriter:
    """`renamed` returns an invented value in the place of a known one, or that value itself."""

    def __init__(
        self, ontology: Ontology, draw: random.Random, renamed: Callable[[FormField, Any], Any]
    ) -> None:
        self._draw, self._renamed = draw, renamed
        spoken = {
            field: [
                ontology.value_of(field, [value.text])
                for value in ontology.values[field.path]
                if 2 * value.unspoken <= value.conversations
            ]
            for field in ontology.schema.fields
            if not field.many and field.kind != "boolean"
        }
        self._values = {field: values for field, values in spoken.items() if values}
        known = (value.text for values in ontology.values.values() for value in values)
        self._owners = Counter(map(forms.normalised, known))

    def with_small_talk(self, episode: Episode) -> Episode:
        """The new turn is labelled only if the one before it is."""
        draw, turns = self._draw, turns_of(episode)
        at = draw.randrange(len(turns) + 1)
        heard = turns[at][0] if at < len(turns) and draw.random() < 0.6 else draw.choice(_NEUTRAL)
        return _with_turn(
            episode, at, heard, draw.choice(_SMALL_TALK), [episode.state, *episode.states][at]
        )

    def with_change_of_mind(self, episode: Episode) -> Episode:
        """Adds a last turn that sets, changes or clears one field."""
        if not self._values or (last := episode.states[-1]) is None:
            return episode
        draw, form = self._draw, forms.loads(last)
        values = forms.flatten(form)
        field = draw.choices([*self._values], [1 + 3 * (f.path in values) for f in self._values])[0]
        known, old = draw.choice(self._values[field]), values.get(field.path)
        new = self._renamed(field, known)
        if forms.normalised(new) == forms.normalised(old):
            return episode

        kinds: list[tuple[str, ...]] = [_ANSWERS, _NAMING]
        if new == known and self._owners[forms.normalised(known)] == 1:
            kinds += [_BARE] * 2
        if (
            old is not None
            and [*map(forms.normalised, values.values())].count(forms.normalised(old)) == 1
        ):
            kinds += [_CORRECTING]
        kind = _CLEARING if old is not None and draw.random() < 0.06 else draw.choice(kinds)
        words = {"field": spoken_name(field), "new": forms.spelt(new), "old": old}
        heard, said = (
            draw.choice(texts).format(**words)
            for texts in (_QUESTIONS if kind is _ANSWERS else _NEUTRAL, kind)
        )
        state = forms.dumps(with_value(form, field.path, None if kind is _CLEARING else new))
        longer = _with_turn(episode, len(episode.states), heard, said, state)
        for spellings in longer.spellings[-1:]:
            spellings.pop(field.path, None)
        return longer


def _with_turn(episode: Episode, at: int, heard: str, said: str, state: str | None) -> Episode:
    def with_one(items: list[Any], item: Any) -> list[Any]:
        return [*items[:at], item, *items[at:]]

    spellings = episode.spellings or [{} for _ in episode.states]
    return replace(
        episode,
        assistant=with_one([assistant for assistant, _ in turns_of(episode)], heard),
        instructions=with_one(episode.instructions, said),
        states=with_one(episode.states, state),
        spellings=with_one(spellings, dict([{}, *spellings][at])),
        actions=[],
    )
