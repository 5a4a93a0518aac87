"""Records that are prepared on a real Dask cluster: a scheduler and two worker processes."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import sleep

import pytest
import tensorflow as tf
import toy
from apache_beam.runners.dask.dask_runner import DaskOptions
from command import cli
from distributed import LocalCluster

from worldstep import WorldstepError
from worldstep.components.run.context import RunContext
from worldstep.components.run.deploy_config import DeployConfig
from worldstep.components.stages import dask_cluster
from worldstep.components.stages.preprocess import prepare
from worldstep.pipeline.config.resolve import load_config


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as started:
        yield started


def prepared(folder, preset, settings, address=None, **flags):
    """Returns the manifest, and the parsed records of each shard."""
    cluster = {"deploy.beam": "dask", "deploy.dask": address} if address else {}
    config = load_config(preset, settings | cluster, **flags)
    sharing = (dask_cluster.dask_args(config.deploy), 16) if address else ()
    manifest = prepare(RunContext(config), f"{folder}/records", f"{folder}/gold", *sharing)
    return manifest, {
        path.relative_to(folder): list(tf.data.TFRecordDataset(path, "GZIP").as_numpy_iterator())
        for path in Path(folder).glob("*/Split-*/*")
    }


@pytest.mark.slow
def test_a_worker_that_is_killed_loses_and_repeats_nothing(cluster, tmp_path):
    settings = {"data.train_limit": 8_500, "data.eval_limit": 20}
    with cluster.get_client() as client, ThreadPoolExecutor() as pool:
        victim = min(client.run(os.getpid).values())
        address = cluster.scheduler_address
        running = pool.submit(prepared, tmp_path / "dask", "gscan-relations", settings, address)
        while not (list(tmp_path.glob("dask/records/Split-*/*")) or running.done()):
            sleep(0.05)
        assert not running.done()
        os.kill(victim, signal.SIGKILL)
        found = running.result()
    assert found[0].splits["train"]["episodes"] == 8_500
    assert found == prepared(tmp_path / "local", "gscan-relations", settings)


@pytest.mark.slow
def test_a_world_that_the_workers_cannot_import_is_sent_to_them(cluster, tmp_path):
    data = toy.write_lamps(tmp_path / "data")
    (tmp_path / "my_lamps.py").write_text(Path(toy.__file__).read_text())
    arguments = data / "lamps.toml", "--data", data, "--world", "my_lamps:Lamps", "--steps", 2
    arguments += "--set", "deploy.beam_args=--dask_npartitions=4"
    result = cli("run", *arguments, "--no-tfx", "--dask", cluster.scheduler_address, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "Using the Dask cluster" in result.stderr
    assert "no effect" not in result.stderr


def test_a_users_own_partitions_replace_ours():
    def partitions(flags):
        deploy = DeployConfig(beam="dask", dask="tcp://127.0.0.1:1", beam_args=flags)
        options = DaskOptions(dask_cluster.dask_args(deploy))
        return options.npartitions, options.partition_size

    assert partitions("") == (None, 1)
    assert partitions("--dask_npartitions=4") == partitions("--dask_npartitions 4") == (4, None)
    assert partitions("--dask_partition_size=3") == (None, 3)
    for flags in ("--dask_npartitions=4 --dask_partition_size=3", "--dask_npartitions=four"):
        with pytest.raises(WorldstepError, match=r"^deploy\.beam_args: .*--dask_npartitions"):
            partitions(flags)


def test_an_unreachable_cluster_is_one_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # It never listens, so it refuses every connection.
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(WorldstepError, match=f"^no Dask scheduler answers at {address}$"):
            prepared(tmp_path, "tangrams", {}, address)
