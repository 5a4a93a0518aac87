"""Decides which turns of one cleaned prediction are right."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from worldstep.components.evaluation.form_scores import respelled
from worldstep.data.episode import Episode, Prediction
from worldstep.data.errors import InputError
from worldstep.data.predictions.answers import READERS, Cleaned, Unread, clean, is_absent
from worldstep.data.predictions.text_answers import clean_text
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.layout import State

Verdicts = tuple[bool | None, ...]  # for each turn; None where the gold is not known


class Judgement(NamedTuple):
    verdicts: Verdicts
    guesses: Sequence[Any]  # each turn's answer as `read_turns` gives it
    fault: str = ""  # "missing", "failed", "unparsable" or "without_actions"
    first_wrong_action: int | None = None  # from 1, in the first wrong turn, if actions are scored
    unparsed: int = 0  # the known turns that have an answer, but not one that parses
    unanswered: int = 0  # those that have none
    partial: float = 0.0  # the share of right slots in each wrong state, summed

    @property
    def right(self) -> bool:
        return True in self.verdicts and False not in self.verdicts


def assess(world: BaseWorld, episode: Episode, given: Prediction) -> tuple[Cleaned, Judgement]:
    """Cleans a prediction as it was written, and judges it."""
    as_lists = all(isinstance(x, list) for x in (given.states, given.actions or []))
    if as_lists and getattr(given, world.scored_by) == getattr(episode, world.scored_by):
        found = Cleaned(given, {})
    elif isinstance(world, World):
        found = clean(world, len(episode.instructions), given)
    else:
        found = clean_text(world, episode, given)
    judged, answer = judge(world, episode, found.prediction), found.prediction
    if judged.right and world.scored_by == "states" and answer.actions and has_states(answer):
        # Right states beside actions that miss them are a copy of the gold, and not the answer.
        acted, by_actions = assess(world, episode, replace(answer, states=[]))
        names = read_turns(world, episode, acted.prediction, "actions")
        if not by_actions.right and all(isinstance(each, list) for each in names):
            return acted, by_actions
    return found, judged


def judge(world: BaseWorld, episode: Episode, prediction: Prediction) -> Judgement:
    """Compares a prediction with the gold, by states or by actions as the world is scored."""
    kind, known = world.scored_by, [gold is not None for gold in getattr(episode, world.scored_by)]
    if (guesses := getattr(prediction, kind)) == getattr(episode, kind):
        return Judgement(tuple(is_known or None for is_known in known), guesses)

    # The gold is read too, as episodes that were built by hand may be spelled in any way.
    guesses, golds = (read_turns(world, episode, x, kind) for x in (prediction, gold_of(episode)))
    rights, partial = [is_read(x) and x == y for x, y in zip(guesses, golds, strict=True)], 0.0
    for turn, (guess, gold) in enumerate(zip(guesses, golds, strict=True)):
        if isinstance(guess, str) and isinstance(gold, str) and guess != gold:
            one, other = world.comparable(respelled(episode, turn, guess)), world.comparable(gold)
            rights[turn] = one == other
            partial += 0 if one == other else world.agreement(one, other)
    verdicts = tuple(x if is_known else None for x, is_known in zip(rights, known, strict=True))
    judged = Judgement(verdicts, guesses, partial=partial)

    if kind == "actions" and not prediction.actions and has_states(prediction):
        return judged._replace(fault="without_actions", unanswered=sum(known))
    if unread := [x for turn, x in enumerate(guesses) if known[turn] and not is_read(x)]:
        # Our own models write null, beside a confidence, where they produced no valid state.
        if not any(unread) and not prediction.confidence:
            return judged._replace(fault="missing", unanswered=len(unread))
        failures = sum(x.failed for x in unread if x)
        fault = "failed" if failures else "unparsable"
        return judged._replace(fault=fault, unparsed=len(unread) - failures, unanswered=failures)
    if kind == "actions" and False in verdicts:
        guess, gold = guesses[turn := verdicts.index(False)], golds[turn]
        pairs = enumerate(zip_longest(gold if is_read(gold) else (), guess), start=1)
        return judged._replace(first_wrong_action=next(at for at, (x, y) in pairs if x != y))
    return judged


def read_turns(world: BaseWorld, episode: Episode, prediction: Prediction, kind: str) -> list[Any]:
    """Returns each turn's state or actions in their official spelling, or None, or `Unread`.

    A prediction that has no states has its actions replayed to find them.
    """
    answers, turns = getattr(prediction, kind) or [], len(episode.instructions)
    only_acts = kind == "states" and prediction.actions and not has_states(prediction)
    if only_acts and isinstance(world, World):
        actions = read_turns(world, episode, prediction, "actions")
        found = [Unread(x, "an action is not legal") if is_read(x) else x for x in actions]
        for turn, state, is_last in replay_actions(world, episode.state, actions):
            found[turn] = world.format(state) if is_last else found[turn]
        return found
    whole = answers[0] if len(answers) == 1 else answers
    cause = f"{len(answers)} answers for {turns} turns; write null for a turn that has none"
    found = [whole if isinstance(whole, Unread) else Unread(whole, cause)] * turns
    # With too many, there is no telling which is for which turn.
    for turn, answer in enumerate(answers if len(answers) <= turns else ()):
        try:
            answer = None if is_absent(answer) else answer
            found[turn] = READERS[kind](world, answer) if is_read(answer) else answer
        except InputError as error:
            found[turn] = Unread(answer, str(error))
    return found


def is_read(answer: Any) -> bool:
    return not isinstance(answer, Unread | None)


def gold_of(episode: Episode) -> Prediction:
    actions: list[Any] = episode.actions  # a turn may be None, as in a prediction that was read
    return Prediction(episode.id, episode.states, actions)


def has_states(prediction: Prediction) -> bool:
    return not all(map(is_absent, prediction.states))


def replay_actions(world: World, start: str, turns: list[Any]) -> Iterator[tuple[int, State, bool]]:
    """Yields (turn, state, whether it ends the turn), from each turn's first state to its last.

    It stops at a turn that is unknown, or before an illegal action.
    """
    state = world.parse(start)[None]
    for turn, names in enumerate(turns):
        if not is_read(names):
            return
        yield turn, state[0], not names
        for taken, action in enumerate(map(world.action_id, names), start=1):
            if not world.legal(state)[0, action]:
                return
            state = world.apply(state, np.array([action], np.int32))
            yield turn, state[0], taken == len(names)
