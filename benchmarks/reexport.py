"""Exports the shipped models again, so that their graphs follow a change to the serving code.

python benchmarks/reexport.py [NAME...]

The weights stay as they are. Use Python 3.10, whose TensorFlow is the oldest that
must load them. Each export adds megabytes to the repository's history, so do this seldom.
"""

import sys
from collections import Counter
from dataclasses import replace

from worldstep import get_world
from worldstep.components.run.exports import training_key_of, write_checksums
from worldstep.data.records.manifest import Manifest
from worldstep.models.runtime import prepare_environment
from worldstep.models.saved.card import ModelCard
from worldstep.models.saved.shipped import shipped_models
from worldstep.pipeline.config.resolve import load_config


def reexport(folder: str) -> None:
    from worldstep.models.registry import build_task
    from worldstep.models.saved.export import export
    from worldstep.models.training.warm_start import load_earlier_weights

    # This stands in for the training data. Falling counts keep the card's words in their order.
    card = ModelCard.load(folder)
    words = Counter({word: 10**6 - rank for rank, word in enumerate(card.words)})
    splits = {split: Counter(acted=1) for split in ("train", "dev")}
    manifest = Manifest(splits, words, longest=Counter(actions=1, turns=5))

    task = build_task(load_config(card.preset).model, get_world(card.world), manifest)
    if task.words != card.words:
        raise SystemExit(f"{folder}: the preset no longer gives this model's vocabulary")
    load_earlier_weights(task, folder)
    export(task, folder)
    replace(card, limits=task.limits, other_words=[*task.other_words]).save(folder)
    if key := training_key_of(folder):
        write_checksums(folder, key)


if __name__ == "__main__":
    prepare_environment()
    for name in sys.argv[1:] or shipped_models().keys() - {"woz"}:  # which ships no graph
        reexport(shipped_models()[name])
