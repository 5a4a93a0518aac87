"""Kills a run with SIGKILL at ten random moments, and compares its end with an unbroken run's.

python benchmarks/kills.py
"""

import json
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

from recording import save

SEED = 0
RUN = ["worldstep", "run", "demo", "--steps", "400", "--set", "model.dropout=0.3"]
RUN += ["--set", "data.train_limit=2000", "--set", "data.eval_limit=20"]
RUN += ["--set", "train.validate_every=50", "--set", "train.checkpoint_seconds=1"]
# A kill comes up to this many seconds after a line that starts so, to reach every stage.
MOMENTS = [("Preparing", 3), ("Training 40", 4), *[("Resuming", 9)] * 5]
MOMENTS += [("Exporting", 6), ("Scoring 0", 3), ("Evaluating", 5)]


def start(out: Path) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", *RUN, "--out", str(out)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def finish(out: Path) -> dict[str, object]:
    process = start(out)
    said = process.communicate()[1]
    if process.returncode:
        raise SystemExit(said)
    metrics = json.loads((out / "metrics.json").read_text())
    return {name: metrics[name] for name in ("splits", "curve", "example")}


def kill_once(out: Path, cue: str, delay: float) -> dict[str, object]:
    process, lines = start(out), []
    for line in process.stderr or ():
        lines.append(line.strip())
        if line.startswith(cue):
            time.sleep(delay)
            break
    process.kill()
    lines += process.communicate()[1].splitlines()
    resumed = next((line for line in lines if line.startswith("Resuming")), None)
    return {"killed": process.returncode == -9, "began": resumed, "last_line": lines[-1]}


def main() -> None:
    whole, broken = Path("runs/benchmark-unbroken"), Path("runs/benchmark-killed")
    for folder in (whole, broken):
        shutil.rmtree(folder, ignore_errors=True)
    rng = random.Random(SEED)
    kills = [kill_once(broken, cue, rng.uniform(0, most)) for cue, most in MOMENTS]
    same = finish(broken) == finish(whole)
    result = {"run": " ".join(RUN), "seed": SEED, "kills": kills, "same_metrics": same}
    save("kills", ["python", "benchmarks/kills.py"], result)
    if not same:
        raise SystemExit("The killed run ended with other metrics.")


if __name__ == "__main__":
    main()
