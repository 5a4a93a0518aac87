"""Committing results and pushing models, with stand-ins for the exports and no training."""

import itertools
import json
import os
import time
from pathlib import Path

import pytest

from worldstep import InputError
from worldstep.components.run import run_folder
from worldstep.components.run.context import RunContext
from worldstep.components.run.exports import copy_export, verify, write_checksums
from worldstep.components.run.own_files import remove_matching
from worldstep.components.stages import blessing
from worldstep.data.utils import files
from worldstep.models.saved.card import ModelCard
from worldstep.models.saved.shipped import shipped_models
from worldstep.models.training import checkpoints
from worldstep.pipeline.config.resolve import load_config

WEIGHTS = "variables/variables.data-00000-of-00001"
CARD = ModelCard("0.1.0", "custom", "fingerprint", "tangrams", True, [])


@pytest.fixture(params=["local", "bucket"])
def out(request, tmp_path):
    return str(tmp_path / "out") if request.param == "local" else f"ram://{os.urandom(8).hex()}"


def write(folder, named):
    for name, text in named.items():
        files.write_bytes(f"{folder}/{name}", text.encode())


def contents(folder):
    def text(name):
        with files.open_binary(f"{folder}/{name}") as file:
            return file.read().decode()

    return {name: text(name) for name in files.files_under(str(folder))}


def results(text, *splits):
    names = ["report.html", "model/saved_model.pb", f"model/{WEIGHTS}"]
    names += [f"predictions/{split}.jsonl" for split in splits]
    return dict.fromkeys(names, text) | {"metrics.json": json.dumps({"splits": splits})}


def commit(out, named):
    write(run_folder.start_results(str(out)), named)
    run_folder.commit_results(str(out))


def export(folder, key="key", weights="weights"):
    write(folder, {"saved_model.pb": "graph", WEIGHTS: weights})
    CARD.save(str(folder))
    write_checksums(str(folder), key)
    return str(folder)


def test_results_that_were_never_committed_change_nothing(out):
    commit(out, old := results("old", "dev"))
    write(run_folder.start_results(out), results("new", "dev"))
    run_folder.recover(out)
    assert contents(out).items() >= old.items()


def test_a_commit_replaces_our_files_and_keeps_the_users(out):
    commit(out, results("old", "dev", "test"))
    names = ["predictions/gpt4.jsonl", "predictions/more/dev.jsonl", "model/notes.txt", "notes.txt"]
    write(out, theirs := dict.fromkeys([*names, "model/variables/notes.txt"], "mine"))
    commit(out, results("new", "dev"))
    assert contents(out) == results("new", "dev") | theirs


def test_a_users_file_that_is_in_the_way_is_renamed(out, caplog):
    commit(out, results("old", "dev"))
    write(out, {"predictions/test.jsonl": "mine", "predictions/test.jsonl.kept": "mine too"})
    commit(out, results("new", "dev", "test"))
    kept = {"predictions/test.jsonl.kept.kept": "mine", "predictions/test.jsonl.kept": "mine too"}
    assert contents(out) == results("new", "dev", "test") | kept
    assert "test.jsonl.kept.kept" in caplog.text


@pytest.mark.parametrize(
    "name",
    ["model", "model/variables", "predictions", "predictions/dev.jsonl", "report.html", "serving"],
)
@pytest.mark.parametrize("target", ["folder", "folder/dev.jsonl", "missing"])
def test_nothing_is_written_or_removed_through_a_link(name, target, tmp_path):
    out, theirs = tmp_path / "out", {"dev.jsonl": "1", "test.jsonl": "2", "saved_model.pb": "3"}
    write(tmp_path / "theirs/folder", theirs)
    before = contents(tmp_path / "theirs")
    commit(out, results("old", "dev", "test"))
    files.remove(str(out / name))
    (out / name).symlink_to(tmp_path / "theirs" / target)
    for text in ("new", "newer"):
        run_folder.recover(str(out))
        commit(out, new := results(text, "dev"))
        blessing.push(export(tmp_path / text, text), str(out))
        assert {name: (out / name).read_text() for name in new} == new
    assert contents(tmp_path / "theirs") == before
    assert (out / f"{name}.kept").readlink() == tmp_path / "theirs" / target


def test_a_commit_that_is_cut_short_at_any_point_is_completed_later(out, monkeypatch):
    old, new = results("old", "dev", "test"), results("new", "dev")
    commit(out, old)
    for point in itertools.count():
        calls = itertools.count()

        def dying(function, calls=calls, point=point):
            def call(*arguments, **options):
                function(*arguments, **options)
                if next(calls) == point:
                    raise KeyboardInterrupt

            return call

        write(run_folder.start_results(out), new)
        with monkeypatch.context() as patch:
            patch.setattr(files, "remove", dying(files.remove))
            patch.setattr(files.gfile(), "rename", dying(files.gfile().rename))
            try:
                run_folder.commit_results(out)
                break
            except KeyboardInterrupt:
                pass
        model = contents(f"{out}/model")
        assert "saved_model.pb" not in model or len(set(model.values())) == 1
        run_folder.recover(out)
        assert contents(out) == new
        commit(out, old)
    assert point > len(new)


def test_a_commit_that_the_first_release_left_is_completed(tmp_path):
    write(tmp_path, results("old", "dev"))
    write(tmp_path / ".results.ready", results("new", "dev"))
    run_folder.recover(str(tmp_path))
    assert contents(tmp_path) == results("new", "dev")


def test_only_our_half_pushed_versions_are_removed(out):
    names = ["2025/notes.txt", f"7/{WEIGHTS}", "1700000001/notes.txt", f"1700000001/{WEIGHTS}"]
    theirs = dict.fromkeys([*names, "1700000002/saved_model.pb", "1700000003"], "mine")
    write(f"{out}/serving", theirs | {f"1700000000/{WEIGHTS}": "half"})
    run_folder.recover(out)
    assert contents(f"{out}/serving") == theirs
    assert "1700000000" not in files.names_in(f"{out}/serving")
    assert run_folder.served_versions(out) == {}


def test_the_newest_is_pushed_once_and_numbered_past_the_users_folders(out, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_800_000_000)
    write(f"{out}/serving", {"9999999999/notes.txt": "mine", "1800000001/notes.txt": "mine"})
    first, second = export(tmp_path / "first", "one"), export(tmp_path / "second", "two")
    assert [blessing.push(model, out) for model in (first, first, second, first)] == [
        (1_800_000_000, False),
        (1_800_000_000, True),
        (1_800_000_002, False),
        (1_800_000_003, False),  # A server would otherwise go on with the second.
    ]
    assert contents(f"{out}/serving/1800000002") == contents(second)


@pytest.mark.parametrize("name", [WEIGHTS, "saved_model.pb", "assets.extra/worldstep.json"])
def test_a_damaged_export_is_neither_pushed_nor_a_baseline(name, out, tmp_path, caplog):
    older, _ = blessing.push(export(tmp_path / "older", "one"), out)
    newer, _ = blessing.push(model := export(tmp_path / "newer", "two"), out)
    write(f"{out}/serving/{newer}", {name: "{}"})
    assert blessing.last_blessed(out, CARD) == f"{out}/serving/{older}"
    assert f"Version {newer} is skipped" in caplog.text

    again, already_served = blessing.push(model, out)
    assert not already_served
    write(model, {name: "{}"})
    with pytest.raises(InputError, match=f"{name}: this file is damaged"):
        blessing.push(model, out)
    assert list(run_folder.served_versions(out)) == [again, newer, older]


def test_an_export_without_checksums_is_verified_by_loading_it(tmp_path):
    copy_export(shipped_models()["gscan"], str(tmp_path))
    files.remove(str(tmp_path / "assets.extra/checksums.json"))
    verify(str(tmp_path))
    weights = bytearray((tmp_path / WEIGHTS).read_bytes())
    weights[100] ^= 1
    (tmp_path / WEIGHTS).write_bytes(weights)
    with pytest.raises(InputError, match="does not load"):
        verify(str(tmp_path))


@pytest.mark.parametrize(
    ("served", "start", "reason"),
    [
        (None, 90, "Not pushed: 80.00% of dev turns right is worse than the 90.00% of the start"),
        (70, 90, "Not pushed: 80.00% of dev turns right is worse than the 90.00% of the start"),
        (90, 70, "Not pushed: 80.00% of dev turns right is worse than the last blessed model's 90"),
        (70, 80, "80.00% of dev turns right, against the 80.00% of the starting model, "),
    ],
)
def test_the_stronger_of_the_starting_and_the_served_model_is_the_baseline(
    served, start, reason, tmp_path, monkeypatch
):
    monkeypatch.setattr(blessing, "dev_score", lambda m, _: float(Path(m, WEIGHTS).read_text()))
    out, source = str(tmp_path / "out"), export(tmp_path / "start", "start", str(start))
    if served:
        blessing.push(export(tmp_path / "served", "served", str(served)), out)
    run = RunContext(load_config("tangrams", {"train.start_from": source}), out)
    model = export(tmp_path / "new", "new", "80")
    verdict = blessing.bless_and_push(run, model, str(tmp_path / "summary"), "", "").to_json()
    assert reason in verdict["reason"]
    assert (verdict["baseline"] == source) == (source in verdict["reason"]) == (served != 90)
    assert verdict["baseline_score"] == max(served or 0, start)
    assert verdict["last_blessed_score"] == served
    assert (verdict["version"] in run_folder.served_versions(out)) == (start == 80)


def test_only_our_checkpoints_are_removed(out):
    theirs = dict.fromkeys(["best.npz", "step-1.npz.bak", "copies/step-1.npz"], "mine")
    write(out, theirs | {".step-1.npz.0123abcd.partial": "cut short"})
    for step in (1, 2, 3):
        checkpoints.add(out, checkpoints.Checkpoint({"step": step}, {}))
    assert set(files.files_under(out)) == {*theirs, "step-2.npz", "step-3.npz"}
    remove_matching(out, checkpoints.FILE_PATTERN)
    assert contents(out) == theirs
