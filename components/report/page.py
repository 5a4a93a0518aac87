"""One self-contained HTML page, for a run or for a file of predictions."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from importlib import resources
from typing import Any

import jinja2

from worldstep.components.evaluation.metrics import EXAMPLES_KEPT
from worldstep.components.evaluation.scoring import Scored
from worldstep.components.report import tables
from worldstep.components.report.accuracy_plots import accuracy_plots
from worldstep.components.report.browser import browser_data
from worldstep.components.report.curve import learning_curve
from worldstep.components.report.definitions import DEFINITIONS
from worldstep.components.report.path_plots import sections
from worldstep.components.run.config import RunConfig
from worldstep.data.worlds.base import BaseWorld

Splits = dict[str, dict[str, Any]]


def run_page(config: RunConfig, world: BaseWorld, metrics: dict[str, Any], shown: Splits) -> str:
    """Returns a run's report. `shown` has each split's analyses and examples."""
    train, data = metrics["train"], metrics["data"]
    origin = f" from {config.data.path}" if config.data.path else ""
    synthetic = data.get("synthetic_episodes", {}).get("train")
    added = f", of which {synthetic:,} are synthetic" if synthetic else ""
    splits, letters = metrics["splits"], tables.letters_of(shown)
    details = {name: split["details"] for name, split in shown.items()}
    warnings = [f"{name}: {text}" for name, each in details.items() for text in each["warnings"]]
    return _page(
        world,
        splits,
        shown,
        scores=tables.score_table(
            {name: tables.overall(x) for name, x in splits.items()}, letters, details
        ),
        published=not data["synthetic"]
        and tables.published_table(world, {"This system": splits}, letters),
        title=config.preset,
        about=(
            f"{metrics['parameters']:,} parameters, trained for {train['steps']:,} steps in "
            f"{train['seconds'] / 60:.1f} minutes on {data['episodes']['train']:,} episodes"
            f"{origin}{added}. Seed {config.seed}, labels: {config.supervision}. "
            f"{metrics.get('form', '')}"
        ),
        notes=[tables.data_note(data), *_learned(metrics), *data["warnings"], *warnings],
        serving=metrics["serving"]["reason"],
        sections=sections(
            metrics.get("paths", {}), metrics.get("decoder"), tables.letters_of(shown)
        ),
        curve=learning_curve(metrics["curve"], train["best_step"]),
        settings=json.dumps(asdict(config), indent=2),
    )


def score_page(gold: str, scored: Scored, letter: str | None) -> str:
    """Returns the report of `score`. `letter` is the benchmark's for the split, if it has one."""
    world, synthetic, split = scored.first.world, scored.first.synthetic, scored.split
    scores = {system.name: system.scores() for system in scored.systems}
    shown = {
        name: {"details": results.details(), "examples": results.examples()}
        for name, results, _ in scored.systems
    }
    letters = {split: letter} if letter else {}
    by_split = {name: {split: each} for name, each in scores.items()}
    return _page(
        world,
        scores,
        shown,
        title=f"{len(scores)} systems" if scored.pairs else scored.systems[0].name,
        about=f"{', '.join(scores)}, scored against {gold}.",
        notes=[tables.data_note({"synthetic": synthetic, "generated": False}), *scored.warnings],
        scores=tables.systems_table(scored, tables.split_label(split, letters)),
        published=not synthetic and tables.published_table(world, by_split, letters),
        comparison=scored.pairs and tables.pairs_table(scored.pairs),
        group="System",
    )


def _learned(metrics: dict[str, Any]) -> Iterator[str]:
    if found := metrics.get("latent"):
        yield (
            f"Inferring the withheld actions took {found['seconds'] / 60:.1f} more minutes. "
            "A search reached the labels of "
            f"{found['solved']:,} of {found['episodes']:,} train episodes. The curves below are of "
            "inferred actions, and the scores of true states."
        )
    if found := metrics.get("simulator"):
        yield (
            f"It acts in a world learned in {found['seconds'] / 60:.1f} minutes, which predicts "
            f"{found['dev_one_step']:.2f}% of dev's transitions exactly."
        )


def _page(world: BaseWorld, metrics: Splits, shown: Splits, **parts: Any) -> str:
    """`metrics` and `shown` have an entry for each split of a run, or for each system."""
    folder = resources.files("worldstep.components.report")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    absent = dict.fromkeys(("curve", "settings", "comparison"))
    analyses = {
        name: tables.analysis_tables(metrics[name], shown[name]["details"]) for name in shown
    }
    fields = {name: tables.field_tables(metrics[name], shown[name]["details"]) for name in shown}
    used = {*parts["scores"][0], *(parts.get("comparison") or [()])[0]}
    used.update(
        name
        for each in (*analyses.values(), *fields.values())
        for header, _ in each
        for name in header
    )
    return environment.from_string(folder.joinpath("page.html").read_text("utf-8")).render(
        analyses=analyses,
        fields={name: each for name, each in fields.items() if each},
        plots=accuracy_plots(metrics),
        browser=browser_data(world, {name: each["examples"] for name, each in shown.items()}),
        definitions={name: text for name, text in DEFINITIONS.items() if name in used},
        script=folder.joinpath("browser.js").read_text("utf-8"),
        examples_kept=EXAMPLES_KEPT,
        **(absent | {"serving": "", "sections": [], "group": "Split"} | parts),
    )
