"""llama.cpp's own server and Inspect's own command. `make llm-tools` installs them."""

import json
import os
import subprocess
from pathlib import Path

import jsonschema
import pytest
from chat_server import chat_server
from command import cli
from toy import write_lines

ROOT = Path(__file__).parents[3]
INSPECT = ROOT / ".tools/inspect/bin/inspect"
EPISODE = {"id": "e", "world": "tangrams", "state": "1:0 2:1 3:2"}
EPISODE |= {"instructions": ["drop the first", "swap them"], "states": ["1:1 2:2", "1:2 2:1"]}
CONVERSATION = {"id": "c", "state": {}, "instructions": ["Thai food", "up north"]}
CONVERSATION |= {"states": [{"food": "thai"}, {"food": "thai", "area": "north"}]}

pytestmark = pytest.mark.slow


@pytest.fixture
def llama_server(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from language_model import SERVER, WEIGHTS, llama_server

    if not (SERVER.exists() and WEIGHTS.exists()):
        pytest.skip("llama.cpp is not installed")
    return llama_server


def test_smollm2_behind_llama_cpp(tmp_path, llama_server):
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


def test_llama_cpp_holds_smollm2s_labels_to_the_schema(tmp_path, llama_server):
    fields = {"area": {"enum": ["north", "south"]}, "outdoors": {"type": "boolean"}}
    fields["party"] = {"type": "object", "properties": {"food": {"type": "string"}}}
    schema = {"type": "object", "properties": fields}
    (tmp_path / "form.json").write_text(json.dumps(schema))
    said = "Thai food in the north, please", "A table outdoors", "Somewhere in the south"
    write_lines(
        tmp_path / "chats.jsonl",
        [{"messages": [{"role": "user", "content": text}]} for text in said],
    )
    with llama_server() as url:
        command = "label", "openai:smollm2", "chats.jsonl", "--schema", "form.json"
        result = cli(*command, "--base-url", url, "--max-tokens", "80", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [line["tags"] for line in lines] == [{"model-labelled": True}] * 3
    assert any(line["states"][-1] for line in lines)
    for line in lines:
        jsonschema.validate(line["states"][-1], schema | {"additionalProperties": False})


@pytest.mark.skipif(not INSPECT.exists(), reason="Inspect is not installed")
@pytest.mark.parametrize(
    ("episode", "reply"),
    [
        (EPISODE, "Not 1:0. <answer>1:1 2:2</answer>"),
        (CONVERSATION, '{"food": "thai", "area": null}'),
    ],
    ids=["tangrams", "form"],
)
def test_the_task_runs_in_inspects_own_environment_and_its_log_is_scored(episode, reply, tmp_path):
    gold, prompts = write_lines(tmp_path / "dev.jsonl", [episode]), tmp_path / "prompts.jsonl"
    prompts.write_text(cli("prompts", gold, "--model", "any").stdout)
    with chat_server(lambda _: reply) as server:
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
