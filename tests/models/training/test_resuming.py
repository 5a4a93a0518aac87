import os
import signal
from dataclasses import asdict, replace

import numpy as np
import pytest
from prepared import BASELINE, NAVIGATOR, fitted, records, untrained

from worldstep import InputError, get_world
from worldstep.data.utils import files
from worldstep.models.registry import build_task
from worldstep.models.training import checkpoints, input_pipeline, loop
from worldstep.models.training.checkpoints import Checkpoint
from worldstep.models.training.config import TrainConfig
from worldstep.models.training.warm_start import load_earlier_weights
from worldstep.pipeline.config.resolve import load_config

NOISY = replace(BASELINE, dropout=0.3)
TRAINING = TrainConfig(12, 8, "adam", 0.02, validate_every=4, validation_limit=8)


def at_step(step, act):
    return lambda progress: act() if progress.done == step else None


def numbered(step):
    return Checkpoint({"step": step}, {"weights": {"a/b": np.full(3000, step, "f4")}})


@pytest.mark.slow
def test_an_interrupted_training_ends_as_an_unbroken_one(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(input_pipeline, "RESHUFFLE_STEPS", 6)
    monkeypatch.setattr(loop, "_CURVE_POINTS", 4)
    whole = untrained(NOISY, "gscan")
    expected = asdict(fitted(whole, "gscan", TRAINING, tmp_path / "whole")) | {"seconds": 0}

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "report", at_step(7, lambda: os.kill(os.getpid(), signal.SIGINT)))
        fitted(untrained(NOISY, "gscan"), "gscan", TRAINING, tmp_path)
    assert os.listdir(tmp_path / "checkpoints") == ["step-7.npz"]
    assert "Saved at step 7" in caplog.text

    steps, resumed = [], untrained(NOISY, "gscan")
    monkeypatch.setattr(loop, "report", lambda progress: steps.append(progress.done))
    assert asdict(fitted(resumed, "gscan", TRAINING, tmp_path)) | {"seconds": 0} == expected
    assert steps == [8, 9, 10, 11, 12]
    for ours, theirs in zip(
        resumed.network.get_weights(), whole.network.get_weights(), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)


def test_sigterm_is_held_until_the_work_is_saved():
    events = []
    earlier = signal.signal(signal.SIGTERM, lambda *_: events.append("ended"))
    try:
        with loop.held_signals() as received:
            signal.raise_signal(signal.SIGTERM)
            events.append("saved")
    finally:
        signal.signal(signal.SIGTERM, earlier)
    assert (received, events) == ([signal.SIGTERM], ["saved", "ended"])


@pytest.mark.slow
def test_training_stops_early_once_dev_loss_stalls(tmp_path):
    config = TrainConfig(50, 8, learning_rate=0.0, validate_every=2, patience=3)
    history = fitted(untrained(NAVIGATOR, "gscan"), "gscan", config, tmp_path)
    assert (history.steps, [point["step"] for point in history.dev]) == (8, [2, 4, 6, 8])


@pytest.mark.parametrize("damage", ["cut", "flipped", "empty"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(damage, tmp_path, caplog):
    for step in (10, 20, 100):
        checkpoints.add(str(tmp_path), numbered(step))
    assert sorted(os.listdir(tmp_path)) == ["step-100.npz", "step-20.npz"]
    whole = (tmp_path / "step-100.npz").read_bytes()
    spoilt = {"cut": whole[:-50], "flipped": whole[:5000] + b"x" + whole[5001:], "empty": b""}
    (tmp_path / "step-100.npz").write_bytes(spoilt[damage])
    assert checkpoints.latest(str(tmp_path)).arrays["weights"]["a/b"][0] == 20
    assert "step-100.npz: the checkpoint is damaged" in caplog.text
    checkpoints.add(str(tmp_path), numbered(30))
    assert sorted(os.listdir(tmp_path)) == ["step-20.npz", "step-30.npz"]


@pytest.mark.parametrize("remote", [False, True])
def test_a_write_that_fails_leaves_the_earlier_file(remote, tmp_path):
    folder = f"ram://{tmp_path.name}" if remote else str(tmp_path)
    numbered(1).save(f"{folder}/step-1.npz")
    with pytest.raises(OSError, match="full"), files.writing(f"{folder}/step-1.npz") as file:
        file.write(b"half")
        raise OSError("full")
    assert files.names_in(folder) == ["step-1.npz"]
    assert checkpoints.latest(folder).facts == {"step": 1}


def test_earlier_weights_are_matched_to_new_data_by_word():
    config, manifest = load_config("gscan").model, records("gscan")[1]
    more = replace(manifest, words=manifest.words + type(manifest.words)(briskly=10**6))
    usual, shifted = (build_task(config, get_world("gscan"), each) for each in (manifest, more))
    for task in (usual, shifted):
        load_earlier_weights(task, "gscan")
    assert usual.words.index("red") != shifted.words.index("red")
    red, also_red, new = (
        task.policy.attribute_weights.numpy()[task.words.index(word)]
        for task, word in ((usual, "red"), (shifted, "red"), (shifted, "briskly"))
    )
    assert red.max() > 1
    np.testing.assert_array_equal(red, also_red)
    assert not new.any()
    with pytest.raises(InputError, match="gscan is another kind or size of model"):
        load_earlier_weights(untrained(NAVIGATOR, "gscan"), "gscan")
