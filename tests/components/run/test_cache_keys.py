import importlib.util
from pathlib import Path

import pytest

from worldstep.components.run import cache_keys
from worldstep.components.run.code_digest import import_closure
from worldstep.pipeline.config.resolve import load_config


def keys(config):
    records, training = (
        cache_keys.records_key(config, "same"),
        cache_keys.training_key(config, "same"),
    )
    return {"records": records, "training": training, "scoring": cache_keys.scoring_key(config)}


@pytest.fixture
def changed_by(monkeypatch):
    """Names the keys that change when a module is read with more text at its end."""

    def edit(module, config, text=b"\nEDITED = 1\n"):
        before, read = keys(config), Path.read_bytes
        edited = Path(importlib.util.find_spec(module).origin)
        with monkeypatch.context() as patch:
            patch.setattr(Path, "read_bytes", lambda path: read(path) + text * (path == edited))
            return " ".join(name for name, key in keys(config).items() if key != before[name])

    return edit


@pytest.mark.parametrize(
    ("preset", "module", "stages"),
    [
        ("tangrams", "worldstep.data.worlds.tangrams", "records training scoring"),
        ("tangrams", "worldstep.components.stages.preprocess", "records training"),
        ("tangrams", "worldstep.models.training.optimizer", "training"),
        ("tangrams", "worldstep.models.compact.pointer", "training scoring"),
        ("tangrams", "worldstep.models.latent.aligner", "training"),
        ("tangrams", "worldstep.components.evaluation.metrics", "scoring"),
        ("tangrams", "worldstep.models.t5.backbone.passes", ""),
        ("tangrams", "worldstep.models.t5.config", ""),
        ("tangrams", "worldstep.models.dynamics.network", ""),
        ("tangrams", "worldstep.components.report.page", ""),
        ("tangrams", "worldstep.pipeline.cli.main", ""),
        ("tangrams", "worldstep.data.pictures.rows", ""),
        ("tangrams-t5", "worldstep.models.t5.backbone.passes", "training scoring"),
        ("tangrams-t5", "worldstep.models.compact.pointer", ""),
        ("gscan-rd", "worldstep.models.lstm_cnn.policy", "training scoring"),
        ("gscan-rd", "worldstep.models.latent.aligner", ""),
    ],
)
def test_an_edit_changes_the_keys_of_the_stages_that_run_it(changed_by, preset, module, stages):
    assert changed_by(module, load_config(preset)) == stages


def test_a_learned_simulator_is_part_of_training(changed_by):
    config = load_config("gscan", {"simulator": "learned"})
    assert "training" in changed_by("worldstep.models.dynamics.network", config)


def test_how_a_setting_was_given_and_settings_that_are_off_change_no_key():
    same = load_config("tangrams", {"seed": 0, "contrast.width": 8, "dynamics.width": 8})
    assert keys(same) == keys(load_config("tangrams"))


def test_comments_docstrings_and_layout_change_no_digest(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def digest(text):
        (tmp_path / "edited_module.py").write_text(text)
        return import_closure(["edited_module"])["edited_module"]

    first = digest("def f(a, b):\n    return a + 'x'\n")
    assert (
        digest('"""New."""\ndef f(\n  a,\n  b,\n):\n  "New."\n  return (a + "x")  # New.') == first
    )
    assert digest("def f(a, b):\n    return a + 'y'\n") != first


def test_a_users_imports_are_followed_but_not_into_libraries(tmp_path, monkeypatch):
    sources = {
        "own_world/__init__.py": "",
        "own_world/rules.py": "import json, numpy\nfrom .parts.sizes import SIZE",
        "own_world/parts/sizes.py": "def later():\n    import own_helper",
        "own_world/unrelated.py": "",
        "own_helper.py": "",
    }
    for name, text in sources.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    found = sorted(import_closure(["own_world.rules"]))
    assert found == ["own_helper", "own_world", "own_world.parts.sizes", "own_world.rules"]
