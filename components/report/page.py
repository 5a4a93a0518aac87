"""One self-contained HTML page for a run."""

import json
from dataclasses import asdict
from importlib import resources
from typing import Any

import jinja2

from worldstep.components.report.curve import learning_curve
from worldstep.components.report.tables import data_note, example_frames, score_table
from worldstep.components.run_config import RunConfig
from worldstep.data.worlds.base import World
from worldstep.data.worlds.drawing import PALETTE


def render_report(config: RunConfig, world: World, metrics: dict[str, Any]) -> str:
    source = resources.files("worldstep.components.report").joinpath("page.html").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    header, rows = score_table(metrics["splits"])
    return environment.from_string(source).render(
        config=config,
        metrics=metrics,
        header=header,
        rows=rows,
        data_note=data_note(metrics["data"]),
        curve=learning_curve(metrics["curve"], metrics["train"]["best_step"]),
        frames=example_frames(world, metrics["example"]),
        palette=PALETTE,
        settings=json.dumps(asdict(config), indent=2),
    )
