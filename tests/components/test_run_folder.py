from pathlib import Path

import pytest

from worldstep.components import run_folder


def write_results(folder, text):
    (Path(folder) / "model").mkdir()
    (Path(folder) / "model" / text).write_text(text)
    (Path(folder) / "metrics.json").write_text(text)


def results(folder):
    return [path.name for path in (folder / "model").iterdir()], (
        folder / "metrics.json"
    ).read_text()


def test_results_that_were_never_committed_change_nothing(tmp_path):
    write_results(tmp_path, "old")
    write_results(run_folder.start_results(str(tmp_path)), "new")
    run_folder.finish_results(str(tmp_path))
    assert results(tmp_path) == (["old"], "old")


def test_a_commit_that_was_cut_short_is_completed_later(tmp_path, monkeypatch):
    write_results(tmp_path, "old")
    write_results(run_folder.start_results(str(tmp_path)), "new")
    remove = run_folder.remove

    def remove_and_die(path):
        remove(path)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(run_folder, "remove", remove_and_die)
        run_folder.commit_results(str(tmp_path))
    run_folder.finish_results(str(tmp_path))
    assert results(tmp_path) == (["new"], "new")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["metrics.json", "model"]


def test_a_push_that_was_cut_short_is_removed(tmp_path):
    for name in ("7/saved_model.pb", "8/variables/variables.index", "notes/readme"):
        (tmp_path / "serving" / name).parent.mkdir(parents=True)
        (tmp_path / "serving" / name).touch()
    run_folder.recover(str(tmp_path))
    assert sorted(path.name for path in (tmp_path / "serving").iterdir()) == ["7", "notes"]
