"""Times start-up and single requests against release 8df3866, and then loads `worldstep serve`.

python benchmarks/server.py RELEASE_CHECKOUT [MINUTES]

Use an idle Linux machine. The clients share its cores with the server.
"""

import contextlib
import http.client
import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from recording import save

from worldstep import get_world
from worldstep.data.datasets.registry import dataset_spec, generated
from worldstep.data.generators.options import GeneratorOptions

MODELS, LOADED = ("gscan", "alchemy", "scene", "tangrams"), "alchemy"
CLIENTS, REPEATS, SHORT_SECONDS = 16, 3, 6
SINGLE = """
import json, sys, time, worldstep
model = worldstep.load(sys.argv[1])
for line in sys.stdin:
    started = time.perf_counter()
    model.follow(**json.loads(line))
    print(1000 * (time.perf_counter() - started), flush=True)
"""


def rows_of(name: str, count: int) -> list[dict[str, Any]]:
    episodes = generated(name, GeneratorOptions(1, 1, count)).episodes("dev", 0, count)
    return [{"state": e.state, "instructions": e.instructions} for e in episodes]


def python(checkout: Path, *arguments: str) -> subprocess.Popen:
    environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([sys.executable, *arguments], env=environment, text=True, **pipes)


def seconds(checkout: Path, *arguments: str) -> float:
    started = time.perf_counter()
    with python(checkout, *arguments) as process:
        process.communicate()
    if process.returncode:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - started


def against_release(name: str, checkouts: dict[str, Path]) -> dict[str, float]:
    """The checkouts take turns, so that a slow spell of the machine slows them alike."""
    said, times = get_world(dataset_spec(name).world).example_instructions[0], defaultdict(list)
    for _ in range(REPEATS):
        times["import_seconds"].append(seconds(checkouts["current"], "-c", "import tensorflow"))
        for label, checkout in checkouts.items():
            took = seconds(checkout, "-m", "worldstep", "follow", name, said)
            times[f"{label}_follow_seconds"].append(took)
    workers = {label: python(path, "-c", SINGLE, name) for label, path in checkouts.items()}
    for row in rows_of(name, 51):
        for label, worker in workers.items():
            print(json.dumps(row), file=worker.stdin, flush=True)
            times[f"{label}_warm_ms"].append(float(worker.stdout.readline()))
    for worker in workers.values():
        worker.communicate()
    return {measure: round(statistics.median(values), 2) for measure, values in times.items()}


class Load:
    """Clients that each send one episode, wait for the answer, and check it against the first."""

    def __init__(self, port: int, name: str) -> None:
        self._port, self._path = port, f"/v1/models/{name}:predict"
        self._bodies = [
            json.dumps({"signature_name": "follow", "instances": [row]})
            for row in rows_of(name, 100)
        ]
        with self._connection() as connection:
            self._answers = [self._ask(connection, body) for body in self._bodies]

    def run(self, clients: int, seconds: float) -> dict[str, float]:
        end = time.perf_counter() + seconds

        def client(number: int) -> list[tuple[float, bool]]:
            pairs, done = list(zip(self._bodies, self._answers, strict=True)), []
            with self._connection() as connection:
                for body, expected in cycle(pairs[number:] + pairs[:number]):
                    if (started := time.perf_counter()) > end:
                        break
                    answer = self._ask(connection, body)
                    done.append(
                        (time.perf_counter() - started, answer is None or answer != expected)
                    )
            return done

        with ThreadPoolExecutor(clients) as pool:
            times, wrong = np.array(
                [x for each in pool.map(client, range(clients)) for x in each]
            ).T
        median, slow = np.round(1000 * np.quantile(times, [0.5, 0.99]), 1)
        counts = {"requests": len(times), "failed_or_different": int(wrong.sum())}
        return counts | {
            "per_second": round(len(times) / seconds),
            "median_ms": median,
            "p99_ms": slow,
        }

    def _connection(self) -> Any:
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port))

    def _ask(self, connection: Any, body: str) -> list[str] | None:
        connection.request("POST", self._path, body.encode())
        answer = json.loads(connection.getresponse().read())
        return answer["predictions"][0]["states"] if "predictions" in answer else None


def resident_mb(pid: int) -> int:
    return (
        int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 10**6
    )


def under_load(minutes: int) -> dict[str, Any]:
    command = [sys.executable, "-m", "worldstep", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stdout.readline().strip().rstrip("/").rpartition(":")[2])
            loads = {name: Load(port, name) for name in MODELS}
            by_clients = {
                name: {clients: load.run(clients, SHORT_SECONDS) for clients in (1, CLIENTS)}
                for name, load in loads.items()
            }
            by_minute = [
                loads[LOADED].run(CLIENTS, 60) | {"resident_mb": resident_mb(server.pid)}
                for _ in range(minutes)
            ]
        finally:
            server.terminate()
    return {"by_clients": by_clients, "soaked": LOADED, "by_minute": by_minute}


def main(release: str, minutes: str = "10") -> None:
    checkouts = {"release": Path(release).resolve(), "current": Path(__file__).resolve().parents[1]}
    found = {"against_release": {name: against_release(name, checkouts) for name in MODELS}}
    print(found, flush=True)
    found |= under_load(int(minutes))
    save("server", ["python", "benchmarks/server.py", "RELEASE_CHECKOUT", minutes], found)
    print(json.dumps(found, indent=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
