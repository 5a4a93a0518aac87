"""Decides which turns of one cleaned prediction are right."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from worldstep.components.evaluation import form_scores
from worldstep.data.episode import Episode, Prediction
from worldstep.data.errors import InputError, excerpt
from worldstep.data.predictions.answers import READERS, Cleaned, clean, is_absent
from worldstep.data.predictions.replies import Unread
from worldstep.data.predictions.text_answers import clean_text
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.entries import VALUE, entries_of
from worldstep.data.worlds.form.world import FormWorld
from worldstep.data.worlds.layout import State

Verdicts = tuple[bool | None, ...]  # for each turn; None where the gold is not known


class Judgement(NamedTuple):
    verdicts: Verdicts
    fault: str  # "missing", "failed", "unparsable", "without_actions" or ""
    first_wrong_action: int | None = None  # from 1, in the first wrong turn, if actions are scored
    unparsed: int = 0  # the known turns that have an answer, but not one that parses
    unanswered: int = 0  # those that have none
    partial: float = 0.0  # the share of right slots in each wrong state, summed

    @property
    def right(self) -> bool:
        return True in self.verdicts and False not in self.verdicts


def assess(
    world: BaseWorld, episode: Episode, given: Prediction | None
) -> tuple[Cleaned, Judgement]:
    """Cleans a prediction as it was written, and judges it."""
    if given is None:
        verdicts = tuple(None if x is None else False for x in getattr(episode, world.scored_by))
        missing = Judgement(verdicts, "missing", unanswered=verdicts.count(False))
        return Cleaned(Prediction(episode.id), {}), missing
    as_lists = all(isinstance(x, list) for x in (given.states, given.actions or []))
    if as_lists and getattr(given, world.scored_by) == getattr(episode, world.scored_by):
        found = Cleaned(given, {})
    elif isinstance(world, World):
        found = clean(world, len(episode.instructions), given)
    else:
        found = clean_text(world, episode, given)
    judged = judge(world, episode, found.prediction)
    if (
        judged.right
        and world.scored_by == "states"
        and has_states(found.prediction)
        and found.prediction.actions
    ):
        # Right states beside actions that miss them are a copy of the gold, and not the answer.
        acted, by_actions = assess(world, episode, replace(found.prediction, states=[]))
        if not by_actions.right and None not in predicted_actions(world, episode, acted.prediction):
            return acted, by_actions
    return found, judged


def judge(world: BaseWorld, episode: Episode, prediction: Prediction) -> Judgement:
    """Compares a prediction with the gold, by states or by actions as the world is scored."""
    known = [gold is not None for gold in getattr(episode, world.scored_by)]
    if getattr(prediction, world.scored_by) == getattr(episode, world.scored_by):
        return Judgement(tuple(is_known or None for is_known in known), "")

    read = predicted_states if world.scored_by == "states" else predicted_actions
    guesses: list[Any] = read(world, episode, prediction)
    # The gold is read too, as episodes that were built by hand may be spelled in any way.
    golds: list[Any] = read(world, episode, gold_of(episode))
    partial = 0.0
    if isinstance(world, FormWorld):
        guesses = form_scores.respelled(episode, guesses)
    if world.scored_by == "states":
        guesses, golds = ([s and world.comparable(s) for s in each] for each in (guesses, golds))
        wrong = (p for p in zip(guesses, golds, strict=True) if None not in p and p[0] != p[1])
        partial = sum(_slots_right(world, *pair) for pair in wrong)
    verdicts = tuple(
        guess is not None and guess == gold if is_known else None
        for is_known, gold, guess in zip(known, golds, guesses, strict=True)
    )
    if world.scored_by == "actions" and not prediction.actions and has_states(prediction):
        return Judgement(verdicts, "without_actions", unanswered=sum(known))
    if unread := [turn for turn, guess in enumerate(guesses) if known[turn] and guess is None]:
        answers = judged_answers(world, episode, prediction)
        failures = sum(bool(getattr(answers[turn], "error", None)) for turn in unread)
        if _were_left_out(world, episode, prediction, unread):
            return Judgement(verdicts, "missing", None, 0, len(unread), partial)
        fault = "failed" if failures else "unparsable"
        return Judgement(verdicts, fault, None, len(unread) - failures, failures, partial)
    if world.scored_by == "actions" and False in verdicts:
        turn = verdicts.index(False)
        pairs = enumerate(zip_longest(golds[turn] or (), guesses[turn]), start=1)
        return Judgement(verdicts, "", next(at for at, (one, other) in pairs if one != other))
    return Judgement(verdicts, "", partial=partial)


def judged_answers(world: BaseWorld, episode: Episode, prediction: Prediction) -> list[Any]:
    """Returns what was written for each turn or, if that cannot be told, all of it for each."""
    _, answers = _judged_answers(world, prediction)
    turns = len(episode.instructions)
    return (
        answers if len(answers) == turns else [answers[0] if len(answers) == 1 else answers] * turns
    )


def _slots_right(world: BaseWorld, guess: str, gold: str) -> float:
    """Returns the share of right slots or, of text, of the keys in either whose entry is right."""
    if isinstance(world, World):
        one, other = world.parse(guess), world.parse(gold)
        return float((one == other).all(axis=1).mean()) if one.shape == other.shape else 0.0
    if isinstance(world, FormWorld):
        return form_scores.share_right(guess, gold)
    entries, others = (set(entries_of(text) or ()) for text in (guess, gold))
    keys = {re.sub(VALUE, "", entry, count=1) for entry in entries | others}
    return len(entries & others) / max(1, len(keys))


def gold_of(episode: Episode) -> Prediction:
    actions: list[Any] = episode.actions  # a turn may be None, as in a prediction that was read
    return Prediction(episode.id, episode.states, actions)


def has_states(prediction: Prediction) -> bool:
    return not all(map(is_absent, prediction.states))


def why_unread(world: BaseWorld, episode: Episode, prediction: Prediction) -> str:
    kind, answers = _judged_answers(world, prediction)
    if len(answers) != len(episode.instructions):
        counts = f"{len(answers)} answers for {len(episode.instructions)} turns"
        return f"{counts}; write null for a turn that has none"
    failures_first = sorted(enumerate(answers, 1), key=lambda x: not getattr(x[1], "error", None))
    for turn, answer in failures_first:
        if isinstance(answer, Unread):
            cause = f"the reply {excerpt(answer.text)} holds no usable answer"
            if answer.error:
                cause = str(answer.error) + f" ({excerpt(answer.text)})" * bool(answer.text)
            return f"turn {turn}: {cause}"
        try:
            if not is_absent(answer):
                READERS[kind](world, answer)
        except InputError as error:
            return f"turn {turn}: {error}"
    return "an action is not legal" if kind == "actions" else "the model wrote no valid state"


def predicted_states(
    world: BaseWorld, episode: Episode, prediction: Prediction
) -> list[str | None]:
    """Returns each turn's state, or None. If the prediction has none, its actions are replayed."""
    if has_states(prediction) or not isinstance(world, World):
        return _read_turns(world, episode, "states", prediction.states)
    states: list[str | None] = [None] * len(episode.instructions)
    steps = replay_actions(world, episode.state, predicted_actions(world, episode, prediction))
    for turn, state, is_last in steps:
        if is_last:
            states[turn] = world.format(state)
    return states


def predicted_actions(
    world: BaseWorld, episode: Episode, prediction: Prediction
) -> list[list[str] | None]:
    """Returns each turn's actions, or None where they are absent or do not parse."""
    return _read_turns(world, episode, "actions", prediction.actions or [])


def replay_actions(
    world: World, start: str, turns: list[list[str] | None]
) -> Iterator[tuple[int, State, bool]]:
    """Yields (turn, state, whether it ends the turn), from each turn's first state to its last.

    It stops at a turn that is unknown, or before an illegal action.
    """
    state = world.parse(start)[None]
    for turn, names in enumerate(turns):
        if names is None:
            return
        yield turn, state[0], not names
        for taken, action in enumerate(map(world.action_id, names), start=1):
            if not world.legal(state)[0, action]:
                return
            state = world.apply(state, np.array([action], np.int32))
            yield turn, state[0], taken == len(names)


def _judged_answers(world: BaseWorld, prediction: Prediction) -> tuple[str, list[Any]]:
    if world.scored_by == "states" and (has_states(prediction) or not prediction.actions):
        return "states", prediction.states
    return "actions", prediction.actions or []


def _were_left_out(
    world: BaseWorld, episode: Episode, prediction: Prediction, turns: list[int]
) -> bool:
    """Our own models write null, beside a confidence, where they produced no valid state."""
    _, answers = _judged_answers(world, prediction)
    if prediction.confidence or len(answers) != len(episode.instructions):
        return False
    return all(is_absent(answers[turn]) for turn in turns)


def _read_turns(world: BaseWorld, episode: Episode, kind: str, answers: list[Any]) -> list[Any]:
    found: list[Any] = [None] * len(episode.instructions)
    if len(answers) > len(found):  # there is no telling which is for which turn
        return found
    for turn, answer in enumerate(answers):
        try:
            found[turn] = READERS[kind](world, answer)
        except InputError:
            continue
    return found
