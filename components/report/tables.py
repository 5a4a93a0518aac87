"""A run's results as plain text, for the terminal and the page alike."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from worldstep.components.evaluation.published import (
    Published,
    published_form_scores,
    published_scores,
)
from worldstep.components.evaluation.scoring import Scored
from worldstep.data.episode import Episode
from worldstep.data.pictures.drawing import Drawing
from worldstep.data.worlds.base import BaseWorld
from worldstep.data.worlds.form import forms

Table = tuple[list[str], list[list[str]]]  # the header and the rows

_FAULTS = ("cleaned", "missing", "failed", "unparsable", "without_actions")
_TABLES = ("fields", "acc_by_coverage", "warnings")  # metrics that are too much for a cell
_STEPS_IN_A_CELL = 10


class Frame(NamedTuple):
    """One picture of an episode: the start, or the state after a turn."""

    caption: str
    actions: str
    state: str | None
    drawing: Drawing
    confidence: float | None = None
    refusal: str = ""  # why the model abstained, if it did


def letters_of(shown: dict[str, dict[str, Any]]) -> dict[str, str]:
    """Returns the papers' letter for each split that scoring recognised as a benchmark's."""
    return {split: found["letter"] for split, found in shown.items() if found.get("letter")}


def split_label(split: str, letters: Mapping[str, str]) -> str:
    return f"{split} ({letters[split]})" if split in letters else split


def score_table(
    splits: dict[str, dict[str, Any]],
    letters: Mapping[str, str],
    details: dict[str, Any] | None = None,
) -> Table:
    """Returns a row for each split. With each split's `details`, scores have their intervals."""
    names = {name: None for metrics in splits.values() for name in metrics if name not in _TABLES}
    columns = sorted(names, key=lambda name: name not in ("count", *_FAULTS))
    rows = []
    for split, metrics in splits.items():
        intervals = details[split]["intervals"] if details else {}
        cells = [cell(metrics.get(name)) + _bracket(intervals.get(name)) for name in columns]
        rows.append([split_label(split, letters), *cells])
    return ["split", *columns], rows


def field_tables(metrics: dict[str, Any], details: dict[str, Any] | None = None) -> list[Table]:
    """Returns each field's scores and, with `details`, its commonest confusions."""
    scores = [[path, *map(cell, row.values())] for path, row in metrics.get("fields", {}).items()]
    confusions = [
        [path, *(row[side] or "(unset)" for side in ("gold", "predicted")), cell(row["turns"])]
        for path, rows in (details or {}).get("confusions", {}).items()
        for row in rows
    ]
    tables = [
        (["field", "precision", "recall", "f1", "support"], scores),
        (["confusions", "gold", "predicted", "turns"], confusions),
    ]
    return [table for table in tables if table[1]]


def analysis_tables(metrics: dict[str, Any], details: dict[str, Any]) -> list[Table]:
    tables = []
    if len(curve := metrics.get("acc_by_coverage", ())) > 1:
        rows = [
            [cell(x["coverage"]), cell(x["accuracy"]), f"{x['min_confidence']:.4f}"] for x in curve
        ]
        tables.append((["coverage", "accuracy", "min_confidence"], rows))
    if len(first_wrong := details["first_wrong_step"]) > 1:
        columns = {"right": metrics.get("acc_by_step"), "episodes first wrong here": first_wrong}
        given = {name: values for name, values in columns.items() if values}
        steps = enumerate(zip(*given.values(), strict=True), start=1)
        tables.append((["step", *given], [[str(step), *map(cell, row)] for step, row in steps]))
    if slips := details["first_wrong_action"]:
        rows = [[place, cell(count)] for place, count in slips.items()]
        tables.append((["first wrong action", "episodes"], rows))
    for facet, groups in details["slices"].items():
        if len(groups) > 1:
            rows = [[value, *map(cell, scores.values())] for value, scores in groups.items()]
            tables.append(([facet, *next(iter(groups.values()))], rows))
    return tables


def overall(scores: dict[str, Any]) -> dict[str, Any]:
    """Leaves out the scores by step, if they are enough for a table of their own."""
    return {name: x for name, x in scores.items() if name != "acc_by_step" or len(x) == 1}


def systems_table(scored: Scored, split: str) -> Table:
    scores = {system.name: overall(system.scores()) for system in scored.systems}
    header, rows = score_table(scores, {}, {s.name: s.results.details() for s in scored.systems})
    return [f"system, on {split}", *header[1:]], rows


def steps_tables(scored: Scored) -> list[Table]:
    columns = {s.name: s.results.metrics().get("acc_by_step", ()) for s in scored.systems}
    steps = enumerate(zip(*columns.values(), strict=True), start=1)
    rows = [[str(step), *map(cell, row)] for step, row in steps]
    return [(["step", *columns], rows)] if len(rows) > 1 else []


def pairs_table(pairs: list[dict[str, Any]]) -> Table:
    rows = [
        [
            f"{pair['first']} against {pair['second']}",
            metric,
            f"{test['difference']:+.1f}{_bracket(test['interval'])}",
            f"{test['first_better']:,} / {test['second_better']:,}",
            f"{test['p_value']:.4f}",
        ]
        for pair in pairs
        for metric, test in pair["tests"].items()
        if test
    ]
    return ["systems", "metric", "difference", "episodes won", "paired p"], rows


def published_table(
    world: BaseWorld, systems_here: dict[str, dict[str, dict[str, Any]]], letters: dict[str, str]
) -> Table:
    """Sets each system's scores beside published ones: a grid's by split, and others by system."""
    published = {
        split: listed
        for split, scores in next(iter(systems_here.values())).items()
        if (
            listed := published_scores(world.name, split, letters.get(split))
            or published_form_scores(scores)
        )
    }
    theirs = [row for rows in published.values() for row in rows]
    if not theirs:
        return [], []
    if "exact_match" in theirs[0].scores:
        systems = {
            name: {split: ours[split]["exact_match"] for split in published}
            for name, ours in systems_here.items()
        }
        for system, split, scores in theirs:
            systems.setdefault(system, {})[split] = scores["exact_match"]
        rows = [[name, *(cell(found.get(s)) for s in published)] for name, found in systems.items()]
        return ["system", *(f"split {letters[split]}" for split in published)], rows
    mine = [Published(name, s, ours[s]) for name, ours in systems_here.items() for s in published]
    names = list(theirs[0].scores)
    rows = [
        [f"{system}, on {split}", *(cell(scores[name]) for name in names)]
        for system, split, scores in (*mine, *next(iter(published.values())))
    ]
    return ["system", *names], rows


def data_note(data: dict[str, Any]) -> str:
    if data["synthetic"]:
        return "Synthetic, templated episodes: these scores say nothing about real language."
    return "Generated data, not the published files." if data["generated"] else ""


def start_frame(world: BaseWorld, state: str) -> Frame:
    return Frame("Start", "", state, world.drawing(state))


def frames(
    world: BaseWorld,
    state: str,
    instructions: list[str],
    prediction: dict[str, Any],
    assistant: Sequence[str] = (),
) -> list[Frame]:
    """Returns the start and each turn."""
    story = [start_frame(world, state)]
    for turn, after in enumerate(prediction["states"]):
        actions, changes, sure, why = (
            prediction[key][turn] if prediction.get(key) else None
            for key in ("actions", "changes", "confidence", "reasons")
        )
        did = _briefly(actions) if actions is not None else _changed(changes)
        text = forms.dumps(after) if isinstance(after, dict) else after
        drawing = [] if text is None else world.drawing(text)
        asked = f"< {assistant[turn]}\n" if any(assistant[turn : turn + 1]) else ""
        story.append(Frame(f"{asked}> {instructions[turn]}", did, text, drawing, sure, why or ""))
    return story


def example_frames(world: BaseWorld, example: dict[str, Any] | None) -> list[Frame]:
    if example is None:
        return []
    told = Episode(**example["episode"])
    return frames(world, told.state, told.instructions, example["prediction"], told.assistant)


def _changed(changes: list[dict[str, Any]] | None) -> str:
    if changes is None:
        return ""
    parts = (f"{'clear' if x['value'] is None else 'set'} {x['field']}" for x in changes)
    return ", ".join(parts) or "no change"


def _briefly(actions: list[str]) -> str:
    """Joins actions, and counts a long run of one, which a lost model may repeat to the cap."""
    runs = [list(run) for _, run in groupby(actions)]
    parts = [f"{run[0]} {len(run)} times" if len(run) > 6 else ", ".join(run) for run in runs]
    return ", ".join(parts) or "no action"


def _bracket(interval: list[float] | None) -> str:
    return f" [{interval[0]:.1f}, {interval[1]:.1f}]" if interval else ""


def cell(value: Any) -> str:
    if isinstance(value, list):
        return "  ".join(map(cell, value[:_STEPS_IN_A_CELL])) + " ..." * (
            len(value) > _STEPS_IN_A_CELL
        )
    if value is None or isinstance(value, str):
        return value or "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:.1f}"
