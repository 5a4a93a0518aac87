"""Runs the example in the docstring of each public function, and of `World`."""

import doctest
import hashlib
import inspect
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import worldstep
from worldstep.data.datasets.archives import Remote
from worldstep.data.datasets.registry import DATASETS

FUNCTIONS = [name for name in worldstep.__all__ if name.islower()]


@pytest.fixture
def fetched_by_hand(tmp_path, monkeypatch):
    """`download` finds a small Tangrams in its cache, and so needs no network."""
    train = b"a\t1:0 2:1\tswap\t1:1 2:0\n"
    remote = Remote("tangrams-train.tsv", "unused", hashlib.sha256(train).hexdigest())
    (tmp_path / "downloads").mkdir()
    (tmp_path / "downloads" / remote.name).write_bytes(train)
    monkeypatch.setenv("WORLDSTEP_CACHE", str(tmp_path))
    monkeypatch.setitem(DATASETS, "tangrams", replace(DATASETS["tangrams"], offers=((remote,),)))


@pytest.mark.parametrize(
    "name",
    [pytest.param(x, marks=[pytest.mark.slow] * (x == "run")) for x in [*FUNCTIONS, "World"]],
)
def test_the_example_gives_what_it_shows(name, fetched_by_hand, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    imported = {"json": json, "np": np, "Path": Path, "worldstep": worldstep, "__name__": name}
    text = inspect.getdoc(getattr(worldstep, name))
    example = doctest.DocTestParser().get_doctest(text, imported, name, None, 0)
    failed, tried = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(example)
    assert tried
    assert not failed
