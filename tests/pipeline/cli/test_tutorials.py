"""Runs each tutorial's own blocks: a named one is saved, and a shell one is run."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from chat_server import chat_server

import worldstep

DOCS = Path(__file__).parents[3] / "docs"


def work_through(name, folder):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    outputs = []
    for language, text in re.findall(r"```(\w+)\n(.*?)```", (DOCS / name).read_text(), re.DOTALL):
        if language == "json":  # It only shows a format.
            continue
        if language != "sh":
            (folder / text.split()[1]).write_text(text)
            continue
        options = {"cwd": folder, "env": os.environ | {"PATH": path}, "text": True}
        result = subprocess.run(["bash", "-ec", text], capture_output=True, **options)
        assert result.returncode == 0, result.stderr
        outputs.append(result.stdout)
    return outputs


@pytest.mark.slow
def test_your_own_world(tmp_path):
    *_, followed = work_through("tutorial-world.md", tmp_path)
    assert len((tmp_path / "shelf.py").read_text().splitlines()) < 80
    assert followed.split()[-4:] == ["1:b", "2:_", "3:g", "4:r"]
    metrics = json.loads((tmp_path / "runs/shelf/metrics.json").read_text())
    assert metrics["splits"]["dev"]["acc_final"] > 90
    assert "[green]" in (tmp_path / "runs/shelf/report.html").read_text()


@pytest.mark.slow
def test_a_task_that_is_only_text(tmp_path):
    *_, followed = work_through("tutorial-text.md", tmp_path)
    assert "kiwis" not in (tmp_path / "cart.jsonl").read_text()
    assert followed.split()[-4:] == ["figs:", "2", "kiwis:", "5"]
    metrics = json.loads((tmp_path / "runs/cart/metrics.json").read_text())
    assert metrics["splits"]["dev"]["acc_final"] > 90
    assert "the entries that change" in metrics["form"]
    assert metrics["serving"]["score"] == pytest.approx(
        metrics["splits"]["dev"]["acc_all"], abs=0.1
    )


@pytest.mark.slow
def test_scoring_a_language_model(tmp_path, monkeypatch):
    def idle(question):
        return f"<answer>{question.splitlines()[0].removeprefix('First state: ')}</answer>"

    with chat_server(idle) as server:
        monkeypatch.setenv("URL", server.url)
        monkeypatch.setenv("MODEL", "idle")
        _, cost, _, compared = work_through("tutorial-llm.md", tmp_path)
    assert "100 requests would be sent" in cost
    gold = worldstep.read(tmp_path / "episodes/dev.jsonl.gz")
    unchanged = sum(state == episode.state for episode in gold for state in episode.states)
    assert re.search(rf"\n direct.jsonl .*\] +{unchanged}\.0 \[.*\] +100\.0 ", compared)
    assert re.search(r"direct.jsonl against shipped.jsonl +acc_all +-[0-9]", compared)
    assert "Accuracy by step" in (tmp_path / "report.html").read_text()
