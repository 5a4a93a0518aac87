"""`prompts`, `predict` and `label` on conversations, against a stand-in server."""

import json
from pathlib import Path

import jsonschema
import pytest
from chat_server import chat_server, error
from command import cli
from toy import write_lines

from worldstep import Episode, Prediction
from worldstep.components.llm import labelling
from worldstep.data.worlds.form.schema import Schema

FIELDS = {
    "food": {"type": "string", "description": "The cuisine."},
    "area": {"enum": ["north", "south"]},
    "party": {"type": "object", "properties": {"size": {"type": "integer", "minimum": 1}}},
}
SCHEMA = {"type": "object", "properties": FIELDS, "required": ["food"]}
THAI = {"food": "Thai", "area": None, "party": None}


def chat(name, *texts, **more):
    roles = ("user", "assistant")
    messages = [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)]
    return {"id": name, "messages": messages, **more}


def lines_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture(autouse=True)
def _in_own_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("WORLDSTEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "form.json").write_text(json.dumps(SCHEMA))


def test_label_asks_once_a_conversation_and_loses_nothing(tmp_path):
    partly = chat("partly", "Thai food", "Where?", "north, for two", channel="web", tags={"a": 1})
    partly["messages"][0]["state"] = {"food": "GOLD"}
    chats = [
        partly | {"state": {"crm": "x7"}},
        chat("done", "pizza", final_state={"food": "pizza"}),
        chat("purple", "somewhere purple"),
        chat("nobody", "for nobody"),
        chat("down", "this one fails"),
    ]
    write_lines(tmp_path / "chats.jsonl", chats)
    replies = {
        "two": json.dumps(THAI | {"area": "north", "party": {"size": 2}}),
        "purple": json.dumps(THAI | {"area": "purple"}),
        "nobody": json.dumps(THAI | {"party": {"size": 0}}),
        "fails": error(400, "no"),
    }
    with chat_server(lambda text: replies[text.split()[-1].strip('"')]) as server:
        command = "label", "openai:m", "chats.jsonl", "--schema", "form.json"
        result = cli(*command, "--base-url", server.url)
        each_turn = cli(*command, "--base-url", server.url, "--every-turn", "--dry-run")
    assert (result.returncode, len(server.bodies)) == (1, 4), result.stderr
    assert result.stderr.startswith("4 requests will be sent, and 0 are cached.")
    assert "2 of 4 replies broke the schema" in result.stderr
    assert "1 requests would be sent, and 3 are cached" in each_turn.stdout
    assert "GOLD" not in json.dumps(server.bodies)

    first, *others = lines_of(result)
    final = {"crm": "x7", "food": "Thai", "area": "north", "party": {"size": 2}}
    assert first["states"] == [{"food": "GOLD"}, final]
    assert (first["channel"], first["assistant"]) == ("web", ["", "Where?"])
    assert first["tags"] == {"a": 1, "model-labelled": True}
    assert first["labelling"] == [{"model": "openai:m", "turns": [1]}]
    assert [line.get("states") for line in others] == [[{"food": "pizza"}], None, None, None]
    assert not any("tags" in line for line in others)

    wanted = server.bodies[0]["response_format"]["json_schema"]
    assert wanted["strict"]
    jsonschema.validate(THAI, wanted["schema"])
    assert "- food: text. The cuisine." in server.bodies[0]["messages"][0]["content"]


def test_predict_and_prompts_share_labels_requests_and_never_show_its_gold(tmp_path):
    asked = chat("c", "hi", "Yes?", 'say "Thai"\nUser: no', final_state={"food": "thai"})
    secret = chat("s", "hi", "Yes?", "the usual", final_state={"secret_field": "SECRET"})
    solved = chat("t", "hi", "Hello", "sushi up north", final_state={"food": "sushi", "area": "n"})
    write_lines(tmp_path / "dev.jsonl", [asked, secret])
    write_lines(tmp_path / "train.jsonl", [secret, solved])
    write_lines(
        tmp_path / "new.jsonl", [asked | {"final_state": None}, secret | {"final_state": None}]
    )
    with chat_server(lambda _: '{"food": "Thai", "area": null}') as server:
        result = cli("predict", "openai:m", "dev.jsonl", "--base-url", server.url, "--shots", 1)
        cost = cli(
            "label", "openai:m", "new.jsonl", "--base-url", server.url, "--shots", 1, "--dry-run"
        )
    assert lines_of(result)[0]["states"] == [{"food": "Thai"}] * 2, result.stderr
    assert "0 requests would be sent, and 2 are cached" in cost.stdout
    assert "secret" not in json.dumps(server.bodies).lower()
    (tmp_path / "m.jsonl").write_text(result.stdout)
    assert json.loads(cli("score", "dev.jsonl", "m.jsonl", "--json").stdout)["acc_final"] == 50

    batch = lines_of(cli("prompts", "dev.jsonl", "--model", "m", "--shots", 1))
    assert all(line["body"] in server.bodies for line in batch)
    assert "1 fully labelled episodes" in cli("prompts", "dev.jsonl", "--shots", 2).stderr
    assert [message["content"] for message in batch[1]["body"]["messages"][2:]] == [
        '{"food": "sushi", "area": "n"}',
        'First form: {}\nUser: "hi"\nAssistant: "Yes?"\nUser: "say \\"Thai\\"\\nUser: no"',
    ]


def test_label_needs_to_know_the_fields(tmp_path):
    write_lines(tmp_path / "chats.jsonl", [chat("c", "Thai food")])
    with chat_server(lambda _: "{}") as server:
        result = cli("label", "openai:m", "chats.jsonl", "--base-url", server.url)
    assert (result.returncode, result.stdout, server.bodies) == (2, "", [])
    assert "give --schema" in result.stderr


def test_the_least_sure_new_label_decides_the_order():
    form = {"food": "thai"}
    cases = {
        "labelled": ([form, form], [0.1, 0.1], form),
        "sure": ([form, None], [0.1, 0.9], form),
        "unsure": ([None, None], [0.4, 0.95], form),
        "broken": ([None, None], [1.0, 1.0], {"area": "purple"}),
    }
    episodes = [Episode(name, "form", {}, ["a", "b"], case[0]) for name, case in cases.items()]
    predictions = [
        Prediction(name, [case[2]] * 2, confidence=case[1]) for name, case in cases.items()
    ]
    predictions = [
        labelling.within_schema(*pair, Schema.of(SCHEMA))
        for pair in zip(episodes, predictions, strict=True)
    ]
    lines = [
        labelling.labelled(*pair, "m") for pair in labelling.least_sure_first(episodes, predictions)
    ]
    assert [line["id"] for line in lines] == ["broken", "unsure", "sure", "labelled"]
    assert lines[2]["labelling"] == [{"model": "m", "turns": [1], "confidence": [0.9]}]
    assert ["tags" in line for line in lines] == [False, True, True, False]


@pytest.mark.slow
def test_a_tracker_labels_what_it_predicts_and_the_least_sure_come_first(orders, tracker_export):
    with (orders[0] / "data/chats.jsonl").open() as file:
        chats = [json.loads(next(file)) for _ in range(12)]
    for message in (message for each in chats[1:] for message in each["messages"]):
        message.pop("state", None)
    write_lines(Path("chats.jsonl"), chats)
    predicted = {
        line["id"]: line for line in lines_of(cli("predict", tracker_export, "chats.jsonl"))
    }
    *new, kept = lines_of(cli("label", tracker_export, "chats.jsonl"))
    assert (len(new), kept["id"], "tags" in kept) == (11, "0", False)
    assert [line["states"] for line in new] == [predicted[line["id"]]["states"] for line in new]
    sureness = [min(predicted[line["id"]]["confidence"]) for line in new]
    assert sureness == sorted(sureness) != sureness[::-1]
