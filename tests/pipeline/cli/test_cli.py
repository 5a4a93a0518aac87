import json

import pytest
from command import cli
from toy import lamp_episodes, write_lines

import worldstep
from worldstep.pipeline.config.preset_files import built_in_presets


def assert_refused(result, cause):
    assert (result.returncode, result.stdout) == (2, "")
    assert "Traceback" not in result.stderr
    assert result.stderr.count("error: ") == 1
    assert cause in result.stderr.splitlines()[-1]


def test_run_prints_results_and_keeps_the_libraries_quiet(lamps):
    _, result = lamps
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["dev", "20", *["100.0"] * 4] in rows
    assert "A solved dev example" in result.stdout
    assert "SavedModel: runs/lamps/model" in result.stdout
    assert result.stderr.splitlines()[:3] == [
        "Taking dev.jsonl, test.jsonl, train.jsonl.",
        "Passing over lamps.toml.",
        "TFX is switched off, so the same stages run in order without it.",
    ]
    ours = ("Prepar", "Training ", "Step ", "Exporting ", "Scoring ", "warning: Dev has only 20")
    assert all(line.startswith(ours) for line in result.stderr.splitlines()[3:])


def test_predict_keeps_the_order_and_never_reads_gold(lamps):
    folder, _ = lamps
    gold = list(lamp_episodes(5, 9))
    write_lines(folder / "new.jsonl", [episode | {"states": "rubbish"} for episode in gold])
    result = cli("predict", "runs/lamps", "new.jsonl", cwd=folder)
    assert result.stderr == ""
    predicted = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(p["id"], p["states"]) for p in predicted] == [(e["id"], e["states"]) for e in gold]


@pytest.mark.slow
def test_follow_draws_each_turn(lamps):
    said = "flip the left lamp", "flip the middle lamp"
    result = cli("follow", "runs/lamps/model", "--state", "1:off 2:on 3:on", *said, cwd=lamps[0])
    assert result.stdout.index("flip 1;") < result.stdout.index("flip 2;")
    assert result.stdout.split()[-3:] == ["1:on", "2:off", "3:on"]


def test_generate_then_convert(tmp_path):
    made = cli("generate", "scene", "--out", tmp_path, "--limit", 3, "--turns", 2, "--seed", 4)
    assert "synthetic" in made.stderr
    converted = cli("convert", tmp_path / "dev.jsonl.gz")
    expected = [episode.to_json() for episode in worldstep.read(tmp_path / "dev.jsonl.gz")]
    assert [json.loads(line) for line in converted.stdout.splitlines()] == expected
    assert [len(episode["states"]) for episode in expected] == [2, 2, 2]


def test_a_terminal_gets_a_progress_bar(tmp_path, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # makes Rich treat the pipe as a terminal
    monkeypatch.setenv("TERM", "xterm")
    messages = cli("generate", "tangrams", "--out", tmp_path, "--limit", 2).stderr
    assert "━" in messages
    assert "6/6" in messages


def test_presets_lists_a_few_and_the_rest_on_request():
    few, every = (set(cli("presets", *flags).stdout.split()) for flags in ([], ["--all"]))
    assert {"form", "gscan", "tangrams"} <= few
    assert not {"gscan-rd-paper", "scene-t5-recursive"} & few
    assert set(built_in_presets()) <= every


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["presets"],
        ["convert", "a.tsv"],
        ["score", "a.tsv", "p.jsonl"],
        ["inspect", "a.tsv"],
    ],
)
def test_light_commands_do_not_import_tensorflow(tmp_path, arguments):
    (tmp_path / "a.tsv").write_text("a\t1:0 2:1\tswap\t1:1 2:0\n")
    (tmp_path / "p.jsonl").write_text('{"id": "a", "states": ["1:1"]}')
    result = cli(*arguments, cwd=tmp_path, python=["-X", "importtime"])
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "typer" in imported
    assert not imported & {"tensorflow", "keras", "apache_beam", "matplotlib"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run gscan-rdd", "unknown preset 'gscan-rdd'; did you mean 'gscan-rd'?"),
        ("run gscan-rd --set train.stepz=3", "did you mean 'train.steps'?"),
        ("run gscan-rd --data nowhere", "nowhere: no such file or folder"),
        ("run gscan-rd --data bad.tsv", "bad.tsv, line 1: this is a tangrams episode"),
        ("run gscan-rd --out .", "a run would replace its config.json"),
        ("run gscan-rd --out bad.tsv", "bad.tsv: cannot write there"),
        ("predict nowhere bad.tsv", "nowhere: no such model"),
        ("score bad.tsv bad.tsv", "bad.tsv, line 1: predictions must be JSON, or a table"),
        ("score bad.tsv other --report ./bad.tsv", "would replace a file that is being scored"),
        ("inspect bad.tsv", "bad.tsv, line 2: bad tangrams state"),
        ("download gscam", "did you mean 'gscan'?"),
        ("generate gscam --out out", "did you mean 'gscan'?"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_writes_nothing(tmp_path, arguments, cause):
    (tmp_path / "bad.tsv").write_text("a\t1:0\tkeep\t1:0\nb\t1:7\tkeep\t1:0\n")
    (tmp_path / "config.json").write_text("mine")
    assert_refused(cli(*arguments.split(), cwd=tmp_path), cause)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.tsv", "config.json"]


def test_convert_refuses_a_folder_without_data(tmp_path):
    assert_refused(cli("convert", ".", cwd=tmp_path), "this is a folder")


def test_convert_writes_the_lines_before_a_bad_one(tmp_path):
    (tmp_path / "bad.tsv").write_text("a\t1:0\tkeep\t1:0\nb\t1:7\tkeep\t1:0\n")
    result = cli("convert", "bad.tsv", cwd=tmp_path)
    assert (result.returncode, json.loads(result.stdout)["id"]) == (2, "a")
    assert result.stderr.startswith("error: bad.tsv, line 2: bad tangrams state")


def test_every_public_name_imports():
    assert all(getattr(worldstep, name).__name__ == name for name in worldstep.__all__)
