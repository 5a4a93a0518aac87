"""The episode that every reader and generator yields, and a model's prediction for it."""

from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from worldstep.data.errors import InputError, excerpt
from worldstep.data.worlds.form import forms

NO_STATE = "?"
SYNTHETIC = "synthetic"
FORM_WORLD = "form"

_FOR_EACH_TURN = ("states", "actions", "assistant", "spellings")


@dataclass(frozen=True)
class Episode:
    """A first state and instructions, with what is known of each turn.

    Attributes:
        id: Predictions are matched to the episode by this.
        world: The name of its world.
        state: The first state, as text. A form may be given as a dict, and is kept as JSON text.
        instructions: One instruction for each turn.
        states: The state after each turn, or None where it is not known.
        actions: The actions that carry out each turn, or None where they are not known.
        tags: Anything else. Scores are sliced by each tag.
        assistant: What the assistant said before each instruction, or nothing at all.
        spellings: For each turn, every right spelling of a form's value by the path of its field,
            or nothing at all.
        split: The split that a `split` key or column put it in, if any.
        unread: The keys that its file had and no reader used, if they are to be written back.
    """

    id: str
    world: str
    state: str
    instructions: list[str]
    states: list[str | None] = field(default_factory=list)
    actions: list[list[str] | None] = field(default_factory=list)
    tags: dict[str, Any] = field(default_factory=dict)
    origin: str = field(default="", compare=False, repr=False)  # "FILE, line N", for messages
    assistant: list[str] = field(default_factory=list)
    spellings: list[dict[str, list[str]]] = field(default_factory=list)
    split: str = ""
    unread: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "state", _as_text(self.state))
        if not isinstance(self.state, str):
            raise InputError(f"'state' must be text, not {excerpt(self.state)}")
        for name in ("instructions", *_FOR_EACH_TURN):
            value = getattr(self, name)
            if isinstance(value, str | bytes) or not hasattr(value, "__len__"):
                raise InputError(f"{name!r} must be a list, not {excerpt(value)}")
        turns = len(self.instructions)
        for name in _FOR_EACH_TURN:
            if (given := len(getattr(self, name))) not in (0, turns):
                raise InputError(f"{name!r} has {given} entries for {turns} instructions")
        for name in ("states", "actions"):
            if not len(getattr(self, name)):
                object.__setattr__(self, name, [None] * turns)
        if any(isinstance(state, dict) for state in self.states):
            object.__setattr__(self, "states", list(map(_as_text, self.states)))
        if self.spellings:
            # They give a state away, so a turn that loses its label loses them too.
            turn_by_turn = zip(self.spellings, self.states, strict=True)
            kept = [{} if state is None else each for each, state in turn_by_turn]
            object.__setattr__(self, "spellings", kept if any(kept) else [])

    @property
    def place(self) -> str:
        """Where the episode came from, for messages."""
        return self.origin or f"episode {self.id!r}"

    def to_json(self) -> dict[str, Any]:
        """Returns the episode as one line of an episodes file holds it."""
        first, *later = map(self._as_written, (self.state, *self.states))
        fields: dict[str, Any] = {"id": self.id, "world": self.world}
        if self.split:
            fields["split"] = self.split
        fields["state"] = first
        if self.assistant:
            fields["assistant"] = self.assistant
        fields["instructions"] = self.instructions
        if any(state is not None for state in later):
            fields["states"] = later
        if self.spellings:
            fields["spellings"] = self.spellings
        if any(actions is not None for actions in self.actions):
            fields["actions"] = self.actions
        if self.tags:
            fields["tags"] = self.tags
        return fields | {key: value for key, value in self.unread.items() if key not in fields}

    def _as_written(self, state: str | None) -> Any:
        if self.world != FORM_WORLD or state is None:
            return state
        return forms.loads(state or "{}")

    def _repr_html_(self) -> str:
        return _as_html(self, self.instructions, self.states, self.actions)


@dataclass(frozen=True)
class Prediction:
    """A model's answers for one episode.

    Attributes:
        id: The episode's id.
        states: The state after each turn, or None where the model gave no valid state. A form is
            a dict, and any other state is text.
        actions: The actions taken in each turn, or None if the model does not act.
        confidence: The model's probability for each turn's answer.
        abstained: Whether each turn was left undone because the model could not follow it.
        unknown_words: The words of each instruction that the model does not know.
        changes: For each turn, the fields of a form that it changed. Each has `field`, `value`,
            `confidence` and `evidence`.
        reasons: For each turn, a sentence that says why it was left undone, if it was.
    """

    id: str
    states: list[Any] = field(default_factory=list)
    actions: list[list[str]] | None = None
    confidence: list[float] | None = None
    abstained: list[bool] | None = None
    unknown_words: list[list[str]] | None = field(default=None, compare=False)
    changes: list[list[dict[str, Any]]] | None = None
    reasons: list[str | None] | None = field(default=None, compare=False)

    def to_json(self) -> dict[str, Any]:
        """Returns the prediction as one line of a predictions file holds it."""
        values = {name: getattr(self, name) for name in self.__dataclass_fields__}
        if not any(self.unknown_words or ()):
            del values["unknown_words"]
        return {name: value for name, value in values.items() if value is not None}

    def answering(self, episode: Episode) -> "Prediction":
        """Remembers the episode, so that a notebook can draw the two together."""
        object.__setattr__(self, "_episode", episode)
        return self

    def _repr_html_(self) -> str | None:
        if (episode := getattr(self, "_episode", None)) is None:
            return None
        sure = [f" (confidence {value:.2f})" for value in self.confidence or ()]
        captions = map("".join, zip_longest(episode.instructions, sure, fillvalue=""))
        actions = [None] * len(self.states) if self.actions is None else self.actions
        return _as_html(episode, list(captions), list(map(_as_text, self.states)), actions)


def _as_text(state: Any) -> Any:
    return forms.dumps(state) if isinstance(state, dict) else state


def _as_html(episode: Episode, captions: list[str], states: Any, actions: Any) -> str:
    from worldstep.data.notebook import story_html
    from worldstep.data.worlds.registry import LOADED

    world = LOADED.get(episode.world)
    return story_html(world, episode.state, captions, states, actions, episode.assistant)
