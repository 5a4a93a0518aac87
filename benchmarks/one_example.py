"""Measures gSCAN's split G over five draws of the one example of "cautiously".

python benchmarks/one_example.py DATA [no-wrap]

Each run trains the `gscan` preset on the same generated sample of train, which lacks the word, and
on one example of DATA's split. It is scored on examples of that split that no run drew.
"""

import random
import statistics
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
from recording import save

import worldstep
from worldstep import Episode
from worldstep.data.datasets.parts import CHUNK_EPISODES, Chunk
from worldstep.data.datasets.registry import generated
from worldstep.data.generators.options import GeneratorOptions
from worldstep.data.records.manifest import Manifest
from worldstep.data.records.replay import chunked
from worldstep.models.runtime import prepare_environment
from worldstep.pipeline.config.resolve import load_config

DRAWS, TRAIN_EXAMPLES, DEV_EXAMPLES = 5, 20_000, 200
STEPS, SCORED = 600, 1000  # fewer than the preset's steps, and half of the split
WORLD = worldstep.get_world("gscan")


def main(root: str, variant: str = "") -> None:
    prepare_environment()
    import keras
    import tensorflow as tf

    from worldstep.components.stages.preprocess import Preparation, write_shards
    from worldstep.models.registry import build_task
    from worldstep.models.training.loop import fit
    from worldstep.models.training.strategy import make_strategy

    def exact_match(task, episodes: list[Episode]) -> float:
        states = np.stack([WORLD.parse(episode.state) for episode in episodes])
        said = tf.constant([episode.instructions for episode in episodes])
        follow = tf.function(task.follow, autograph=False)
        found = follow(states, said, said != "", tf.constant(True)).actions.numpy()[:, 0]
        pairs = zip(found, episodes, strict=True)
        return 100 * statistics.mean(x.decode() == ",".join(e.actions[0]) for x, e in pairs)

    config, rng = (
        load_config("gscan", {"model.wrap": variant != "no-wrap", "train.steps": STEPS}),
        random.Random(0),
    )
    source = generated("gscan", GeneratorOptions(0, TRAIN_EXAMPLES, DEV_EXAMPLES, shots=0))
    train, dev = (list(source.episodes(name, 0, TRAIN_EXAMPLES)) for name in ("train", "dev"))
    split = worldstep.read(Path(root, "gscan"), "adverb_1")
    rng.shuffle(split)
    shots, scored, draws = split[:DRAWS], split[DRAWS:][:SCORED], []
    with tempfile.TemporaryDirectory() as folder:
        records = f"{folder}/records"
        preparation = Preparation("gscan", "all", 0, records, f"{folder}/questions")
        chunks = [Chunk("train", *x) for x in enumerate(chunked(train, CHUNK_EPISODES), 1)]
        common = [write_shards(x, preparation) for x in (*chunks, Chunk("dev", 0, dev))]
        for seed, shot in enumerate(shots):
            started = time.process_time()
            # This replaces the shard of the draw before.
            manifest = Manifest.merge(
                [*common, write_shards(Chunk("train", 0, [shot]), preparation)]
            )
            manifest.save(records)
            keras.utils.set_random_seed(seed)
            task = build_task(config.model, WORLD, manifest)
            places = f"{folder}/logs", f"{folder}/checkpoints-{seed}"
            history = fit(task, make_strategy(config.train), records, config.train, seed, *places)
            draws.append({
                "seed": seed,
                "command": shot.instructions[0],
                "actions": ",".join(shot.actions[0]),
                "dev_exact": history.dev[-1]["exact"],
                "exact_match": round(exact_match(task, scored), 2),
                "cpu_seconds": round(time.process_time() - started, 1),
            })  # fmt: skip
            print(draws[-1], flush=True)

    scores = [draw["exact_match"] for draw in draws]
    result = {
        "model": asdict(config.model),
        "train": asdict(config.train),
        "examples": {"train": TRAIN_EXAMPLES + 1, "dev": DEV_EXAMPLES, "adverb_1": len(scored)},
        "mean": round(statistics.mean(scores), 2),
        "range": [min(scores), max(scores)],
        "draws": draws,
    }
    command = ["python", "benchmarks/one_example.py", "DATA", *filter(None, [variant])]
    save("-".join(filter(None, ["one-example", variant])), command, result)


if __name__ == "__main__":
    main(*sys.argv[1:])
