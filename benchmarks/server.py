"""Loads `worldstep serve` with one client and with sixteen, and then soaks it.

python benchmarks/server.py [--minutes 10]
python benchmarks/server.py --forms woz CONVERSATIONS [--minutes 10]

The first follows instructions with the shipped models. The second tracks the conversations of a
file, a turn in each request. Use an idle Linux machine, as the clients share its cores.
"""

import argparse
import contextlib
import http.client
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from recording import save

import worldstep
from worldstep.data.datasets.registry import generated
from worldstep.data.generators.options import GeneratorOptions

MODELS, SOAKED = ("gscan", "alchemy", "scene", "tangrams"), "alchemy"
CLIENTS, EPISODES = 16, 100
EARLY, LATE, TIMED_TURNS = 2, 200, 20

Json = dict[str, Any]


class Server(NamedTuple):
    pid: int
    port: int

    @contextlib.contextmanager
    def client(self, path: str) -> Iterator[Callable[[bytes], Json]]:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:

            def ask(body: bytes) -> Json:
                connection.request("POST", path, body)
                return json.loads(connection.getresponse().read())

            yield ask

    def resident_mb(self) -> int:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") // 10**6


@contextlib.contextmanager
def serving(*models: str) -> Iterator[Server]:
    command = [sys.executable, "-m", "worldstep", "serve", *models, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = process.stdout.readline().strip().rstrip("/").rpartition(":")[2]
            yield Server(process.pid, int(port))
        finally:
            process.terminate()


def encoded(body: Json) -> bytes:
    return json.dumps(body).encode()


def states_in(answer: Json) -> Any:
    return answer["predictions"][0]["states"] if "predictions" in answer else answer.get("state")


class Load:
    """Clients that each send a request, wait for the answer, and check it against a lone one's."""

    def __init__(self, server: Server, path: str, bodies: list[bytes]) -> None:
        self._server, self._path = server, path
        with server.client(path) as ask:
            self._pairs = [(body, states_in(ask(body))) for body in bodies]

    def run(self, clients: int, seconds: float) -> Json:
        end = time.perf_counter() + seconds

        def client(number: int) -> list[tuple[float, bool]]:
            first, done = number * len(self._pairs) // clients, []
            with self._server.client(self._path) as ask:
                for body, expected in islice(cycle(self._pairs), first, None):
                    if (started := time.perf_counter()) > end:
                        break
                    found = states_in(ask(body))
                    done.append((time.perf_counter() - started, found is None or found != expected))
            return done

        with ThreadPoolExecutor(clients) as pool:
            results = [each for done in pool.map(client, range(clients)) for each in done]
        times, wrong = np.array(results).T
        median, slow = np.round(1000 * np.quantile(times, [0.5, 0.99]), 1)
        return {
            "requests": len(times),
            "failed_or_different": int(wrong.sum()),
            "per_second": round(len(times) / seconds, 1),
            "median_ms": median,
            "p99_ms": slow,
        }

    def by_clients(self, seconds: float) -> dict[int, Json]:
        return {clients: self.run(clients, seconds) for clients in (1, CLIENTS)}

    def by_minute(self, minutes: int) -> list[Json]:
        return [
            self.run(CLIENTS, 60) | {"resident_mb": self._server.resident_mb()}
            for _ in range(minutes)
        ]


def following(seconds: float, minutes: int) -> Json:
    """A request is one episode."""

    def bodies(name: str) -> list[bytes]:
        episodes = generated(name, GeneratorOptions(1, 1, EPISODES)).episodes("dev", 0, EPISODES)
        rows = [{"state": e.state, "instructions": e.instructions} for e in episodes]
        return [encoded({"signature_name": "follow", "instances": [row]}) for row in rows]

    with serving(*MODELS) as server:
        loads = {n: Load(server, f"/v1/models/{n}:predict", bodies(n)) for n in MODELS}
        return {
            "by_clients": {name: load.by_clients(seconds) for name, load in loads.items()},
            "soaked": SOAKED,
            "by_minute": loads[SOAKED].by_minute(minutes),
        }


def tracking(model: str, file: str, seconds: float, minutes: int) -> Json:
    """A request is one turn, with the form and the memory that the turn before it gave."""
    conversations = [
        [
            [{"role": "assistant", "content": assistant}, {"role": "user", "content": user}]
            for assistant, user in zip(e.assistant or cycle([""]), e.instructions, strict=False)
        ]
        for e in islice(worldstep.read(file), EPISODES)
    ]
    path = f"/v1/track/{os.path.basename(os.path.abspath(model))}"
    with serving(model) as server:
        with server.client(path) as ask:
            bodies = [body for turns in conversations for body in played(ask, turns)]
            long = early_and_late(ask, [turn for turns in conversations for turn in turns])
        load = Load(server, path, bodies)
        return long | {"by_clients": load.by_clients(seconds), "by_minute": load.by_minute(minutes)}


def played(ask: Callable[[bytes], Json], turns: list[list[Json]]) -> Iterator[bytes]:
    answer: Json = {"state": {}, "memory": ""}
    for messages in turns:
        body = encoded({"state": answer["state"], "memory": answer["memory"], "messages": messages})
        answer = ask(body)
        yield body


def early_and_late(ask: Callable[[bytes], Json], turns: list[list[Json]]) -> Json:
    """Times the same words as an early turn and as a late one, in alternation."""
    story = list(islice(cycle(turns), LATE))
    bodies = list(played(ask, story))
    whole = ask(encoded({"messages": [message for turn in story for message in turn]}))
    times: dict[int, list[float]] = {EARLY: [], LATE: []}
    for messages in turns[:TIMED_TURNS]:
        for turn, taken in times.items():
            body = encoded(json.loads(bodies[turn - 1]) | {"messages": messages})
            started = time.perf_counter()
            ask(body)["state"]
            taken.append(1000 * (time.perf_counter() - started))
    return {
        "by_turn": {
            turn: {"median_ms": round(statistics.median(taken), 1), "bytes": len(bodies[turn - 1])}
            for turn, taken in times.items()
        },
        "replay_agrees": whole["state"] == ask(bodies[-1])["state"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--forms", nargs=2, metavar=("MODEL", "CONVERSATIONS"))
    parser.add_argument("--seconds", type=float, default=20, help="of each short load")
    parser.add_argument("--minutes", type=int, default=10, help="of the soak")
    asked = parser.parse_args()
    command = ["python", "benchmarks/server.py", f"--seconds {asked.seconds:g}"]
    command.append(f"--minutes {asked.minutes}")
    if asked.forms:
        command += ["--forms", *map(os.path.basename, asked.forms)]
        name, found = "server-forms", tracking(*asked.forms, asked.seconds, asked.minutes)
    else:
        name, found = "server", following(asked.seconds, asked.minutes)
    save(name, command, found)
    print(json.dumps(found, indent=2))


if __name__ == "__main__":
    main()
