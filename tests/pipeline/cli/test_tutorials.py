"""Runs each tutorial's own blocks: a named one is saved, and a shell one is run."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest
from chat_server import chat_server

import worldstep

TUTORIALS = Path(__file__).parents[3] / "docs" / "tutorials.md"


@contextlib.contextmanager
def serving(command, **options):
    """Runs a `serve` command on a free port, and yields its address."""
    with subprocess.Popen([*command.split(), "--port", "0"], stdout=PIPE, **options) as server:
        try:
            address = server.stdout.readline().strip().rstrip("/")
            assert address, "the server did not start"
            yield address
        finally:
            server.terminate()


def work_through(title, folder):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    options = {"cwd": folder, "env": os.environ | {"PATH": path}, "text": True}
    (tutorial,) = (part for part in TUTORIALS.read_text().split("\n## ") if part.startswith(title))
    outputs, address = [], ""
    with contextlib.ExitStack() as running:
        for language, text in re.findall(r"```(\w+)\n(.*?)```", tutorial, re.DOTALL):
            if language == "json":  # It only shows a format.
                continue
            if language != "sh":
                (folder / text.split()[1]).write_text(text)
            elif text.startswith("worldstep serve"):
                address = running.enter_context(serving(text, **options))
            else:
                command = ["bash", "-ec", text.replace("localhost:8501", address)]
                result = subprocess.run(command, capture_output=True, **options)
                assert result.returncode == 0, result.stderr
                outputs.append(result.stdout)
    return outputs


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("curl"), reason="the tutorial needs curl")
def test_from_chats_to_a_served_form(tmp_path, monkeypatch):
    from worldstep.models.form.config import FormConfig
    from worldstep.models.t5.backbone.pretrained_files import PretrainedFiles

    try:
        PretrainedFiles(FormConfig().pretrained).vocabulary()
    except worldstep.InputError as error:
        pytest.skip(str(error))

    def ticket(chat):
        part = re.search(r"brakes|chain|gears|saddle", chat)[0]
        name = re.search(r'name\?"\nUser: "(?:It\'s )?(\w+)', chat)[1]
        return json.dumps({"part": part, "day": re.findall(r"\w+day", chat)[-1], "name": name})

    with chat_server(ticket) as server:
        monkeypatch.setenv("URL", server.url)
        monkeypatch.setenv("MODEL", "clerk")
        *_, tracked = work_through("Fill in a form", tmp_path)

    metrics = json.loads((tmp_path / "runs/form/metrics.json").read_text())
    assert metrics["splits"]["dev"]["acc_final"] >= 80
    # No label says so, but a field is empty until its value is said.
    lines = (tmp_path / "runs/form/predictions/dev.jsonl").read_text().splitlines()
    opening = [[set(form) for form in json.loads(line)["states"][:2]] for line in lines]
    assert opening == [[{"part"}, {"part", "day"}]] * 10
    assert "saddle" in (tmp_path / "runs/form/report.html").read_text()
    assert (tmp_path / "runs/form/model/saved_model.pb").exists()

    assert "final_state" not in (tmp_path / "unlabelled.jsonl").read_text()
    labelled = worldstep.read(tmp_path / "labelled.jsonl")
    assert [episode.states[-1] is not None for episode in labelled] == [True] * 100
    answer = json.loads(tracked)
    assert answer["state"] == {"part": "gears", "day": "Friday"}
    assert answer["missing"] == ["name"]


@pytest.mark.slow
def test_your_own_world(tmp_path):
    *_, followed = work_through("Write a world", tmp_path)
    assert len((tmp_path / "shelf.py").read_text().splitlines()) < 80
    assert followed.split()[-4:] == ["1:b", "2:_", "3:g", "4:r"]
    metrics = json.loads((tmp_path / "runs/shelf/metrics.json").read_text())
    assert metrics["splits"]["dev"]["acc_final"] > 90
    assert "[green]" in (tmp_path / "runs/shelf/report.html").read_text()


@pytest.mark.slow
def test_a_task_that_is_only_text(tmp_path):
    *_, followed = work_through("Track a state", tmp_path)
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
        _, cost, _, compared = work_through("Score a language model", tmp_path)
    assert "100 requests would be sent" in cost
    gold = worldstep.read(tmp_path / "episodes/dev.jsonl.gz")
    unchanged = sum(state == episode.state for episode in gold for state in episode.states)
    assert re.search(rf"\n direct.jsonl .*\] +{unchanged}\.0 \[.*\] +100\.0 ", compared)
    assert re.search(r"direct.jsonl against shipped.jsonl +acc_all +-[0-9]", compared)
    assert "Accuracy by step" in (tmp_path / "report.html").read_text()
