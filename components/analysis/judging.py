"""Decides which turns of one prediction are right, whatever form the prediction takes."""

import functools
from collections.abc import Callable
from itertools import zip_longest
from typing import Any, NamedTuple, TypeVar

import numpy as np

from worldstep.data.episode import NO_STATE, Episode, Prediction
from worldstep.data.errors import InputError
from worldstep.data.formats.fields import typed
from worldstep.data.worlds.base import World
from worldstep.data.worlds.readable import canonical_in_any_spelling
from worldstep.data.worlds.spelling import State

T = TypeVar("T")
Verdicts = tuple[bool | None, ...]  # for each turn; None where the gold is not known


class Judgement(NamedTuple):
    verdicts: Verdicts
    fault: str  # "missing", "unparsable", "without_actions" or ""
    first_wrong_action: int | None = None  # from 1, in the first wrong turn, if actions are scored

    @property
    def right(self) -> bool:
        return True in self.verdicts and False not in self.verdicts


def judge(world: World, episode: Episode, prediction: Prediction | None) -> Judgement:
    golds = getattr(episode, world.scored_by)
    if prediction is not None and getattr(prediction, world.scored_by) == golds:
        return Judgement(tuple(None if gold is None else True for gold in golds), "")
    read: Callable[..., list[Any]]
    read = predicted_states if world.scored_by == "states" else predicted_actions
    guesses = read(world, episode, prediction or Prediction(episode.id))
    # Episodes that were built by hand may not be in the canonical spelling either.
    golds = read(world, episode, gold_of(episode))
    known = [gold is not None for gold in getattr(episode, world.scored_by)]
    pairs = list(zip(known, golds, guesses, strict=True))
    verdicts = tuple(guess is not None and guess == gold if k else None for k, gold, guess in pairs)
    if prediction is None:
        return Judgement(verdicts, "missing")
    if world.scored_by == "actions" and not prediction.actions and has_states(prediction):
        return Judgement(verdicts, "without_actions")
    if any(k and guess is None for k, _, guess in pairs):
        return Judgement(verdicts, "unparsable")
    if world.scored_by == "actions" and False in verdicts:
        _, gold, guess = pairs[verdicts.index(False)]
        differing = (
            at for at, (a, b) in enumerate(zip_longest(gold or (), guess or ()), start=1) if a != b
        )
        return Judgement(verdicts, "", next(differing))
    return Judgement(verdicts, "")


def gold_of(episode: Episode) -> Prediction:
    actions: list[Any] = episode.actions  # a turn may be None, as in a prediction that was read
    return Prediction(episode.id, episode.states, actions)


def has_states(prediction: Prediction) -> bool:
    return any(state not in (None, NO_STATE) for state in prediction.states)


def why_unparsable(world: World, episode: Episode, prediction: Prediction) -> str:
    by_states = world.scored_by == "states" and has_states(prediction)
    answers: list[Any] = prediction.states if by_states else _action_turns(episode, prediction)
    if len(answers) != len(episode.instructions):
        counts = f"{len(answers)} answers for {len(episode.instructions)} turns"
        return f"{counts}; write null for a turn that has none"
    for turn, answer in enumerate(answers, start=1):
        try:
            (_state if by_states else _actions)(world, answer)
        except InputError as error:
            return f"turn {turn}: {error}"
    return "an action is not legal"


def predicted_states(world: World, episode: Episode, prediction: Prediction) -> list[str | None]:
    """Each turn's state, or None. Where the prediction gives no states, its actions are played."""
    if has_states(prediction):
        return _each_turn(prediction.states, episode, lambda text: _state(world, text))
    played = play(world, episode.state, predicted_actions(world, episode, prediction))
    return [None if states is None else world.format(states[-1]) for states in played]


def predicted_actions(
    world: World, episode: Episode, prediction: Prediction
) -> list[list[str] | None]:
    turns = _action_turns(episode, prediction)
    return _each_turn(turns, episode, lambda names: _actions(world, names))


def _action_turns(episode: Episode, prediction: Prediction) -> list[Any]:
    turns: list[Any] = prediction.actions or []
    if turns and len(episode.instructions) == 1 and all(isinstance(name, str) for name in turns):
        return [turns]  # one turn's actions, without the list around them
    return turns


def play(world: World, start: str, turns: list[list[str] | None]) -> list[list[State] | None]:
    """Each turn's states, from its first. None from a turn that is unknown or illegal, onwards."""
    played: list[list[State] | None] = []
    state = world.parse(start)[None]
    for names in turns:
        if names is None:
            break
        states = [state[0]]
        for action in map(world.action_id, names):
            if not world.legal(state)[0, action]:
                return played + [None] * (len(turns) - len(played))
            state = world.apply(state, np.array([action], np.int32))
            states.append(state[0])
        played.append(states)
    return played + [None] * (len(turns) - len(played))


def _each_turn(written: list[Any], episode: Episode, parse: Callable[[Any], T]) -> list[T | None]:
    """With more answers than turns, there is no telling which is for which."""
    found: list[T | None] = [None] * len(episode.instructions)
    for turn, answer in enumerate(written if len(written) <= len(found) else ()):
        try:
            found[turn] = parse(answer)
        except InputError:
            continue
    return found


def _state(world: World, text: Any) -> str:
    return canonical_in_any_spelling(world, typed(text, str, "a state"))


def _actions(world: World, names: Any) -> list[str]:
    try:
        joined = names if isinstance(names, str) else ",".join(typed(names, list, "a turn"))
    except TypeError:
        raise InputError("an action is not text") from None
    return _split_actions(world, joined)


@functools.lru_cache(maxsize=2**12)
def _split_actions(world: World, joined: str) -> list[str]:
    names = (name for name in joined.split(",") if name.strip())
    return [world.action_names[world.action_id(name)] for name in names]
