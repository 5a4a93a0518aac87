"""One self-contained HTML page, for a run or for a file of predictions."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from importlib import resources
from typing import Any

import jinja2

from worldstep.components.evaluation.metrics import EXAMPLES_KEPT
from worldstep.components.evaluation.published import published_scores
from worldstep.components.evaluation.scoring import Scored
from worldstep.components.report import tables
from worldstep.components.report.browser import browser_data
from worldstep.components.report.definitions import DEFINITIONS
from worldstep.components.run.config import RunConfig
from worldstep.data.worlds.base import BaseWorld

Splits = dict[str, dict[str, Any]]


def run_page(config: RunConfig, world: BaseWorld, metrics: dict[str, Any], shown: Splits) -> str:
    """Returns a run's report. `shown` has each split's analyses and examples."""
    # Matplotlib is slow to import.
    from worldstep.components.report.curve import learning_curve
    from worldstep.components.report.path_plots import sections

    train, data = metrics["train"], metrics["data"]
    origin = f" from {config.data.path}" if config.data.path else ""
    synthetic = data.get("synthetic_episodes", {}).get("train")
    added = f", of which {synthetic:,} are synthetic" if synthetic else ""
    splits, letters = metrics["splits"], tables.letters_of(shown)
    details = {name: split["details"] for name, split in shown.items()}
    return _page(
        world,
        splits,
        shown,
        scores=tables.score_table(splits, letters, details),
        published=_beside_published(world, {"This system": splits}, letters, data["synthetic"]),
        title=config.preset,
        about=(
            f"{metrics['parameters']:,} parameters, trained for {train['steps']:,} steps in "
            f"{train['seconds'] / 60:.1f} minutes on {data['episodes']['train']:,} episodes"
            f"{origin}{added}. Seed {config.seed}, labels: {config.supervision}. "
            f"{metrics.get('form', '')}"
        ),
        notes=list(filter(None, [tables.data_note(data), *_learned(metrics), *data["warnings"]])),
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
    letters, by_step = {split: letter} if letter else {}, None
    if len(scored.first.metrics().get("acc_by_step", ())) > 1:
        from worldstep.components.report.steps_plot import accuracy_by_step

        by_step = accuracy_by_step({name: each["acc_by_step"] for name, each in scores.items()})
    by_split = {name: {split: each} for name, each in scores.items()}
    return _page(
        world,
        scores,
        shown,
        title=f"{len(scores)} systems" if scored.pairs else scored.systems[0].name,
        about=f"{', '.join(scores)}, scored against {gold}.",
        notes=list(filter(None, [tables.data_note({"synthetic": synthetic, "generated": False})])),
        scores=tables.systems_table(scored, tables.split_label(split, letters)),
        published=_beside_published(world, by_split, letters, synthetic),
        comparison=scored.pairs and tables.pairs_table(scored.pairs),
        by_step=by_step,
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
    absent = dict.fromkeys(("curve", "settings", "comparison", "by_step"))
    analyses = {
        name: tables.analysis_tables(metrics[name], shown[name]["details"]) for name in shown
    }
    used = {*parts["scores"][0], *(parts.get("comparison") or [()])[0]}
    used.update(name for each in analyses.values() for header, _ in each for name in header)
    return environment.from_string(folder.joinpath("page.html").read_text("utf-8")).render(
        analyses=analyses,
        browser=browser_data(world, {name: each["examples"] for name, each in shown.items()}),
        definitions={name: text for name, text in DEFINITIONS.items() if name in used},
        script=folder.joinpath("browser.js").read_text("utf-8"),
        examples_kept=EXAMPLES_KEPT,
        **(absent | {"serving": "", "sections": [], "group": "Split"} | parts),
    )


def _beside_published(
    world: BaseWorld, systems: dict[str, Splits], letters: dict[str, str], synthetic: bool
) -> tables.Table:
    splits = () if synthetic else next(iter(systems.values()))
    published = {split: published_scores(world.name, split, letters.get(split)) for split in splits}
    return tables.published_table(
        systems, {s: rows for s, rows in published.items() if rows}, letters
    )
