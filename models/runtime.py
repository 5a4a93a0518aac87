"""Settings that TensorFlow, Keras and TFX read once, when they are imported."""

import contextlib
import gc
import os
import platform
import sys
from collections.abc import Iterator
from typing import Any

_ONEDNN = "TF_ENABLE_ONEDNN_OPTS"
_PROCESSOR = "/proc/cpuinfo"


def prepare_environment() -> None:
    """Call this before importing any of them. A user's own values are kept."""
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    os.environ.setdefault("TF_USE_LEGACY_KERAS", "0")  # TFX would otherwise switch to Keras 2
    if platform.machine() == "x86_64":
        # Off by default on AMD processors, where T5 trains far faster with it.
        os.environ.setdefault(_ONEDNN, "1")


def import_for_serving(small_ops: bool) -> Any:
    """Imports TensorFlow with the tokenizer's ops, and returns it.

    oneDNN's set-up for each op doubles the latency of a model that has `small_ops`. So it is left
    off, if this import is the first and the user has not chosen.
    """
    switched_off = small_ops and "tensorflow" not in sys.modules and _ONEDNN not in os.environ
    if switched_off:
        os.environ[_ONEDNN] = "0"
    prepare_environment()
    with without_collection():
        import tensorflow as tf
        import tensorflow_text  # noqa: F401
    if switched_off:
        del os.environ[_ONEDNN]  # It has been read, and other processes should not inherit it.
    return tf


def has_fast_bfloat16() -> bool:
    """Whether oneDNN is on, and this processor has instructions for it. Emulation is slower."""
    if os.environ.get(_ONEDNN) != "1" or not os.path.exists(_PROCESSOR):
        return False
    with open(_PROCESSOR) as file:
        return "avx512_bf16" in file.read()


def skip_graph_optimisation() -> None:
    """Saves seconds on a signature's first call, and slows the later ones, in all the process."""
    import tensorflow as tf

    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
    """Pauses the garbage collector, which takes half the time of making many lasting objects."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def limit_op_threads(microbatches: int) -> None:
    """Limits each op to `cores // microbatches` threads, so that micro-batches run in parallel.

    It holds for the whole process, and has no effect once TensorFlow has run an op.
    """
    if microbatches > 1:
        usable = os.sched_getaffinity(0) if sys.platform == "linux" else range(os.cpu_count() or 1)
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(max(1, len(usable) // microbatches)))
