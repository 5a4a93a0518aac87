"""The toy world through the whole product, with TFX and without."""

import importlib.util
import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from unittest import mock

import filelock
import pytest
from toy import lamp_episodes, write_lamps, write_lines

import worldstep
from worldstep import InputError, WorldstepError
from worldstep.data.utils.versioned_json import read_json
from worldstep.models.training.checkpoints import Checkpoint
from worldstep.models.training.warm_start import _from_export

HAS_TFX = importlib.util.find_spec("tfx") is not None
needs_tfx = pytest.mark.skipif(not HAS_TFX, reason="TFX is not installed")
RUNNERS = [
    pytest.param(False, id="plain"),
    pytest.param(True, id="tfx", marks=[needs_tfx, pytest.mark.slow]),
]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_lamps(tmp_path_factory.mktemp("lamps"))


@pytest.fixture(scope="module")
def first_run(data, lamps, tmp_path_factory):
    """Gives a runner's folder as its first run left it, and that run's metrics.

    The folder is restored in place, because TFX's cache holds absolute paths.
    """
    done = {}

    def get(tfx):
        if tfx not in done:
            out = tmp_path_factory.mktemp("run") / "out"
            if tfx:
                done[tfx] = out, run(data, out, tfx)
            else:
                shutil.copytree(lamps[0] / "runs/lamps", out)
                done[tfx] = out, read_json(str(out / "metrics.json"))
            shutil.copytree(out, out.with_name("copy"))
        out, metrics = done[tfx]
        shutil.rmtree(out)
        shutil.copytree(out.with_name("copy"), out)
        return out, metrics

    return get


def run(data, out, tfx, **options):
    # TFX would take these for flags of its own, and exit.
    with mock.patch("sys.argv", ["script.py", "--verbosity=loud", "--runner=Mine"]):
        return worldstep.run(data / "lamps.toml", data=data, out=out, tfx=tfx, **options)


def versions(out):
    return sorted(int(path.name) for path in (out / "serving").glob("?" * 10))


def results(out):
    paths = [path for path in out.rglob("*") if path.is_file()]
    return {p: p.read_bytes() for p in paths if p.relative_to(out).parts[0] not in ("work", "logs")}


def executions(out):
    """Counts of (component, whether it came from the cache), from TFX's metadata."""
    query = "SELECT t.name, e.last_known_state FROM Execution e JOIN Type t ON t.id = e.type_id"
    with closing(sqlite3.connect(out / "work/metadata.sqlite")) as database:
        return Counter((name.split(".")[-1], state == 5) for name, state in database.execute(query))


@pytest.mark.parametrize("tfx", RUNNERS)
def test_a_run_leaves_its_folder(first_run, data, tfx):
    out, metrics = first_run(tfx)
    perfect = {"count": 20, "acc_final": 100, "acc_all": 100, "acc_by_step": [100, 100]}
    dev = dict(metrics["splits"]["dev"])
    assert {point["accuracy"] for point in dev.pop("acc_by_coverage")} == {100}
    assert dev == perfect
    assert metrics["splits"]["test"]["acc_by_step"][0] == 0  # its instructions lie
    assert metrics["train"]["steps"] == 80
    assert metrics["data"]["synthetic_episodes"] == {"train": 0, "dev": 0, "test": 0}
    assert metrics["data"]["warnings"][0].startswith("Dev has only 20 of the 100")
    assert not list((out / "checkpoints").iterdir())
    assert json.loads((out / "metrics.json").read_text()).items() >= metrics.items()
    assert (
        json.loads((out / "config.json").read_text())["worldstep_version"] == worldstep.__version__
    )
    assert list((out / "logs").glob("*/events.out.tfevents.*"))

    page = (out / "report.html").read_text()
    assert "<svg" in page
    assert ">100.0 [83.9, 100.0]</td>" in page  # Wilson's lower bound is 20 / (20 + 1.96**2).
    assert "src=" not in page
    assert "flip the left lamp" in page

    episodes = worldstep.read(data / "test.jsonl", world="toy:Lamps")
    served = worldstep.load(out / "serving" / str(metrics["serving"]["version"])).predict(episodes)
    stored = (out / "predictions/test.jsonl").read_text().splitlines()
    assert [prediction.to_json() for prediction in served] == [json.loads(line) for line in stored]
    scores = metrics["splits"]["test"] | {"warnings": []}
    assert worldstep.score(episodes, served, "toy:Lamps") == scores


@needs_tfx
@pytest.mark.slow
def test_both_runners_give_the_same_metrics(first_run):
    (_, plain), (_, with_tfx) = first_run(False), first_run(True)
    for key in ("parameters", "splits", "curve", "example"):
        assert plain[key] == with_tfx[key]
    assert plain["serving"]["score"] == with_tfx["serving"]["score"]


@needs_tfx
@pytest.mark.slow
def test_tfma_slices_agree_with_our_scorer(first_run):
    from worldstep.components.tfx_nodes.evaluation import sliced_scores

    out, metrics = first_run(True)
    sliced = sliced_scores(
        str(min(out.glob("work/*/Evaluator/evaluation/*"), key=lambda p: int(p.name)))
    )
    assert 0 < metrics["splits"]["test"]["acc_all"] < 100
    for split, ours in metrics["splits"].items():
        assert sliced[("split", split),]["candidate"] == pytest.approx(ours["acc_all"])
        by_step = [sliced[("split", split), ("step", step)]["candidate"] for step in (1, 2)]
        assert by_step == pytest.approx(ours["acc_by_step"])


@pytest.mark.parametrize("tfx", RUNNERS)
@pytest.mark.slow
def test_a_repeat_survives_a_damaged_cache_and_keeps_the_users_files(
    first_run, data, tfx, tmp_path
):
    out, first = first_run(tfx)
    card = json.loads((out / "model/assets.extra/checksums.json").read_text())
    folders = ["predictions", "model", "serving/2025", "logs", "work", "work/plain"]
    folders += ["checkpoints", f"checkpoints/{card['training_key']}"]
    theirs = [write_lines(out / folder / "gpt4.jsonl", ["mine"]) for folder in folders]
    theirs.append(write_lines(tmp_path / "linked.jsonl", ["mine"]))
    (out / "predictions/link").symlink_to(tmp_path)
    (cached,) = out.glob("work/**/variables.data*")
    cached.write_bytes(cached.read_bytes()[:100])

    again, version = run(data, out, tfx), first["serving"]["version"]
    assert again["splits"] == first["splits"]
    assert again["serving"]["reason"].startswith(f"Already served as version {version}")
    assert versions(out) == [again["serving"]["version"]] == [version]
    assert {path.read_text() for path in theirs} == {'"mine"\n'}
    followed = worldstep.load(out).follow("1:on 2:on 3:on", ["flip the left lamp"])
    assert followed.states == ["1:off 2:on 3:on"]


@pytest.mark.parametrize(
    ("start", "tfx"), [("model", False), pytest.param("step-80.npz", True, marks=needs_tfx)]
)
@pytest.mark.slow
def test_fine_tuning_that_does_harm_is_not_pushed(start, lamps, data, tfx, tmp_path):
    model = str(shutil.copytree(lamps[0] / "runs/lamps/model", tmp_path / "model"))
    words, weights = _from_export(model)
    Checkpoint({"words": words}, {"weights": weights}).save(str(tmp_path / "step-80.npz"))
    lies = shutil.copytree(data, tmp_path / "lies")
    write_lines(lies / "train.jsonl", lamp_episodes(200, 1, lie=True))
    source, out = str(tmp_path / start), tmp_path / "out"
    verdict = run(lies, out, tfx, settings={"train.start_from": source})["serving"]
    assert (verdict["baseline"], verdict["baseline_score"]) == (source, 100)
    assert verdict["reason"].endswith(f"worse than the 100.00% of the starting model, {source}.")
    assert (verdict["version"], versions(out)) == (None, [])


@pytest.mark.parametrize("tfx", RUNNERS)
@pytest.mark.slow
def test_dev_alone_decides_what_is_pushed(first_run, data, tfx):
    out, first = first_run(tfx)
    worse = run(data, out, tfx, steps=1)
    assert worse["splits"]["test"]["acc_all"] > first["splits"]["test"]["acc_all"]
    dev = worse["splits"]["dev"]["acc_all"]
    assert worse["serving"]["reason"] == (
        f"Not pushed: {dev:.2f}% of dev turns right is worse than the last blessed model's 100.00%."
    )
    assert versions(out) == [first["serving"]["version"]]
    assert json.loads((out / "config.json").read_text())["train"]["steps"] == 1

    again = run(data, out, tfx)
    assert again["splits"] == first["splits"]
    assert versions(out) == [first["serving"]["version"]] == [again["serving"]["version"]]
    if tfx:
        ran = executions(out)
        assert (ran["ExampleGen", False], ran["Trainer", False], ran["Trainer", True]) == (1, 2, 1)


@pytest.mark.parametrize("tfx", RUNNERS)
@pytest.mark.slow
def test_a_failed_run_damages_nothing(first_run, data, tfx):
    out, _ = first_run(tfx)
    before = results(out)
    with pytest.raises(WorldstepError, match=r"^training diverged at step"):
        run(data, out, tfx, settings={"train.learning_rate": 1e12})
    assert results(out) == before


@pytest.mark.parametrize("tfx", RUNNERS)
@pytest.mark.slow
def test_other_data_starts_afresh(first_run, data, tfx, tmp_path):
    out, _ = first_run(tfx)
    other = shutil.copytree(data, tmp_path / "other")
    (other / "test.jsonl").unlink()
    write_lines(other / "dev.jsonl", lamp_episodes(20, 4))
    metrics = run(other, out, tfx, steps=1)
    assert metrics["serving"]["last_blessed_score"] is None
    assert metrics["serving"]["version"] == versions(out)[-1]
    assert [path.name for path in (out / "predictions").iterdir()] == ["dev.jsonl"]


@needs_tfx
@pytest.mark.slow
def test_tfx_respects_a_model_that_was_blessed_without_it(first_run, data):
    out, _ = first_run(False)
    verdict = run(data, out, True, steps=1)["serving"]
    assert (verdict["last_blessed_score"], verdict["version"]) == (100, None)


@needs_tfx
@pytest.mark.slow
def test_tfx_forgets_a_version_that_was_deleted(first_run, data):
    out, _ = first_run(True)
    shutil.rmtree(out / "serving")
    verdict = run(data, out, True, steps=1)["serving"]
    assert (verdict["last_blessed_score"], [verdict["version"]]) == (None, versions(out))


def test_two_runs_cannot_share_a_folder(first_run, data):
    out, _ = first_run(False)
    with filelock.FileLock(out / ".worldstep/lock"), pytest.raises(InputError, match="another run"):
        run(data, out, False)
