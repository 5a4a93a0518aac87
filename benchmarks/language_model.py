"""Scores SmolLM2 behind llama.cpp's server, in all three modes, on 50 Tangrams dev episodes.

make llm-tools && python benchmarks/language_model.py DATA
"""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import requests
from recording import save

TOOLS = Path(__file__).parents[1] / ".tools"
SERVER, WEIGHTS = TOOLS / "llama/bin/llama-server", TOOLS / "smollm2.gguf"
WORLD, EPISODES = "tangrams", 50
OPTIONS = ["--shots", "3", "--max-tokens", "40", "--concurrency", "1"]


@contextlib.contextmanager
def llama_server() -> Iterator[str]:
    """Yields the base URL of a server on this machine."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    cores = str(len(os.sched_getaffinity(0)))
    command = [SERVER, "-m", WEIGHTS, "--host", "127.0.0.1", "--port", str(port), "-t", cores]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # conda-forge's build is slow at half-precision attention, so that is avoided.
    command += ["--parallel", "1", "--ctx-size", "2048", "--flash-attn", "off", "-ctk", "q8_0"]
    with subprocess.Popen(command, **quiet) as server:
        try:
            while not is_ready(f"http://127.0.0.1:{port}/health"):
                if server.poll() is not None:
                    raise RuntimeError(f"llama-server ended with status {server.returncode}")
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def is_ready(health: str) -> bool:
    with contextlib.suppress(requests.ConnectionError):
        return requests.get(health, timeout=60).ok
    return False


def worldstep(*arguments: object) -> str:
    command = [sys.executable, "-m", "worldstep", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def main(root: str) -> None:
    data, seconds = Path(root, WORLD), {}
    with tempfile.TemporaryDirectory() as scratch, llama_server() as url:
        os.environ["WORLDSTEP_CACHE"] = scratch
        lines = worldstep("convert", data, "--split", "dev").splitlines(keepends=True)
        (gold := Path(scratch, "dev.jsonl")).write_text("".join(lines[:EPISODES]))
        for mode in ("direct", "recursive", "acting"):
            started, asked = time.perf_counter(), ["--base-url", url, "--mode", mode, *OPTIONS]
            replies = worldstep("predict", "openai:smollm2", gold, "--train", data, *asked)
            Path(scratch, mode).write_text(replies)
            seconds[mode] = round(time.perf_counter() - started)
        Path(scratch, "shipped").write_text(worldstep("predict", WORLD, gold))
        idle = (json.loads(line) for line in lines[:EPISODES])
        idle = [{"id": e["id"], "states": [e["state"]] * len(e["states"])} for e in idle]
        Path(scratch, "doing nothing").write_text(json.dumps(idle))
        systems = [Path(scratch, name) for name in (*seconds, "doing nothing", "shipped")]
        scored = json.loads(worldstep("score", gold, *systems, "--json"))
        worldstep("score", gold, *systems, "--report", Path("runs", "language-model.html"))
    method = {
        "model": "HuggingFaceTB/SmolLM2-135M-Instruct, Q8_0",
        "options": OPTIONS,
        "shot_seed": 0,
    }
    method |= {"data": f"the first {EPISODES} episodes of {WORLD} dev", "seconds": seconds}
    command = ["python", "benchmarks/language_model.py", root]
    save("language-model", command, method | {"systems": scored["comparison"]["systems"]})


if __name__ == "__main__":
    main(*sys.argv[1:])
