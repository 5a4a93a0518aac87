import json
import statistics
from dataclasses import asdict
from pathlib import Path

import pytest

from worldstep import InputError
from worldstep.data.utils.settings import flatten
from worldstep.models.training.config import TrainConfig
from worldstep.pipeline.config.preset_files import built_in_presets
from worldstep.pipeline.config.resolve import load_config, parse_assignments

# The other presets were timed on a busy machine, in CPU time.
TIMED_BY_THE_CLOCK = {"demo", "alchemy-t5", "scene-t5", "tangrams-t5", "tangrams-t5-flan"}


def with_set(*assignments, preset="gscan-rd", **flags):
    return load_config(preset, parse_assignments(list(assignments)), **flags)


def test_defaults_then_the_preset_then_the_users_own(tmp_path):
    (tmp_path / "mine.toml").write_text("[train]\nsteps = 7\nbatch_size = 3\n")
    assignments = "train.batch_size=5", "train.learning_rate=1", "model.recursive=False"
    config = with_set(*assignments, "data.eval_limit=none", preset=tmp_path / "mine.toml", seed=4)
    assert (config.preset, config.seed, config.data.eval_limit) == ("mine", 4, None)
    assert (config.train.steps, config.train.batch_size, config.train.learning_rate) == (7, 5, 1.0)
    assert (config.model.width, config.model.recursive) == (100, False)


def values_of(config):
    return {k: v for k, v in flatten(asdict(config)).items() if not k.startswith("origin.")}


def stored(config, folder, by_the_release=False, **edits):
    """Writes config.json as a run does. The first release stored no origin."""
    document = {"worldstep_version": "0.1.0"} | asdict(config)
    if by_the_release:
        del document["origin"]
    for section, values in edits.items():
        document[section] |= values
    (folder / "config.json").write_text(json.dumps(document))
    return folder / "config.json"


@pytest.mark.parametrize("name", built_in_presets())
def test_a_presets_run_repeats_from_its_config_and_draws_no_warning(name, tmp_path, caplog):
    for config in load_config(name), load_config(name, {"supervision": "final"}, data=tmp_path):
        for by_the_release in (False, True):
            assert load_config(stored(config, tmp_path, by_the_release)) == config
    assert not caplog.records


def test_a_label_budget_brings_in_the_presets_own_settings(tmp_path):
    plain = load_config("scene", data=tmp_path)
    final = load_config("scene", {"supervision": "final"}, data=tmp_path)
    assert plain.data.synthetic > 0 == final.data.synthetic
    assert (plain.model.segment, final.model.segment) == (True, False)


def test_a_file_extends_a_preset_or_another_file(tmp_path):
    (tmp_path / "base.toml").write_text('extends = "alchemy"\n[train]\nsteps = 7', "utf-16")
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/mine.toml").write_text('extends = "../base.toml"\nsupervision = "final"')
    expected = load_config("alchemy", {"preset": "mine", "supervision": "final"}, steps=7)
    assert load_config(tmp_path / "inner/mine.toml") == expected
    assert (expected.train.steps, expected.data.synthetic) == (7, 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('extends = "b.toml"', r"in a cycle: \S+a.toml -> \S+b.toml -> \S+a.toml"),
        ('extends = "alchemi"', r"a\.toml: unknown preset 'alchemi'; did you mean 'alchemy'"),
        ('extends = "c.toml"', r"c\.toml: no such file"),
        ('extends = ["scene"]', "extends must name one preset or file"),
        ("under_a_budget = 1", "must be a table of settings"),
        ("seed = true", "seed must be a whole number, not True"),
        ("train.warmup = '0.1'", "train.warmup must be a number"),
        ("train.xla = 1", "train.xla must be true or false"),
        ("[trian]", "did you mean 'train'"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, cause):
    (tmp_path / "a.toml").write_text(text)
    (tmp_path / "b.toml").write_text('extends = "./a.toml"')
    with pytest.raises(InputError, match=cause):
        load_config(tmp_path / "a.toml")


@pytest.mark.parametrize("by_the_release", [False, True])
@pytest.mark.parametrize(
    ("preset", "first", "then"),
    [
        ("alchemy", [], ["supervision=final"]),
        ("alchemy", ["train.steps=9", "data.synthetic=7"], ["supervision=final"]),
        ("alchemy", ["supervision=final", "train.batch_size=4"], ["supervision=all"]),
        ("scene", ["supervision=uniform", "train.steps=2100"], ["supervision=all"]),
        ("scene", [], ["model.kind=t5"]),
        ("gscan", [], ["data.shots=5"]),
        ("gscan", ["data.train_limit=50"], ["data.shots=5"]),
    ],
)
def test_a_repeat_with_set_equals_the_preset_with_it(tmp_path, preset, first, then, by_the_release):
    data = None if preset == "gscan" else tmp_path
    path = stored(with_set(*first, preset=preset, data=data), tmp_path, by_the_release)
    assert with_set(*then, preset=path) == with_set(*first, *then, preset=preset, data=data)


@pytest.mark.parametrize("name", ["mine", "gscan-rd"])
@pytest.mark.parametrize("kind", ["pointer", "t5", "lstm_cnn"])
def test_a_released_run_of_a_users_preset_keeps_its_kind_of_model(tmp_path, name, kind):
    (tmp_path / f"{name}.toml").write_text(
        f'dataset = "scene"\n[model]\nkind = "{kind}"\nwidth = 8'
    )
    config = load_config(tmp_path / f"{name}.toml")
    assert load_config(stored(config, tmp_path, by_the_release=True)) == config


def test_a_repeat_needs_no_file_and_keeps_a_value_that_equals_the_presets(tmp_path):
    mine = tmp_path / "mine.toml"
    mine.write_text('extends = "scene"\n[under_a_budget]\ntrain.batch_size = 2')
    path = stored(load_config(mine, steps=2100), tmp_path)
    mine.unlink()
    again = with_set("supervision=final", preset=path)
    assert (again.train.steps, again.train.batch_size, again.data.synthetic) == (2100, 2, 0)


@pytest.mark.parametrize("by_the_release", [False, True])
def test_a_plain_repeat_is_what_the_file_says(tmp_path, caplog, by_the_release):
    (tmp_path / "data").mkdir()
    config = with_set("contrast.weight=2", preset="alchemy", data=tmp_path / "data")
    path = stored(config, tmp_path, by_the_release, train={"batch_size": 3})
    path.write_text(path.read_text().replace('"supervision": "all"', '"supervision": "final"'))
    caplog.clear()
    edits = {"supervision": "final", "train.batch_size": 3}
    assert values_of(load_config(path)) == values_of(config) | edits
    assert not caplog.records


def test_an_edit_to_config_json_that_has_no_effect_is_named(tmp_path, caplog):
    load_config(stored(load_config("gscan"), tmp_path, dynamics={"width": 3}))
    assert caplog.messages == ["dynamics.width has no effect: simulator is not 'learned'."]


def test_set_reads_a_value_as_its_setting_needs():
    config = with_set("train.start_from=2024", "preset=none", "world=None", "train.decay=1")
    assert (config.train.start_from, config.preset, config.world) == ("2024", "none", None)
    assert repr(config.train.decay) == "1.0"


@pytest.mark.parametrize("kind", ["pointer", "navigator", "lstm_cnn"])
def test_a_model_that_cannot_play_the_world_says_so(kind):
    with pytest.raises(InputError, match=r"text.* use T5"):
        with_set(f"model.kind={kind}", preset="text")


def test_a_missing_published_file_points_to_download(tmp_path):
    with pytest.raises(InputError, match="worldstep download"):
        load_config("gscan", data=tmp_path / "dataset.txt")


def assert_same_model_and_training(recorded, config):
    assert type(config.model)(**recorded["model"]) == config.model
    assert TrainConfig(**recorded["train"]) == config.train


@pytest.mark.parametrize("name", [n for n in built_in_presets() if not n.endswith("-paper")])
def test_a_presets_cost_is_the_one_that_was_measured(name):
    folder, config = Path(__file__).parents[3] / "benchmarks/results", load_config(name)
    if config.model.kind == "form":
        run = "bookings" if name == "form" else name
        seconds = json.loads((folder / f"forms/{run}.seed0.json").read_text())["cpu_seconds"]
        assert built_in_presets()[name]["about"]["minutes"] == round(seconds / 60)
        return
    if config.model.kind == "lstm_cnn" and name != "demo":
        row = name.removeprefix(f"{config.dataset}-")
        cell = json.loads((folder / f"gscan/{row}.{config.dataset}.json").read_text())
        results, seconds = [{"config": cell["first_config"]}], cell["cpu_seconds"]
        assert_same_model_and_training(cell["first_config"], config)
    elif name.endswith("-t5-recursive"):
        cell = json.loads((folder / f"scone/recursive.{config.dataset}.json").read_text())
        results, seconds = [{"config": cell["first_config"]}], cell["cpu_seconds"]
        assert_same_model_and_training(cell["first_config"], config)
    elif (folder / f"{name}.json").exists():
        results = [json.loads((folder / f"{name}.json").read_text())]
        seconds = results[0]["wall_seconds" if name in TIMED_BY_THE_CLOCK else "cpu_seconds"]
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
        ("model.kind=gpt", "choose from form, lstm_cnn, navigator, pointer, relational, t5"),
        ("train=3", "is a section"),
        ("train.steps.more=3", "not a section"),
        ("train.steps=many", "train.steps must be a whole number, not 'many'"),
        ("train.steps=0", "train.steps must be at least 1"),
        ("train.learning_rate=nan", "train.learning_rate must be a finite number"),
        ("model.dropout=1", "model.dropout must be below 1"),
        ("seed=-1", "seed must be at least 0"),
        ("seed=2147483648", "seed must be at most 2,147,483,647"),
        ("train.steps=2.0", "train.steps must be a whole number"),
        ("train.xla=yes", "train.xla must be true or false"),
        ("train.tpu=mine", "train.strategy 'tpu' and the TPU's name"),
        ("data.path=", "data.path is empty"),
        ("origin.own=x", "unknown setting 'origin.own'"),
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
    with pytest.raises(InputError, match="synthetic must be 0 for gscan"):
        with_set("data.synthetic=5", data=tmp_path)
    with pytest.raises(InputError, match="cannot generate episodes for toy:Lamps"):
        with_set("data.synthetic=5", preset="alchemy", data=tmp_path, world="toy:Lamps")
    assert load_config("alchemy", data=tmp_path, world="toy:Lamps").data.synthetic == 0
    with pytest.raises(InputError, match="needs --data"):
        with_set("data.synthetic=5", preset="scene")
    assert with_set("data.shots=10", preset="gscan").data.train_limit is None
    assert with_set("data.shots=0", data=tmp_path).data.shots == 0
    assert load_config("demo", data=tmp_path).data.train_limit is None
    (tmp_path / "bad.toml").write_text("seed = 1\nsteps =\n")
    with pytest.raises(InputError, match=r"bad\.toml: malformed TOML.*line 2"):
        load_config(tmp_path / "bad.toml")
