"""Infers the actions that a label budget withholds, by Monte Carlo EM, before training."""

import copy
import os
import time
from dataclasses import replace
from itertools import islice

import keras
import numpy as np

from worldstep.components.run.context import Records, RunContext
from worldstep.data.datasets.split_names import SELECTING_SPLITS
from worldstep.data.errors import InputError
from worldstep.data.records.manifest import MANIFEST, Manifest
from worldstep.data.records.tfrecord import read_traces
from worldstep.data.utils import files
from worldstep.data.utils.progress import log
from worldstep.data.worlds.base import acts_once, with_rules
from worldstep.models.compact.config import PointerConfig
from worldstep.models.compact.pointer_task import PointerTask
from worldstep.models.latent.aligner import Aligner
from worldstep.models.latent.completion import Searcher, complete
from worldstep.models.latent.policy_scorer import PolicyScorer
from worldstep.models.registry import build_task
from worldstep.models.training.loop import fit
from worldstep.models.training.strategy import wait_for_workers
from worldstep.models.training.warm_start import load_earlier_weights

_ALIGNED_EPISODES = 6000  # their lattices are all held in memory
_PASSES = 6  # of EM over each search's lattices


def needs_inference(run: RunContext, manifest: Manifest) -> bool:
    """Whether the model is a pointer, and train has labelled states that follow unlabelled ones."""
    config, counts = run.config, manifest.splits["train"]
    return (
        isinstance(config.model, PointerConfig)
        and config.simulator == "rules"  # the search runs them
        and acts_once(run.world)
        and counts["labelled"] > counts["acted"] + counts["impossible"]
    )


def infer(run: RunContext, records: Records, folder: str) -> Records:
    """Returns records with an action for every turn up to each episode's last label.

    It reads nothing but `records`. Each round is kept in `folder`, where a repeated call finds it.
    """
    config, latent = run.config, run.config.latent
    _check_earlier_weights(run, records.manifest)
    rounds = [os.path.join(folder, f"round-{number}") for number in range(latent.rounds + 1)]
    done = [files.exists(os.path.join(place, MANIFEST)) for place in rounds]
    wait_for_workers(run.strategy)  # the chief must not write before the others have looked
    latest = records
    for number, place in enumerate(rounds):
        if not done[number]:
            log.info("Inferring the withheld actions, round %d of %d.", number + 1, len(rounds))
            rng, started = np.random.default_rng([config.seed, number]), time.perf_counter()
            policy = _train_search_policy(run, number, latest) if number else None
            if run.is_chief:
                if policy is None:
                    searcher = _aligner_search(run, records.folder, rng)
                else:
                    searcher = Searcher(
                        with_rules(run.world), PolicyScorer(policy).scorer_for, latent.beam, rng
                    )
                manifest = complete(records.folder, place, searcher, latent.samples)
                earlier = latest.manifest.splits["train"]["seconds"]
                manifest.splits["train"]["seconds"] = earlier + round(time.perf_counter() - started)
                manifest.save(place)
            wait_for_workers(run.strategy)
        latest = Records.load(place)
        _report(latest.manifest)
    return latest


def _check_earlier_weights(run: RunContext, manifest: Manifest) -> None:
    """Refuses starting weights that do not fit now, and not after minutes of inference."""
    if source := run.config.train.start_from:
        manifest = copy.deepcopy(manifest)
        for split in SELECTING_SPLITS:
            manifest.splits[split]["acted"] = 1
        load_earlier_weights(build_task(run.config.model, run.world, manifest), source)
        log.warning("%s may have been trained on states that this run withholds.", source)


def _report(manifest: Manifest) -> None:
    for split in SELECTING_SPLITS:
        if not manifest.splits[split]["acted"]:
            raise InputError(
                f"the search found no way to the labels of any {split} episode. Each turn must be "
                "one action or none; if so, raise latent.aligner_beam and latent.beam"
            )
    solved, episodes = (f"{manifest.splits['train'][key]:,}" for key in ("solved", "episodes"))
    log.info("Found a way to the labels of %s of %s train episodes.", solved, episodes)


def _aligner_search(run: RunContext, records: str, rng: np.random.Generator) -> Searcher:
    config, world = run.config, with_rules(run.world)
    traces = list(islice(read_traces(world, records, "train"), _ALIGNED_EPISODES))
    aligner = Aligner(world, traces)
    searcher = Searcher(world, aligner.scorer_for, config.latent.aligner_beam, rng)
    for _ in range(config.latent.aligner_rounds):
        aligner.learn(list(searcher.lattices(traces)), _PASSES)
    return searcher


def _train_search_policy(run: RunContext, number: int, records: Records) -> PointerTask:
    """Trains one pointer afresh and briefly, so that it does not memorise the wrong paths."""
    config, strategy = run.config, run.strategy
    assert isinstance(config.model, PointerConfig)
    seed, steps = (config.seed + number) % 2**31, config.latent.steps
    keras.utils.set_random_seed(seed)
    with strategy.scope():
        model = replace(config.model, members=1, segment=False)
        task = PointerTask(model, with_rules(run.world), records.manifest)
    train = replace(config.train, steps=steps, validate_every=steps, keep="last")
    places = (os.path.join(records.folder, name) for name in ("logs", "checkpoints"))
    fit(task, strategy, records.folder, train, seed, *places)
    return task
