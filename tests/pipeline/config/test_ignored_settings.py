from dataclasses import asdict

import pytest
from toy import write_lines

from worldstep import InputError
from worldstep.data.datasets.writer import write_dataset
from worldstep.data.generators.options import GeneratorOptions
from worldstep.data.utils.versioned_json import write_json
from worldstep.pipeline.config.resolve import load_config, parse_assignments

EPISODE = {"state": "1:0 2:1 3:2", "instructions": ["a", "b"], "states": ["1:1 2:2", "1:2"]}


@pytest.fixture
def named(caplog):
    """Loads a config, and returns what the warnings say has no effect."""

    def load(preset, assignments="", **flags):
        caplog.clear()
        load_config(preset, parse_assignments(assignments.split()), **flags)
        return [message.partition(" ha")[0] for message in caplog.messages]

    return load


@pytest.fixture
def data(tmp_path):
    for split in ("train", "dev"):
        write_lines(tmp_path / f"data/{split}.jsonl", [EPISODE] * 2)
    return tmp_path / "data"


@pytest.mark.parametrize(
    ("preset", "setting", "without_effect", "with_effect"),
    [
        ("scene-t5", "contrast.width=8", "", "contrastive=true supervision=final"),
        (
            "scene-t5",
            "contrast.temperature=1",
            "contrast.weight=0 contrastive=true supervision=final",
            "contrastive=true supervision=final",
        ),
        ("scene-t5", "contrastive=true", "", "supervision=uniform"),
        ("scene-t5", "model.history=2", "", "model.recursive=true"),
        ("scene-t5", "model.recursive=true", "supervision=final", ""),
        ("scene-t5", "model.word_dropout=0.1", "", "dataset=text"),
        ("scene-t5", "model.fixed_length=true", "model.recursive=true", ""),
        ("text", "model.earlier_instructions=1", "supervision=final", ""),
        ("scene", "latent.samples=1", "", "supervision=final"),
        ("scene", "latent.samples=1", "supervision=final simulator=learned", "supervision=final"),
        ("scene", "latent.beam=1", "supervision=final latent.rounds=0", "supervision=final"),
        ("gscan", "dynamics.steps=1", "", "simulator=learned"),
        ("gscan", "train.weight_decay=0.1", "", "train.optimizer=muon"),
        ("gscan", "train.beta_2=0.9", "train.optimizer=adafactor", "train.optimizer=muon"),
        ("gscan", "train.decay_steps=5", "", "train.decay=0.5"),
        ("gscan", "train.patience=1", "", "train.validate_every=499"),
        ("form", "train.patience=1", "train.steps=500", ""),
        ("scene-t5", "model.random_weights=true", "", "model.pretrained=mine"),
        ("scene-t5", "model.max_input_tokens=9", "", "model.pretrained=mine"),
        ("scene-t5", "model.min_word_count=1", "model.pretrained=mine", ""),
        ("scene-t5", "model.permute=false", "model.pretrained=mine", ""),
        ("scene-t5", "model.width=64", "model.pretrained=mine", ""),
        ("tangrams", "model.mirror=false", "", "dataset=scene"),
        ("tangrams", "model.recursive=false", "model.history=0", ""),
        ("gscan", "model.forget=false", "", "model.wrap=false"),
        ("demo", "model.objects_first=true", "train.start_from=mine", ""),
        ("gscan", "data.shots=1", "dataset=gscan-length", ""),
        ("tangrams", "supervision=final", "data.turns=1", ""),
    ],
)
def test_a_setting_is_named_only_when_unused(named, preset, setting, without_effect, with_effect):
    assert named(preset, f"{setting} {without_effect}") == [setting.partition("=")[0]]
    assert named(preset, f"{setting} {with_effect}") == []


def test_deploy_settings_are_for_compile(named):
    settings = "deploy.image=mine deploy.machine=large"
    assert named("gscan", settings) == ["deploy.image, deploy.machine"]
    assert named("gscan", settings, target="kubeflow") == ["deploy.machine"]
    assert named("gscan", settings, target="vertex") == []


def test_the_loser_of_two_values_is_named(named):
    assert named("gscan", "seed=3", seed=1) == ["seed=3"]
    assert named("gscan", "seed=3 seed=4") == ["--set seed=3"]
    assert named("gscan", "seed=1 seed=1", seed=1) == []


def test_a_users_file_warns_of_its_own_keys_and_not_of_the_presets(named, tmp_path, data):
    mine = tmp_path / "mine.toml"
    mine.write_text('extends = "demo"\ncontrast.weight = 2')
    assert named(mine, data=data) == ["contrast.weight"]
    assert load_config(mine, data=data).data.train_limit is None
    mine.write_text("data.train_limit = 10\nunder_a_budget.train.stepz = 1")
    assert named(mine, "data.shots=2") == ["data.train_limit", "under_a_budget.train.stepz"]


@pytest.mark.parametrize(
    ("setting", "with_files", "world"),
    [
        ("data.train_limit=10", True, None),
        ("data.eval_limit=3", True, None),
        ("data.turns=3", True, None),
        ("data.synthetic=10", False, None),
        ("data.synthetic=10", True, "toy:Lamps"),
    ],
)
def test_a_file_is_refused_for_what_set_is(named, tmp_path, data, setting, with_files, world):
    flags = {"data": data if with_files else None, "world": world}
    with pytest.raises(InputError) as from_set:
        named("tangrams", setting, **flags)
    (tmp_path / "base.toml").write_text(f'extends = "tangrams"\n{setting}')
    (tmp_path / "mine.toml").write_text('extends = "base.toml"')
    with pytest.raises(InputError) as from_file:
        named(tmp_path / "mine.toml", **flags)
    assert str(from_file.value) == f"{tmp_path}/base.toml: {from_set.value}"


def test_a_stored_config_opens_with_what_its_file_is_refused_for(named, tmp_path, data):
    (tmp_path / "mine.toml").write_text('extends = "tangrams"\ndata.train_limit = 10')
    write_json(path := f"{tmp_path}/config.json", asdict(load_config(tmp_path / "mine.toml")))
    assert named(path, data=data) == ["data.train_limit"]
    write_json(path, asdict(load_config(path, data=data)))
    assert named(path) == []


def test_the_files_decide_whether_a_setting_is_used(named, data, tmp_path):
    assert named("tangrams-t5", "data.seed=1", data=data) == ["data.seed"]
    assert named("tangrams-t5", "data.seed=1", data=data / "train.jsonl") == []  # It draws a fold.
    assert named("tangrams", "data.seed=1", data=data) == []  # It draws synthetic episodes.
    assert named("tangrams", "data.shots=0", data=data) == ["data.shots"]

    assert named("tangrams", "latent.samples=1", data=data) == ["latent.samples"]
    write_lines(data / "train.jsonl", [EPISODE | {"states": [None, "1:2"]}])
    assert named("tangrams", "latent.samples=1", data=data) == []

    write_dataset("tangrams", GeneratorOptions(0, 2, 1), made := str(tmp_path / "made"))
    assert named("tangrams", "data.synthetic=5", data=made) == ["data.synthetic"]
