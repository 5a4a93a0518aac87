"""Replays episodes through their world, to fill in the actions and states within each turn."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from worldstep.data.episode import Episode
from worldstep.data.errors import InputError, located
from worldstep.data.utils.limits import MAX_RECORD_VALUES, at_most
from worldstep.data.worlds.arrays import pick
from worldstep.data.worlds.base import END, BaseWorld, World, acts_once, slots_in
from worldstep.data.worlds.layout import Grid, State

T = TypeVar("T")

_CELLS_AT_ONCE = 2**22  # bounds the memory of one batch of replayed states
_VALUES_IN_A_GROUP, _EPISODES_IN_A_GROUP = 2**24, 4096


@dataclass
class Trace:
    """An episode as integers. Each list has None where the turn's value is not known."""

    episode: Episode
    states: list[Any]  # the first, then the one after each turn; text in a world without rules
    actions: list[list[int] | None]
    steps: list[State | None]  # [actions, slots, fields]: the state after each action


def chunked(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yields lists of `size` items, and then a shorter one."""
    return chunked_by_cost(items, lambda _: 1, size)


def chunked_by_cost(items: Iterable[T], cost: Callable[[T], int], most: int) -> Iterator[list[T]]:
    """Yields lists that end with the item that brings their cost to `most`.

    If reading an item raises `InputError`, the items before it are yielded first.
    """
    chunk: list[T] = []
    total = 0
    try:
        for item in items:
            chunk.append(item)
            total += cost(item)
            if total >= most:
                yield chunk
                chunk, total = [], 0
    except InputError:
        if chunk:
            yield chunk
        raise
    if chunk:
        yield chunk


def replay_groups(
    world: BaseWorld, episodes: Iterable[Episode], keep_steps: bool = False
) -> Iterator[list[Episode]]:
    """Groups episodes so that the replayed states of one group fit in a bounded memory."""

    def cost(episode: Episode) -> int:
        values = _replayed_values(world, episode, keep_steps)
        return max(values, _VALUES_IN_A_GROUP // _EPISODES_IN_A_GROUP)

    return chunked_by_cost(episodes, cost, _VALUES_IN_A_GROUP)


def with_states(world: BaseWorld, episodes: Iterable[Episode]) -> Iterator[Episode]:
    """Yields each episode with the states that its actions imply, up to the first bad one."""
    for group in replay_groups(world, episodes):
        try:
            traces: Iterable[Trace] = replay(world, group)
        except InputError:
            traces = (replay(world, [episode])[0] for episode in group)
        for trace in traces:
            yield replace(trace.episode, states=spelled_states(world, trace))


def spelled_states(world: BaseWorld, trace: Trace) -> list[str | None]:
    """Returns the state after each turn, as text."""
    if not isinstance(world, World):
        return trace.states[1:]
    return [None if state is None else world.format(state) for state in trace.states[1:]]


def replay(world: BaseWorld, episodes: Sequence[Episode], keep_steps: bool = False) -> list[Trace]:
    """Runs the given actions, and so learns the states that follow from them.

    The states within a turn are kept only with `keep_steps`, as they may take gigabytes.

    Actions that are illegal, or that miss a state given beside them, are an error. Those of a turn
    whose first state is not known cannot be run, and are dropped.
    """
    traces = [_parse(world, episode, keep_steps) for episode in episodes]
    if isinstance(world, World):
        for turn in range(max((len(trace.actions) for trace in traces), default=0)):
            _replay_turn(world, traces, turn, keep_steps)
    return traces


def infer_actions(world: BaseWorld, traces: Sequence[Trace]) -> int:
    """Finds the action between two known states, where a turn is at most one action.

    Returns how many transitions no action explains. Their actions stay unknown.
    """
    if not acts_once(world):
        return 0
    by_size: dict[int, list[tuple[Trace, int, State, State]]] = defaultdict(list)
    for trace in traces:
        for turn, (before, after) in enumerate(pairwise(trace.states)):
            if trace.actions[turn] is None and before is not None and after is not None:
                by_size[before.size].append((trace, turn, before, after))

    impossible = 0
    for size, group in by_size.items():
        for batch in chunked(group, max(1, _CELLS_AT_ONCE // (size * len(world.actions)))):
            rows, actions, results = world.successors(np.stack([item[2] for item in batch]))
            hits = (results == np.stack([item[3] for item in batch])[rows]).all(axis=(1, 2))
            # The first hit of each row wins. That is END where the state is unchanged.
            explained, first = np.unique(rows[hits], return_index=True)
            impossible += len(batch) - len(explained)
            for row, action in zip(explained.tolist(), actions[hits][first].tolist(), strict=True):
                trace, turn, _, after = batch[row]
                taken = [] if action == END else [action]
                trace.actions[turn], trace.steps[turn] = taken, after[None][: len(taken)]
    return impossible


def _replayed_values(world: BaseWorld, episode: Episode, keep_steps: bool) -> int:
    states = 1 + len(episode.instructions)
    if keep_steps:
        states += sum(len(actions or ()) for actions in episode.actions)
    fields = len(world.fields) if isinstance(world, World) else 1
    return states * slots_in(world, episode.state) * fields


def _parse(world: BaseWorld, episode: Episode, keep_steps: bool) -> Trace:
    try:
        if keep_steps:
            values = _replayed_values(world, episode, keep_steps)
            at_most(MAX_RECORD_VALUES, values, "the states after all its actions hold {} numbers")
        texts, turns = [episode.state, *episode.states], len(episode.instructions)
        if not isinstance(world, World):
            spelled = [None if text is None else world.canonical(text) for text in texts]
            return Trace(episode, spelled, [None] * turns, [None] * turns)
        states = [None if text is None else world.parse(text) for text in texts]
        sizes = {len(state) for state in states if state is not None}
        if len(sizes) > 1 and isinstance(world.layout, Grid):
            raise InputError("the grid changes size within the episode")
        actions = [
            None if names is None else [world.action_id(name) for name in names]
            for names in episode.actions
        ]
    except InputError as error:
        raise located(episode.place, error) from None
    return Trace(episode, states, actions, [None] * len(actions))


def _replay_turn(world: World, traces: Sequence[Trace], turn: int, keep_steps: bool) -> None:
    by_size: dict[int, list[tuple[Trace, State, list[int]]]] = defaultdict(list)
    for trace in traces:
        if turn < len(trace.actions):
            start, actions = trace.states[turn], trace.actions[turn]
            if start is None:
                trace.actions[turn] = None
            elif actions is not None:
                by_size[start.size].append((trace, start, actions))
    for size, group in by_size.items():
        group.sort(key=lambda item: -len(item[2]))
        states_kept = len(group[0][2]) + 1 if keep_steps else 1
        for batch in chunked(group, max(1, _CELLS_AT_ONCE // (size * states_kept))):
            _replay_batch(world, batch, turn, keep_steps)


def _replay_batch(
    world: World, batch: list[tuple[Trace, State, list[int]]], turn: int, keep_steps: bool
) -> None:
    """`batch` is longest first, so the rows that still act are always a prefix."""
    lengths = np.array([len(actions) for _, _, actions in batch])
    starts = np.cumsum(lengths) - lengths
    flat = np.array([action for _, _, actions in batch for action in actions], np.int32)
    latest = np.stack([start for _, start, _ in batch])  # [batch, slots, fields]
    steps = np.empty((len(flat) if keep_steps else 0, *latest.shape[1:]), np.int32)
    for step in range(lengths[0]):
        index = starts[lengths > step] + step
        state = latest[: len(index)]
        for row in np.flatnonzero(~pick(world.legal(state), flat[index]))[:1]:
            name = world.action_names[flat[index[row]]]
            cause = f"turn {turn + 1}: {name!r} is not legal in {world.format(state[row])!r}"
            raise located(batch[row][0].episode.place, cause)
        latest[: len(index)] = world.apply(state, flat[index])
        if keep_steps:
            steps[index] = latest[: len(index)]

    for (trace, _, actions), offset, reached in zip(batch, starts.tolist(), latest, strict=True):
        if keep_steps:
            trace.steps[turn] = steps[offset : offset + len(actions)]
        given = trace.states[turn + 1]
        if given is not None and not np.array_equal(given, reached):
            cause = f"turn {turn + 1}: its actions give {world.format(reached)!r}, not its state"
            raise located(trace.episode.place, cause)
        trace.states[turn + 1] = reached
