"""Runs in a bucket, and runs whose storage fails."""

import errno
import gc
import gzip
import os
import sys
import time

import numpy as np
import pytest
from toy import write_lamps

import worldstep
from worldstep import InputError, WorldstepError
from worldstep.components.run import lock
from worldstep.components.run.cache_keys import records_key, training_key
from worldstep.components.run.own_files import copy_files
from worldstep.data.utils import files
from worldstep.models.training.checkpoints import Checkpoint
from worldstep.pipeline.config.resolve import load_config
from worldstep.pipeline.runners.faults import explaining_faults


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_lamps(tmp_path_factory.mktemp("lamps"))


@pytest.mark.slow
def test_every_stage_reads_and_writes_a_bucket(data):
    copy_files(str(data), "ram://bucket/lamps", files.names_in(str(data)))
    out = "ram://bucket/run"
    metrics = worldstep.run("ram://bucket/lamps/lamps.toml", data="ram://bucket/lamps", out=out)
    assert metrics["splits"]["dev"]["acc_all"] == 100
    assert {"model", "predictions", "report.html", "serving", "logs"} <= set(files.names_in(out))
    follower = worldstep.load(f"{out}/serving/{metrics['serving']['version']}")
    assert follower.follow("1:on 2:on 3:on", ["flip the left lamp"]).states == ["1:off 2:on 3:on"]
    assert not files.exists(f"{out}/checkpoints") or not files.names_in(f"{out}/checkpoints")

    files.write_bytes(theirs := f"{out}/predictions/gpt4.jsonl", b"mine")
    again = worldstep.run("ram://bucket/lamps/lamps.toml", data="ram://bucket/lamps", out=out)
    assert again["serving"]["already_served"]
    assert files.names_in(f"{out}/serving") == [str(metrics["serving"]["version"])]
    assert files.exists(theirs)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_a_checkpoint_on_a_full_disk_raises_one_error(monkeypatch):
    later = []
    monkeypatch.setattr(sys, "unraisablehook", later.append)
    with pytest.raises(WorldstepError, match="the disk is full"), explaining_faults("out"):
        Checkpoint({"step": 1}, {"weights": {"a": np.zeros(100_000)}}).save("/dev/full")
    gc.collect()
    assert not later


def test_a_bucket_is_leased_to_one_run(monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 30)
    monkeypatch.setattr(lock, "_SETTLE_SECONDS", 0)
    with lock.locked("ram://leased"):
        with pytest.raises(InputError, match="another run"):
            lock.locked("ram://leased").__enter__()
        later = time.time() + 31  # as after a kill
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: later)
            with lock.locked("ram://leased"):
                pass


@pytest.mark.slow
def test_a_full_disk_and_a_cut_record_file_are_named_and_lose_nothing(data, tmp_path, monkeypatch):
    def run():
        return worldstep.run(data / "lamps.toml", data=data, out=tmp_path, tfx=False)

    def fill_up(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(WorldstepError, match="the disk is full"):
        patch.setattr("worldstep.components.stages.train.export", fill_up)
        run()
    (checkpoint,) = tmp_path.glob("checkpoints/*/step-80.npz")

    (shard,) = tmp_path.glob("work/plain/*/records/Split-train/*")
    shard.write_bytes(gzip.compress(b""))  # cut between two records, as no reader could tell
    with pytest.raises(InputError, match=f"^{shard}: this record file has 20 bytes.*Delete"):
        run()
    assert checkpoint.exists()


def test_damage_that_a_library_finds_is_explained():
    class DataLossError(Exception):
        pass

    with (
        pytest.raises(WorldstepError, match=r"^out: a record file is damaged"),
        explaining_faults("out"),
    ):
        raise RuntimeError("while running a stage") from DataLossError("corrupted record at 0")


def test_nothing_is_reused_once_its_inputs_change(tmp_path):
    def keys(fingerprint="same", **settings):
        dotted = {key.replace("__", "."): value for key, value in settings.items()}
        config = load_config("tangrams-t5", {"train.start_from": str(tmp_path / "a.npz")} | dotted)
        return records_key(config, fingerprint), training_key(config, fingerprint)

    def changed(other):
        return tuple(new != old for new, old in zip(other, usual, strict=True))

    (tmp_path / "a.npz").write_text("weights")
    usual = keys()
    assert changed(keys(deploy__image="other", train__checkpoint_seconds=1)) == (False, False)
    assert changed(keys(train__learning_rate=0.5)) == changed(keys(seed=1)) == (False, True)
    assert changed(keys("other")) == changed(keys(supervision="final")) == (True, True)
    (tmp_path / "a.npz").write_text("other weights")
    assert changed(keys()) == (False, True)


def test_a_helper_module_of_the_users_world_counts_as_its_code(tmp_path, monkeypatch):
    (tmp_path / "my_rules.py").write_text("def step(): return 1")
    (tmp_path / "unrelated.py").write_text("")
    source = "from my_rules import step\nfrom toy import Lamps\nclass Mine(Lamps): pass"
    (tmp_path / "my_world.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    config = load_config("tangrams-t5", data=tmp_path, world="my_world:Mine")
    first = records_key(config, "same")
    (tmp_path / "unrelated.py").write_text("# edited")
    assert records_key(config, "same") == first
    (tmp_path / "my_rules.py").write_text("def step(): return 2")
    assert records_key(config, "same") != first
