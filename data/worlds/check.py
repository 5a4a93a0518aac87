"""Checks a world against what the rest of worldstep relies on, by playing it at random."""

import contextlib
from collections import Counter
from collections.abc import Iterator

import numpy as np

from worldstep.data.errors import InputError, WorldstepError
from worldstep.data.pictures.drawing import PALETTE
from worldstep.data.worlds.base import World
from worldstep.data.worlds.layout import Grid, State
from worldstep.data.worlds.registry import check_declared, get_world

_GAMES, _STEPS = 16, 24


def check_world(world: World | str, *, seed: int = 0) -> None:
    """Raises `InputError` at the first fault, with a state and an action that show it.

    `world` is an instance, or `module:Class`. The last checks import TensorFlow.

    Example:
        >>> class Broken(type(worldstep.get_world("tangrams"))):
        ...     name, example_state = "broken", "1:square"
        >>> worldstep.check_world(Broken())
        Traceback (most recent call last):
        worldstep.data.errors.InputError: ...1:square...
    """
    given = get_world(world) if isinstance(world, str) else world
    played = check_declared(given, type(given).__name__)
    with _checking(played, "its declarations"):
        _declarations(played)
    with _checking(played, "its rules, on NumPy arrays"):
        states, actions, results = _play(played, np.random.default_rng(seed))
        _row_by_row(played, states, actions, results)
    with _checking(played, "its symmetries"):
        _symmetries(played, states)
    with _checking(played, "its drawing"):
        colours = {g.colour for s in results[::8] for row in played.draw(s) for c in row for g in c}
        _require(colours <= {None, *PALETTE}, f"a colour is not one of {', '.join(PALETTE)}")
    with _checking(played, "its rules, on tensors under XLA"):
        _in_a_graph(played, states, actions, results)


@contextlib.contextmanager
def _checking(world: World, what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the world is the user's code, and may raise anything
        own = isinstance(error, WorldstepError)
        cause = error if own else f"{type(error).__name__}: {error}"
        raise InputError(f"{world.name} fails a check of {what}: {cause}") from (
            None if own else error
        )


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise InputError(fault)


def _declarations(world: World) -> None:
    layout, fields = world.layout, world.fields
    width = layout.width + 2 * isinstance(layout, Grid)
    _require(width == len(fields), f"the layout has {width} fields, and the world {len(fields)}")
    for word, contents in layout.words.items():
        _require(
            word == word.lower() and [word] == word.split(), f"{word!r} is not one lower-case word"
        )
        fits = all(0 <= n <= len(f.values) for n, f in zip(contents, fields, strict=False))
        _require(fits and len(contents) == layout.width, f"{word!r} does not fit the fields")
    slots = len(world.parse(world.example_state))
    for action in world.moves:
        _require(len(action.slots) <= 2, f"'{action}' has more than two slots")
        _require(all(0 <= slot < slots for slot in action.slots), f"'{action}' names no slot")
        _require("," not in str(action), f"'{action}' has a comma, which separates actions")
        _require(action.field in (None, *(f.name for f in fields)), f"'{action}' names no field")
    name, count = Counter(world.action_names).most_common(1)[0]
    _require(count == 1, f"{count} actions are written {name!r}; give each a value_text")
    values = {value for field in fields for value in field.values}
    for value in (value for group in world.symmetries for value in group):
        _require(value in values, f"the symmetries name {value!r}, which no field has")


def _play(world: World, rng: np.random.Generator) -> tuple[State, State, State]:
    state = np.repeat(world.parse(world.example_state)[None], _GAMES, axis=0)
    steps = []
    for _ in range(_STEPS):
        before, legal = state.copy(), world.legal(state)
        _require(legal.shape == (_GAMES, len(world.actions)), "`allows` must give [batch, moves]")
        action = (legal * rng.random(legal.shape)).argmax(axis=1).astype(np.int32)
        after = world.apply(state, action)
        _require(np.array_equal(before, state), "the rules change the state that they are given")
        _require(after.shape == state.shape, "`transition` must keep the state's shape")
        steps.append((state, action, after))
        state = after
    states, actions, results = (np.concatenate(parts) for parts in zip(*steps, strict=True))
    _require(np.any(states != results), "no action changes the example state")
    return states, actions, results


def _row_by_row(world: World, states: State, actions: State, results: State) -> None:
    for state, action, result in zip(states, actions, results, strict=True):
        try:
            spelled = np.array_equal(world.parse(world.format(result)), result)
        except (KeyError, InputError):
            spelled = False
        case = _case(world, state, action)
        _require(spelled, f"{case} gives {result.tolist()}, which is not a valid state")
        alone = world.apply(state[None], action[None])[0]
        _require(np.array_equal(alone, result), f"{case} depends on the other rows of its batch")


def _symmetries(world: World, states: State) -> None:
    """Checks that renaming or reversing a state commutes with acting in it."""
    renamings = [dict(zip(g, (*g[1:], g[0]), strict=True)) for g in world.symmetries]

    def renamed(rows: State, names: dict[str, str]) -> State:
        tables = [
            np.array([0, *(1 + f.values.index(names.get(v, v)) for v in f.values)], np.int32)
            for f in world.fields
        ]
        return np.stack([table[rows[..., i]] for i, table in enumerate(tables)], axis=-1)

    def outcomes(rows: State) -> set[bytes]:
        return {row.tobytes() for row in rows}

    for state in states[::16, None]:
        reached, text = world.successors(state)[2], world.format(state[0])
        for names in renamings:
            same = outcomes(world.successors(renamed(state, names))[2]) == outcomes(
                renamed(reached, names)
            )
            _require(same, f"in {text!r}, the rules tell {', '.join(names)} apart")
        if world.mirror_words:
            same = outcomes(world.successors(state[:, ::-1])[2]) == outcomes(reached[:, ::-1])
            _require(same, f"in {text!r}, the rules differ in the reversed row")


def _in_a_graph(world: World, states: State, actions: State, results: State) -> None:
    import tensorflow as tf

    from worldstep.data.worlds.codecs.graph import graph_codec

    @tf.function(jit_compile=True, autograph=False)
    def rules(state: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, ...]:
        return world.legal(state), world.apply(state, action), world.valid(state)

    legal, after, valid = (x.numpy() for x in rules(states, actions))
    differs = np.any(legal != world.legal(states), axis=1) | np.any(after != results, axis=(1, 2))
    for row in np.flatnonzero(differs | ~valid)[:1]:
        raise InputError(f"{_case(world, states[row], actions[row])} differs from NumPy's result")
    texts = [world.format(state) for state in states]
    parsed, valid = graph_codec(world).parse(tf.constant(texts), states.shape[1])
    for row in np.flatnonzero(np.any(parsed.numpy() != states, axis=(1, 2)) | ~valid.numpy())[:1]:
        raise InputError(f"an export could not read {texts[row]!r}")


def _case(world: World, state: State, action: int) -> str:
    return f"{world.action_names[action]!r} in {world.format(state)!r}"
