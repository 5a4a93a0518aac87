"""Inputs in other programs' layouts, each with its right result, if `../shared` has them."""

import json
import re
import sys
from functools import reduce
from pathlib import Path

import pytest

from worldstep.data.utils.progress import log
from worldstep.pipeline.cli.main import main

FOLDER = Path(__file__).resolve().parents[4] / "shared" / "cases"
CASES = json.loads((FOLDER / "cases.json").read_text()) if FOLDER.is_dir() else []


@pytest.fixture(autouse=True)
def _in_this_process(capfd, monkeypatch):
    """A process for each case would take a minute, so what a command changes is put back."""
    for holder, name in ((log, "propagate"), (sys, "stderr")):
        monkeypatch.setattr(holder, name, getattr(holder, name))
    monkeypatch.setattr("faulthandler.enable", lambda _: None)
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    level = log.level
    yield
    log.setLevel(level)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['case']}/{case['argv'][1:3][-1]}")
def test_a_case_gives_its_result(case, monkeypatch, capfd):
    monkeypatch.chdir(FOLDER / case["case"])
    monkeypatch.setattr("sys.argv", ["worldstep", *case["argv"]])
    with pytest.raises(SystemExit) as ended:
        main()
    status, (out, err) = ended.value.code or 0, capfd.readouterr()
    ((kind, expected),) = case["expect"].items()
    if kind == "refusal" or (kind == "at_most_or_refusal" and status == 2):
        assert status == 2
        assert kind != "refusal" or re.search(expected, err)
        return
    assert status == 0, err
    assert re.search(case.get("present", ""), out + err)
    assert "absent" not in case or not re.search(case["absent"], out + err)
    if kind == "ok":
        return
    result = json.loads(out)
    found = {name: reduce(dict.get, name.split("."), result) for name in expected}
    if kind == "at_most_or_refusal":
        assert all(found[name] <= most for name, most in expected.items())
    elif kind == "scores" or found == expected:
        assert found == expected
    else:
        assert any("only in case, spacing, order or unset" in text for text in result["warnings"])
