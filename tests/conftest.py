import gc
import os
import pickle
import random
import signal
import sys
from pathlib import Path

import filelock
import pytest
from command import cli
from hypothesis import settings
from orders import write_orders
from toy import write_lamps

from worldstep.models.runtime import prepare_environment

os.environ["NO_GCE_CHECK"] = "true"
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Subprocesses find the toy world too, and this checkout's code even if another is installed.
_TESTS = Path(__file__).parent
os.environ["PYTHONPATH"] = os.pathsep.join(map(str, [_TESTS, _TESTS.parent / "src"]))
prepare_environment()
# A shell starts a background job with SIGINT ignored, and the Ctrl-C tests need it back.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # The collector would otherwise scan the imported libraries again and again.
    # The tests of replicas need two logical CPUs. TensorFlow fixes the number at its first op.
    if tf := sys.modules.get("tensorflow"):
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )


def pytest_runtest_setup(item):
    # Optimising a graph takes longer than a quick test runs it. The slow tests keep it on.
    if tf := sys.modules.get("tensorflow"):
        is_quick = item.get_closest_marker("slow") is None
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": is_quick})


# Keras seeds its initial weights from `random`, and they must not depend on the tests' order.
@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup():
    random.seed(0)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call():
    random.seed(0)


@pytest.fixture(scope="session")
def shared():
    """The reference data, which lies beside the checkout when it is there at all."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "scone").is_dir():
        pytest.skip("the reference data is not in ../shared")
    return folder


def _trained_once(tmp_path_factory, worker_id, name, write, *arguments):
    """A folder in which the command line has trained a model, and the command's result.

    All of pytest's workers share it, so a test that changes the run must work on a copy.
    """
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / f"shared-{name}"
    saved = folder / "result.pickle"
    with filelock.FileLock(f"{folder}.lock"):
        if not saved.exists():
            write(folder / "data")
            saved.write_bytes(pickle.dumps(cli("run", *arguments, cwd=folder)))
    result = pickle.loads(saved.read_bytes())
    assert result.returncode == 0, result.stderr
    return folder, result


@pytest.fixture(scope="session")
def lamps(tmp_path_factory, worker_id):
    """A run on the toy world."""
    arguments = "data/lamps.toml", "--data", "data", "--world", "toy:Lamps", "--no-tfx"
    return _trained_once(tmp_path_factory, worker_id, "lamps", write_lamps, *arguments)


@pytest.fixture(scope="session")
def orders(tmp_path_factory, worker_id):
    """A run of the form tracker on the chats of orders.py, with a tiny, random encoder."""

    def write(folder):
        from tiny_t5 import write_checkpoint

        write_orders(folder)
        write_checkpoint(folder / "t5")

    arguments = ["form", "--data", "data/chats.jsonl", "--schema", "data/order.json", "--steps=250"]
    arguments += [f"--set=model.{x}" for x in ("pretrained=data/t5", "width=32", "layers=1")]
    arguments += ["--set=train.learning_rate=0.01", "--no-tfx"]
    return _trained_once(tmp_path_factory, worker_id, "orders", write, *arguments)


@pytest.fixture(scope="session")
def tracker_export(orders):
    return str(orders[0] / "runs" / "form" / "model")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORLDSTEP_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
