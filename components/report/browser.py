"""The data behind the report's browser: examples, as pictures after every action."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from worldstep.components.evaluation import judging
from worldstep.components.report.conversations import conversation
from worldstep.data.episode import Episode, Prediction
from worldstep.data.pictures.picture import Picture, Place
from worldstep.data.predictions.answers import Unread
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.form.world import FormWorld
from worldstep.data.worlds.layout import State

_CELLS_A_SIDE = 20_000  # of one example's pictures; a longer story shows only how its turns end
_MOST_TURNS = 50
_LONGEST_WRITTEN = 4_000  # characters of an answer's raw text

Step = dict[str, Any]


class Pictures:
    """Draws each distinct picture once, as indices into one list of distinct parts."""

    def __init__(self) -> None:
        self._parts: dict[str | Place, int] = {}
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._pictures: list[dict[str, Any]] = []

    def number(self, drawn: Picture, text: str) -> int:
        backdrop, places = (
            tuple(self._parts.setdefault(part, len(self._parts)) for part in parts)
            for parts in (drawn.backdrop, drawn.places)
        )
        if (text, backdrop) not in self._numbers:
            self._numbers[text, backdrop] = len(self._pictures)
            size = drawn.width, drawn.height
            self._pictures.append(
                {"text": text, "size": size, "backdrop": backdrop, "places": places}
            )
        return self._numbers[text, backdrop]

    def to_json(self) -> dict[str, Any]:
        return {"parts": list(self._parts), "pictures": self._pictures}


def browser_data(world: BaseWorld, examples: dict[str, Iterable[dict[str, Any]]]) -> dict[str, Any]:
    """Returns the data for the page's script. `examples` has episodes and predictions by split."""
    pictures = Pictures()
    shown: list[dict[str, Any]] = [
        {"split": split, "number": number} | _example(world, pictures, item)
        for split, items in examples.items()
        for number, item in enumerate(items)
    ]
    shown.sort(key=lambda example: example["right"])
    return {"examples": shown, "by_actions": world.scored_by == "actions"} | pictures.to_json()


def _example(world: BaseWorld, pictures: Pictures, item: dict[str, Any]) -> dict[str, Any]:
    episode = Episode(**item["episode"])
    given = Prediction(**item["prediction"])
    (prediction, changes), judged = judging.assess(world, episode, given)
    written = _written(judged.guesses, changes)
    columns: dict[str, Sequence[Any]] = {"right": judged.verdicts, "written": written}
    if isinstance(world, FormWorld):
        start, more = None, conversation(episode, judged.guesses, prediction.changes)
    else:
        start = pictures.number(world.picture(episode.state), episode.state)
        sides = {"predicted": prediction, "gold": judging.gold_of(episode)}
        more = {side: _story(world, pictures, episode, answer) for side, answer in sides.items()}
    columns |= more | {"said": episode.instructions}
    return {
        "id": episode.id,
        "right": judged.right,
        "fault": judged.fault,
        "start": start,
        "turns": [
            dict(zip(columns, turn, strict=True)) for turn in zip(*columns.values(), strict=False)
        ],
    }


def _written(
    guesses: Sequence[Any], changes: dict[int, tuple[Any, Any]]
) -> list[dict[str, str] | None]:
    """Returns the raw text of each answer that was cleaned or does not parse, under a caption."""

    def shown(turn: int, guess: Any) -> dict[str, str] | None:
        if isinstance(guess, Unread) and guess.text != []:
            opening = "The request failed" if guess.failed else "This cannot be scored"
            caption, raw = f"{opening}: {guess.cause}.", guess.text
        elif turn in changes:
            caption, raw = "The prediction as written, before it was cleaned:", changes[turn][0]
        else:
            return None
        text = raw if isinstance(raw, str) else json.dumps(raw, ensure_ascii=False, default=str)
        if len(text) > _LONGEST_WRITTEN:
            text = f"{text[: _LONGEST_WRITTEN // 2]}\n[...]\n{text[-_LONGEST_WRITTEN // 2 :]}"
        return {"caption": caption, "text": text or "(empty)"}

    return list(map(shown, range(_MOST_TURNS), guesses))


def _story(
    world: BaseWorld, pictures: Pictures, episode: Episode, answer: Prediction
) -> list[list[Step]]:
    """Returns each turn's steps: an action, and the picture after it if that is known."""
    states, actions = (
        [
            x if judging.is_read(x) else None
            for x in judging.read_turns(world, episode, answer, kind)
        ]
        for kind in ("states", "actions")
    )
    actions = actions[:_MOST_TURNS]
    replayed: dict[int, list[Step]] = {}
    if isinstance(world, World) and not (
        judging.has_states(answer) and world.scored_by == "states"
    ):
        replayed = _replayed(world, pictures, episode.state, actions)

    def whole(text: str | None, names: list[str] | None) -> list[Step]:
        picture = None if text is None else pictures.number(world.picture(text), text)
        return [
            {"action": "no action" if names == [] else ", ".join(names or ()), "picture": picture}
        ]

    return [replayed.get(turn) or whole(states[turn], names) for turn, names in enumerate(actions)]


def _replayed(
    world: World, pictures: Pictures, start: str, actions: list[list[str] | None]
) -> dict[int, list[Step]]:
    """Returns a step for each action of the turns that can be played to their end."""
    cells = sum(len(names or ()) + 1 for names in actions) * world.layout.slots_in(start)
    within: dict[int, list[State]] = defaultdict(list)
    steps: dict[int, list[Step]] = {}

    def step(name: str, state: State, earlier: list[State]) -> Step:
        drawn = world.illustrate(state, earlier)
        return {"action": name, "picture": pictures.number(drawn, world.format(state))}

    for turn, state, is_last in judging.replay_actions(world, start, actions):
        path, names = within[turn], actions[turn] or []
        if cells <= _CELLS_A_SIDE:
            path.append(state)
        if is_last and names and path:
            steps[turn] = [step(name, path[at], path[:at]) for at, name in enumerate(names, 1)]
        elif is_last:
            steps[turn] = [step(", ".join(names) or "no action", state, [])]
    return steps
