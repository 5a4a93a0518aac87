"""The shipped tracker, whose encoder comes from Hugging Face."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from tiny_t5 import write_checkpoint

import worldstep

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def woz():
    try:
        return worldstep.load("woz")
    except worldstep.InputError as error:
        if "needs the encoder" not in str(error):
            raise
        pytest.skip(str(error))


def test_a_missing_or_wrong_encoder_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("WORLDSTEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("WORLDSTEP_ENCODER", str(tmp_path))
    with pytest.raises(worldstep.InputError, match=r"google/flan-t5-small.*WORLDSTEP_ENCODER"):
        worldstep.load("woz")
    monkeypatch.setenv("WORLDSTEP_ENCODER", write_checkpoint(tmp_path / "t5"))
    with pytest.raises(worldstep.InputError, match="this is not it"):
        worldstep.load("woz")


@pytest.mark.slow
def test_it_copies_new_food_and_follows_a_change_of_mind(woz):
    session = woz.session()
    said = "I'd like Sri Lankan food in the north"
    assert session.say(said).state == {"food": "Sri Lankan", "area": "north"}
    assert session.say("How is your day going?", "There is none, I'm afraid.").changes == []
    [change] = session.say("how about the south instead?", "Fine, thank you.").changes
    assert (change["field"], change["value"]) == ("area", "south")
    assert change["evidence"] == {"turn": 2, "speaker": "user", "start": 14, "end": 19}
    session.state["food"] = "Thai"
    update = session.say("I don't mind", "What price range would you like?")
    assert update.state == {"food": "Thai", "area": "south", "price range": "dontcare"}


@pytest.mark.slow
def test_a_value_is_found_at_either_end_of_a_long_turn(woz):
    story = "We have been walking around all day, and we are tired and hungry by now. " * 20
    said = f"I am looking for a cheap restaurant. {story} It should serve Greek food."
    update = woz.session().say(said)
    assert update.state == {"price range": "cheap", "food": "Greek"}
    marked = {said[x["evidence"]["start"] : x["evidence"]["end"]] for x in update.changes}
    assert marked == {"cheap", "Greek"}


@pytest.mark.slow
def test_it_scores_on_dev_what_its_run_did(woz, shared):
    dev = list(worldstep.read(shared / "dialogues/woz", "dev"))
    recorded = json.loads((ROOT / "benchmarks/results/forms/woz.seed0.json").read_text())
    score = worldstep.score(dev, woz.predict(dev))["acc_all"]
    assert score == pytest.approx(recorded["splits"]["dev"]["acc_all"], abs=0.3)


@pytest.mark.slow
def test_the_booking_assistant_asks_for_what_is_missing(woz):
    example = [sys.executable, str(ROOT / "examples/booking_assistant.py")]
    typed = "I want Korean food\nsomething cheap\nthe west, please\n"
    printed = subprocess.run(
        example, input=typed, capture_output=True, text=True, check=True
    ).stdout
    assert printed.index("What price range") < printed.index("Which part of town")
    form = json.loads(printed.rpartition("I have: ")[2])
    assert form == {"food": "Korean", "area": "west", "price range": "cheap"}
