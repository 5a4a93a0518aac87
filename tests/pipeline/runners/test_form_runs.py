"""Runs of the form tracker that differ from the one that the `orders` fixture makes."""

import json
import random
from typing import Literal

import pydantic
import pytest
from orders import conversation
from tiny_t5 import write_checkpoint

import worldstep

pytestmark = pytest.mark.slow


class Order(pydantic.BaseModel):
    size: Literal["small", "large"]
    cups: int | None = None


def chats(count, seed):
    """Conversations that have only their final form."""
    draw = random.Random(seed)
    for chat in (conversation(draw, f"{seed}-{number}") for number in range(count)):
        final = [message.pop("state", {}) for message in chat["messages"]][-1]
        yield chat | {"final_state": {key: final.get(key) for key in Order.model_fields}}


@pytest.fixture
def small(tmp_path):
    sizes = {"pretrained": write_checkpoint(tmp_path / "t5"), "width": 16, "layers": 1}
    return {f"model.{name}": value for name, value in sizes.items()}


def test_final_forms_in_memory_teach_each_turn_and_tfx_blesses_the_result(tmp_path, small):
    data = {"train": chats(120, seed=0), "dev": chats(30, seed=1)}
    settings = small | {"train.learning_rate": 0.02}
    metrics = worldstep.run(
        "form", data=data, schema=Order, settings=settings, steps=120, out=tmp_path
    )
    score = metrics["splits"]["dev"]["acc_all"]
    assert score > 80
    assert metrics["serving"]["score"] == pytest.approx(score, abs=0.01)
    served = worldstep.load(tmp_path / "serving" / str(metrics["serving"]["version"]))
    said, asked = ["make it large", "8 cups", "make it small"], ["", "Fine. How many?", "Fine."]
    expected = [{"size": "large"}, {"size": "large", "cups": 8}, {"size": "small", "cups": 8}]
    assert served.follow({}, said, asked).states == expected


def test_the_head_compiles_under_xla_on_two_replicas(tmp_path, small):
    """The schema is inferred, and the blessing takes any spelling that a label lists."""
    label = {"state": {"size": "large"}, "instructions": ["hi"], "states": [{"size": "big"}]}
    label["spellings"] = [{"size": ["big", "large"]}]
    train = [{"state": {}, "instructions": ["a", "large"], "states": [None, {"size": "large"}]}] * 6
    settings = small | {"train.xla": True, "train.strategy": "mirrored", "train.batch_size": 4}
    data = {"train": train, "dev": [label]}
    settings["supervision"] = "final"
    metrics = worldstep.run("form", data=data, settings=settings, steps=3, out=tmp_path, tfx=False)
    assert metrics["serving"]["score"] == metrics["splits"]["dev"]["acc_all"] == 100
    assert list(json.loads((tmp_path / "schema.json").read_text())["properties"]) == ["size"]


def test_no_ones_own_value_is_exported_and_an_inferred_schema_binds_no_caller(tmp_path, small):
    guests = enumerate(["Quillon", "Marisol", "Thaddeus", "Ondine"])
    train = [
        {"instructions": [f"{name}, room {room}"], "states": [{"name": name, "room": room}]}
        for room, name in guests
    ]
    data = {"train": train[:3], "dev": train[3:]}
    worldstep.run("form", data=data, settings=small, steps=2, out=tmp_path, tfx=False)
    stored = b"".join(x.read_bytes() for x in (tmp_path / "model").rglob("*") if x.is_file())
    assert b"marisol" not in stored.lower()
    session = worldstep.load(tmp_path).session({"room": "the attic"})
    assert session.say("hello").state["room"] == "the attic"
