"""Times a whole `worldstep run`, and records its scores.

python benchmarks/preset.py PRESET [the arguments of `worldstep run`]
"""

import json
import shutil
import sys
from pathlib import Path

from recording import measure, save


def main(preset: str, *arguments: str) -> None:
    out = Path("runs") / f"benchmark-{preset}"
    shutil.rmtree(out, ignore_errors=True)  # so that nothing comes from the cache
    run = ["worldstep", "run", preset, *arguments]
    cost = measure([sys.executable, "-m", *run, "--out", str(out)])

    metrics, config = (
        json.loads((out / name).read_text()) for name in ("metrics.json", "config.json")
    )
    del config["data"]["path"]  # the command has it, as it was typed
    result = {key: metrics[key] for key in ("parameters", "train", "splits", "data")}
    tfx = (out / "work" / "metadata.sqlite").exists()
    save(
        preset,
        run,
        cost | {"tfx": tfx, "config": config} | result | {"dev_curve": metrics["curve"]["dev"]},
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
