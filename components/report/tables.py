"""A run's results as plain text, for the terminal and the page alike."""

from itertools import groupby
from typing import Any, NamedTuple

from worldstep.data.sources import SPLIT_LETTERS
from worldstep.data.worlds.base import World
from worldstep.data.worlds.drawing import Drawing


class Frame(NamedTuple):
    """One picture in the story of an episode."""

    caption: str
    actions: str
    state: str | None
    drawing: Drawing


def score_table(splits: dict[str, dict[str, Any]]) -> tuple[list[str], list[list[str]]]:
    """The header and the rows."""
    columns = list(next(iter(splits.values())))
    lettered = "exact_match" in columns
    rows = [
        [
            f"{name} ({SPLIT_LETTERS[name]})" if lettered and name in SPLIT_LETTERS else name,
            *(_cell(metrics[column]) for column in columns),
        ]
        for name, metrics in splits.items()
    ]
    return ["split", *columns], rows


def data_note(data: dict[str, Any]) -> str:
    if data["synthetic"]:
        return "Synthetic, templated episodes: these scores say nothing about real SCONE."
    return "Generated data, not the published files." if data["generated"] else ""


def frames(
    world: World, state: str, instructions: list[str], prediction: dict[str, Any]
) -> list[Frame]:
    actions = prediction.get("actions")
    story = [Frame("Start", "", state, world.draw(world.parse(state)))]
    for turn, after in enumerate(prediction["states"]):
        did = _briefly(actions[turn]) if actions else ""
        drawing = [] if after is None else world.draw(world.parse(after))
        story.append(Frame(instructions[turn], did, after, drawing))
    return story


def example_frames(world: World, example: dict[str, Any] | None) -> list[Frame]:
    if example is None:
        return []
    episode = example["episode"]
    return frames(world, episode["state"], episode["instructions"], example["prediction"])


def _briefly(actions: list[str]) -> str:
    """A long run of one action is counted, since a lost model may repeat it until the cap."""
    runs = [list(run) for _, run in groupby(actions)]
    parts = [f"{run[0]} {len(run)} times" if len(run) > 6 else ", ".join(run) for run in runs]
    return ", ".join(parts) or "no action"


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return "  ".join(map(_cell, value))
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:.1f}"
