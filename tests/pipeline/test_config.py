import json
import statistics
from dataclasses import asdict
from pathlib import Path

import pytest

from worldstep import InputError
from worldstep.models.training.config import TrainConfig
from worldstep.pipeline.config import built_in_presets, load_config, parse_assignments


def with_set(*assignments, preset="gscan-rd", **flags):
    return load_config(preset, parse_assignments(list(assignments)), **flags)


def test_defaults_then_the_preset_then_the_users_own(tmp_path):
    (tmp_path / "mine.toml").write_text("[train]\nsteps = 7\nbatch_size = 3\n")
    assignments = "train.batch_size=5", "train.learning_rate=1", "model.recursive=False"
    config = with_set(*assignments, "data.eval_limit=none", preset=tmp_path / "mine.toml", seed=4)
    assert (config.preset, config.seed, config.data.eval_limit) == ("mine", 4, None)
    assert (config.train.steps, config.train.batch_size, config.train.learning_rate) == (7, 5, 1.0)
    assert (config.model.width, config.model.recursive) == (100, False)


@pytest.mark.parametrize("name", built_in_presets())
def test_every_preset_loads_and_survives_config_json(name, tmp_path):
    config = load_config(name)
    (tmp_path / "config.json").write_text(json.dumps(asdict(config)))
    assert load_config(tmp_path / "config.json") == config
    assert config.preset == name


@pytest.mark.parametrize("name", [n for n in built_in_presets() if not n.endswith("-paper")])
def test_a_presets_cost_is_the_one_that_was_measured(name):
    folder, config = Path(__file__).parents[2] / "benchmarks/results", load_config(name)
    if config.model.kind == "lstm_cnn" and name != "demo":
        row = name.removeprefix(f"{config.dataset}-")
        cell = json.loads((folder / f"gscan/{row}.{config.dataset}.json").read_text())
        results, seconds = [{"config": cell["first_config"]}], cell["wall_seconds"]
        assert all(cell["first_config"][key] == asdict(config)[key] for key in ("model", "train"))
    elif (folder / f"{name}.json").exists():
        results = [json.loads((folder / f"{name}.json").read_text())]
        seconds = results[0]["wall_seconds"]
        assert results[0]["train"]["steps"] == config.train.steps
    else:
        results = [json.loads(p.read_text()) for p in folder.glob(f"compact/{name}.seed*.json")]
        seconds = statistics.mean(result["train_and_export_seconds"] for result in results)
        assert all(TrainConfig(**result["config"]["train"]) == config.train for result in results)
    assert built_in_presets()[name]["about"]["minutes"] == round(seconds / 60)
    assert config.train.batch_size == results[0]["config"]["train"]["batch_size"]


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("supervison=all", "did you mean 'supervision'"),
        ("learning_rate=1", "did you mean 'train.learning_rate'"),
        ("model.widht=8", "did you mean 'model.width'"),
        ("zzz=1", "unknown setting 'zzz'; choose from"),
        ("supervision=finl", "did you mean 'final'"),
        ("model.kind=gpt", "choose from lstm_cnn, navigator, pointer, t5"),
        ("train=3", "is a section"),
        ("train.steps.more=3", "not a section"),
        ("train.steps=many", "train.steps must be a whole number, not 'many'"),
        ("train.steps=0", "train.steps must be at least 1"),
        ("train.learning_rate=nan", "train.learning_rate must be at least 0"),
        ("model.dropout=1", "model.dropout must be at least 0 and below 1"),
        ("seed=-1", "seed must be from 0"),
        ("world=toy:Lamps", "give --data"),
        ("steps", "takes KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_named(assignment, cause):
    with pytest.raises(InputError, match=cause):
        with_set(assignment)


def test_settings_that_do_not_go_together(tmp_path):
    with pytest.raises(InputError, match="cannot play gscan"):
        with_set("dataset=gscan", preset="scene-t5")
    with pytest.raises(InputError, match=r"data\.train_limit applies to generated data"):
        with_set("data.train_limit=5", data=tmp_path)
    with pytest.raises(InputError, match="for scene, use the pointer"):
        with_set("dataset=scene", preset="gscan")
    with pytest.raises(InputError, match="for gscan, use the navigator"):
        with_set("dataset=gscan", "data.synthetic=0", preset="scene")
    with pytest.raises(InputError, match="gSCAN's train split is fixed"):
        with_set("data.synthetic=5", data=tmp_path)
    with pytest.raises(InputError, match="cannot generate episodes for toy:Lamps"):
        with_set("data.synthetic=5", preset="alchemy", data=tmp_path, world="toy:Lamps")
    assert load_config("alchemy", data=tmp_path, world="toy:Lamps").data.synthetic == 0
    with pytest.raises(InputError, match="needs --data"):
        with_set("data.synthetic=5", preset="scene")
    assert with_set("data.shots=10", preset="gscan").data.train_limit is None
    assert load_config("demo", data=tmp_path).data.train_limit is None
    (tmp_path / "bad.toml").write_text("seed = 1\nsteps =\n")
    with pytest.raises(InputError, match=r"bad\.toml: malformed TOML.*line 2"):
        load_config(tmp_path / "bad.toml")
