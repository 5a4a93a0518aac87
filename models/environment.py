"""Settings that TensorFlow, Keras and TFX read once, when they are imported."""

import os
import platform


def prepare_environment() -> None:
    """Call this before importing any of them. A user's own values are kept."""
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    os.environ.setdefault("TF_USE_LEGACY_KERAS", "0")  # TFX would otherwise switch to Keras 2
    if platform.machine() == "x86_64":
        # Off by default on AMD processors, where T5 trains far faster with it.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
