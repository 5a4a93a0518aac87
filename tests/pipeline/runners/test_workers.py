"""Two worker processes, in a network namespace that has only loopback."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from toy import write_lamps

pytestmark = pytest.mark.slow

CLUSTER = {"chief": ["localhost:2222"], "worker": ["localhost:2223"]}


def on_two_workers(folder, *arguments):
    """What each printed."""
    isolated = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "bash", "-c"]
    if subprocess.run(f"{shlex.join(isolated)} 'ip link set lo up'", shell=True).returncode:
        pytest.skip("no network namespace can be made here")
    script = "ip link set lo up\n"
    for kind in CLUSTER:
        described = json.dumps({"cluster": CLUSTER, "task": {"type": kind, "index": 0}})
        command = shlex.join(
            ["env", f"TF_CONFIG={described}", sys.executable, *map(str, arguments)]
        )
        script += f"{command} > {kind}.out 2> {kind}.err &\n"
    done = subprocess.run([*isolated, script + "wait -n && wait -n"], cwd=folder, timeout=1200)
    assert done.returncode == 0, [(folder / f"{kind}.err").read_text()[-3000:] for kind in CLUSTER]
    return [(folder / f"{kind}.out").read_text() for kind in CLUSTER]


def test_two_workers_take_the_step_of_one_device(tmp_path):
    checked = ["navigator", "contrastive"]
    printed = on_two_workers(tmp_path, Path(__file__).parents[2] / "replicas.py")
    assert [text.split() for text in printed] == [checked, checked]


def test_two_workers_share_a_run_and_only_the_chief_writes(tmp_path):
    data = write_lamps(tmp_path / "data")
    run = "run", data / "lamps.toml", "--data", data, "--out", "out"
    on_two_workers(tmp_path, "-m", "worldstep", *run, "--set", "train.strategy=multi_worker")
    assert (
        json.loads((tmp_path / "out/metrics.json").read_text())["splits"]["dev"]["acc_all"] == 100
    )
    assert len(list((tmp_path / "out/logs").glob("*/events.*"))) == 1
    assert len(list((tmp_path / "out/serving").iterdir())) == 1
    assert "Exporting" not in (tmp_path / "worker.err").read_text()
