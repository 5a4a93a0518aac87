"""Measures how well a text model's threshold from dev tells what it should refuse.

python benchmarks/dev_threshold.py [STEPS]

It trains the `text` preset briefly on generated carts, and asks on their test split.
"""

import logging
import random
import statistics
import sys
from pathlib import Path

from recording import save
from refusable import OFF_TOPIC
from trained import prepared

import worldstep
from worldstep import Episode
from worldstep.components.run.context import Records, RunContext
from worldstep.data.datasets.registry import generated
from worldstep.data.generators.options import GeneratorOptions
from worldstep.models.runtime import prepare_environment
from worldstep.models.saved.card import ModelCard
from worldstep.pipeline.config.resolve import load_config

OUT = Path("runs", "dev-threshold")
EPISODES = 150


def main(steps: str = "500") -> None:
    prepare_environment()
    from worldstep.components.stages.train import train

    settings = {"train.steps": int(steps), "data.train_limit": 2000, "data.eval_limit": EPISODES}
    config, folder = load_config("text", settings), str(OUT / "model")
    train(RunContext(config, str(OUT)), Records.load(prepared(config)[0]), folder, str(OUT))

    logging.getLogger("worldstep").setLevel(logging.ERROR)  # Many of the words are unknown.
    model, forced = worldstep.load(folder), worldstep.load(folder, min_confidence=0)
    test = list(generated("text", GeneratorOptions()).episodes("test", 0, EPISODES))
    rng = random.Random(0)

    def outcomes(said: list[str]) -> dict[str, float]:
        asked = [Episode(e.id, e.world, e.state, [x]) for e, x in zip(test, said, strict=True)]
        found = list(zip(asked, model.predict(asked), strict=True))
        return {
            "refused": 100 * statistics.mean(p.abstained[0] for _, p in found),
            "state_changed": 100 * statistics.mean(p.states[0] != e.state for e, p in found),
        }

    result = {
        "settings": settings,
        "seed": config.seed,
        "threshold": ModelCard.load(folder).min_confidence,
        "test_acc_final": {
            name: worldstep.score(test, each.predict(test))["acc_final"]
            for name, each in (("default", model), ("forced", forced))
        },
        "off_topic": outcomes([rng.choice(OFF_TOPIC) for _ in test]),
        "negated": outcomes([f"do not {episode.instructions[0]}" for episode in test]),
    }
    save("dev-threshold", ["python", "benchmarks/dev_threshold.py", steps], result)
    print(result)


if __name__ == "__main__":
    main(*sys.argv[1:])
