"""llama.cpp's own server and Inspect's own command. `make llm-tools` installs them."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from chat_server import chat_server
from command import cli
from toy import write_lines

ROOT = Path(__file__).parents[3]
INSPECT = ROOT / ".tools/inspect/bin/inspect"
EPISODE = {"id": "e", "world": "tangrams", "state": "1:0 2:1 3:2"}
EPISODE |= {"instructions": ["drop the first", "swap them"], "states": ["1:1 2:2", "1:2 2:1"]}

pytestmark = pytest.mark.slow


def test_smollm2_behind_llama_cpp(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from language_model import SERVER, WEIGHTS, llama_server

    if not (SERVER.exists() and WEIGHTS.exists()):
        pytest.skip("llama.cpp is not installed")
    write_lines(tmp_path / "dev.jsonl", [EPISODE])
    cli("generate", "tangrams", "--out", "data", "--limit", "20", cwd=tmp_path)
    (tmp_path / "capital.jinja").write_text(
        "{% block system %}{% endblock %}{% block question %}The capital of France?{% endblock %}"
    )
    with llama_server() as url:

        def predict(*options):
            command = "predict", "openai:smollm2", "dev.jsonl", "--base-url", url, *options
            result = cli(*command, cwd=tmp_path)
            assert result.returncode == 0, result.stderr
            return json.loads(result.stdout)

        for mode in ("direct", "recursive", "acting"):
            line = predict("--mode", mode, "--shots", "3", "--train", "data", "--max-tokens", "40")
            assert line["replies"][0][0].startswith("<answer>")
            assert line["usage"]["prompt_tokens"] > 400
        assert predict("--max-tokens", "1")["outcomes"] == ["cut_off"] * 2
        # This shows that the weights were converted properly.
        assert (
            "Paris" in predict("--template", "capital.jinja", "--max-tokens", "20")["replies"][0][0]
        )


@pytest.mark.skipif(not INSPECT.exists(), reason="Inspect is not installed")
def test_the_task_runs_in_inspects_own_environment_and_its_log_is_scored(tmp_path):
    gold, prompts = write_lines(tmp_path / "dev.jsonl", [EPISODE]), tmp_path / "prompts.jsonl"
    prompts.write_text(cli("prompts", gold, "--model", "any").stdout)
    with chat_server(lambda _: "Not 1:0. <answer>1:1 2:2</answer>") as server:
        command = [INSPECT, "eval", "inspect_task.py", "--model", "openai-api/mine/m"]
        command += [
            "-T",
            f"prompts={prompts}",
            "-T",
            f"gold={gold}",
            "--log-dir",
            tmp_path / "logs",
        ]
        own = {"MINE_BASE_URL": server.url, "MINE_API_KEY": "none", "HOME": str(tmp_path)}
        options = {"cwd": ROOT / "examples", "env": os.environ | own, "text": True}
        result = subprocess.run([*command, "--display", "plain"], capture_output=True, **options)
    assert result.returncode == 0, result.stderr
    assert "0.500" in result.stdout, result.stdout
    (log,) = (tmp_path / "logs").glob("*.eval")
    assert json.loads(cli("score", gold, log, "--json").stdout)["acc_by_step"] == [100, 0]
