"""Chooses what a T5 reads and writes, from its settings and from the labels that the data has."""

from worldstep.data.datasets.split_names import SELECTING_SPLITS
from worldstep.data.records.manifest import Manifest
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.models.t5.config import T5Config
from worldstep.models.t5.paper.task import PaperTask
from worldstep.models.t5.recursive.from_first_state import FromFirstStateTask
from worldstep.models.t5.recursive.recursive import RecursiveTask
from worldstep.models.t5.task import T5Task


def build_t5(config: T5Config, world: BaseWorld, manifest: Manifest) -> T5Task:
    """Recursive T5 learns from pairs of adjacent states, so it needs every one to be labelled."""
    unlabelled = sum(
        counts["unlabelled"] for name, counts in manifest.splits.items() if name in SELECTING_SPLITS
    )
    if config.recursive and not unlabelled:
        return RecursiveTask(config, world, manifest)
    task = (
        PaperTask(config, world, manifest)
        if isinstance(world, World)
        else FromFirstStateTask(config, world, manifest)
    )
    if config.recursive or not isinstance(world, World):
        cause = f"{unlabelled:,} states have no label, so the" if config.recursive else "The"
        task.form = (
            f"{cause} model has the paper's format: it reads the first state and every "
            "instruction so far, and writes the whole state."
        )
    return task
