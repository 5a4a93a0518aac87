"""What an endpoint may do wrong. The stand-ins answer as OpenAI, vLLM and Ollama are known to."""

import hashlib
import html
import json
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from urllib.parse import quote, unquote

import orjson
import pytest
from chat_server import chat_server, completion, error
from toy import write_lines

from worldstep import Episode, InputError, WorldstepError, get_world
from worldstep.components.llm.endpoint import Endpoint
from worldstep.components.llm.exchange import RequestFailed
from worldstep.components.llm.modes import Asker
from worldstep.components.llm.prompts import Prompter
from worldstep.components.llm.request_fields import request_fields
from worldstep.components.llm.running import Evaluation
from worldstep.components.llm.shots import Shots

RIGHT = "<answer>1:1</answer>"
EPISODE = Episode("e", "tangrams", "1:0 2:1", ["drop the first"])
BODY = {"model": "m", "max_tokens": 3, "messages": [{"role": "user", "content": "hello"}]}


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("WORLDSTEP_CACHE", str(tmp_path))


def predicted(url, model="m", assignments=(), train="", shots=0, episodes=(EPISODE,)):
    prompter = Prompter(get_world("tangrams"), "direct")
    fields = request_fields(model, None, assignments, None)
    asker = Asker(prompter, Shots(prompter, train, shots, 0), fields.values)
    evaluation = Evaluation(asker, Endpoint(url, 60, 0, fields.fallbacks), {"shots": shots})
    *_, last = evaluation.predictions(episodes, 1)
    return last


def asked(url, timeout=60, retries=0):
    with closing(Endpoint(url, timeout, retries)) as endpoint:
        return endpoint.ask(BODY)


@pytest.mark.parametrize(
    ("answer", "cause", "kept"),
    [
        *((completion(RIGHT, end), repr(end), [RIGHT]) for end in ("abort", "model_length", None)),
        (completion(" "), "empty", [""]),
        (completion(None, refusal="I cannot help."), "refused", ["I cannot help."]),
        (completion(None, reasoning_content=RIGHT), "reasoning field", [RIGHT]),
        ((200, iter([])), "it is empty", []),
        ((200, iter([b"[" * 5000])), "not JSON", []),
        ((200, {"choices": []}), "no chat completion", []),
        ((200, error(502, "upstream died")[1]), "upstream died", []),
        (error(400, "half \ud83d a pair"), r"half \ud83d a pair", []),
    ],
)
def test_a_failed_reply_is_no_answer_and_is_asked_again(answer, cause, kept):
    with chat_server(lambda _: answer) as server:
        line = json.loads(orjson.dumps(predicted(server.url)))
        assert (line["states"], line["outcomes"], line["replies"]) == ([None], ["failed"], [kept])
        assert cause in line["errors"][0]
        server.respond = lambda _: RIGHT
        assert predicted(server.url)["states"] == ["1:1"]


@pytest.mark.parametrize(
    ("text", "reason", "tokens", "is_kept"),
    [
        ("old", "stop", "3", True),
        ("old", "length", 3, True),
        ("old", "length", 2, False),  # The server's context ran out before our limit did.
        ("old", "abort", 3, False),
        ("old", None, 3, False),
        ("", "stop", 0, False),
    ],
)
def test_a_failure_that_an_earlier_release_cached_is_asked_again(
    text, reason, tokens, is_kept, tmp_path
):
    with chat_server(lambda _: "new") as server:
        request = json.dumps([server.url, BODY], sort_keys=True, separators=(",", ":"))
        digest = hashlib.sha256(request.encode()).hexdigest()
        (folder := tmp_path / "replies" / digest[:2]).mkdir(parents=True)
        old = {"text": text, "finish_reason": reason, "prompt_tokens": 9}
        (folder / f"{digest}.json").write_text(json.dumps(old | {"completion_tokens": tokens}))
        assert asked(server.url).text == ("old" if is_kept else "new")


@pytest.mark.parametrize(
    ("tokens", "read"), [(("10", 3.0), (10, 3)), (("many", None), (0, 0)), ((-1, 10**30), (0, 0))]
)
def test_token_counts_of_any_type(tokens, read):
    with chat_server(lambda _: completion(RIGHT, tokens=tokens)) as server:
        assert tuple(predicted(server.url)["usage"].values()) == read


def reasoning_model(body):
    if "max_tokens" in body:
        said = "Unsupported parameter: 'max_tokens' is not supported with this model."
        return error(400, said, "unsupported_parameter", "max_tokens")
    if body.get("temperature", 1) != 1:
        said = "Unsupported value: 'temperature' does not support 0 with this model."
        return error(400, said, "unsupported_value", "temperature")
    return RIGHT


@pytest.mark.parametrize(("model", "requests"), [("o4-mini", 1), ("gpt-5", 1), ("deployed", 3)])
def test_the_defaults_work_on_a_reasoning_model_and_what_was_sent_is_recorded(model, requests):
    with chat_server(reasoning_model, whole=True) as server:
        first, again = predicted(server.url, model), predicted(server.url, model)
        assert (first, len(server.bodies)) == (again, requests)
        assert first["settings"] == {"max_completion_tokens": 16_000, "mode": "direct", "shots": 0}
        with pytest.raises(WorldstepError, match=r"every request .*'temperature' does not"):
            predicted(server.url, model, ["temperature=0"])


def test_a_request_has_one_limit_on_its_tokens():
    def fields(model, *assignments):
        return request_fields(model, 7, assignments, None).values

    usual = {"model": "m", "temperature": 0}
    assert fields("m") == usual | {"max_tokens": 7}
    assert fields("m", "max_completion_tokens=500") == usual | {"max_completion_tokens": 500}
    assert fields("o3") == {"model": "o3", "max_completion_tokens": 7}
    assert fields("o3", "temperature=null", "max_tokens=null") == {"model": "o3"}
    for assignment in ("stop=\udcff", "x=" + "[" * 300 + "]" * 300):
        with pytest.raises(InputError, match="cannot be sent as JSON"):
            fields("m", assignment)


@pytest.mark.parametrize("status", [200, 400, 404])
def test_no_spelling_of_a_secret_in_the_address_is_shown(status, tmp_path):
    def quoting(_):
        path, secret = server.path, "Zq8/Zq8+Zq8=Zq8"
        spellings = path, unquote(path), quote(path), html.escape(path), path[:-4], secret
        said = " ".join([*spellings, server.keys[-1], "on 2024-10-21"])
        return completion(said) if status == 200 else error(status, said)

    with chat_server(quoting) as server:
        url = server.url.replace("//", "//me:Zq8Zq8Zq8@")
        try:
            shown = asked(f"{url}?api-version=2024-10-21&key=Zq8%2FZq8%2BZq8%3DZq8").text
        except (RequestFailed, WorldstepError) as fault:
            shown = str(fault)
    assert "Zq8" in server.path
    assert "[key]" in shown
    assert not re.search(
        "Zq8|bWU6", shown + "".join(p.read_text() for p in tmp_path.rglob("*.json"))
    )
    assert status != 200 or shown.endswith("on 2024-10-21")


def test_a_reply_that_drips_times_out_and_is_tried_again():
    def drip():
        while True:
            yield b" "
            time.sleep(0.01)

    with chat_server(lambda _: (200, drip())) as server:
        with pytest.raises(RequestFailed, match="timed out"):
            asked(server.url, timeout=0.3)
        drips = [(200, drip())]
        server.respond = lambda _: drips.pop() if drips else RIGHT
        assert asked(server.url, timeout=0.5, retries=6).text == RIGHT


def test_ctrl_c_ends_the_requests_to_a_hung_server(tmp_path):
    episodes = [Episode(str(n), "tangrams", "1:0", [f"drop {n}"]).to_json() for n in range(9)]
    write_lines(tmp_path / "dev.jsonl", episodes)
    all_sent, never = threading.Barrier(5), threading.Event()
    with chat_server(lambda _: str((all_sent.wait(), never.wait()))) as server:
        command = [sys.executable, "-m", "worldstep", "predict", "openai:m", "dev.jsonl"]
        command += ["--base-url", server.url]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as running:
            all_sent.wait(120)
            running.send_signal(signal.SIGINT)
            try:
                _, messages = running.communicate(timeout=120)  # Each try would take 300 seconds.
            finally:
                running.kill()
                never.set()
    assert (running.returncode, len(server.bodies), messages) == (130, 4, "")


def ollama(context, tokens_in):
    """Keeps the system message, the last one, and as many of the latest others as fit."""

    def respond(body):
        system, *others = (tokens_in(message["content"]) + 4 for message in body["messages"])
        while system + sum(others) > context and others[1:]:
            del others[0]
        return completion(RIGHT, tokens=(system + sum(others), 1))

    return respond


@pytest.mark.parametrize(
    "tokens_in",
    [lambda text: len(re.findall(r"\w+|\W\W|[^\w ]| (?=\d)", text)), lambda text: len(text) // 5],
)
def test_shots_that_the_server_dropped_are_not_recorded_as_given(tokens_in, tmp_path):
    solved = [
        Episode(str(n), "tangrams", "1:4 2:0 3:1", [f"drop it {n}"], ["1:0 2:1"]) for n in range(40)
    ]
    train = str(write_lines(tmp_path / "train.jsonl", [episode.to_json() for episode in solved]))
    options = {
        "train": train,
        "shots": 40,
        "episodes": [EPISODE, Episode("f", "tangrams", "1:3", ["go"])],
    }
    with chat_server(ollama(800, tokens_in), whole=True) as server:
        line = predicted(server.url, **options)
        assert (line["states"], line["settings"]["shots"]) == ([None], None)
        assert "OLLAMA_CONTEXT_LENGTH" in line["errors"][0]
        assert len(server.bodies) == 3  # One of them tested the count.
        server.respond = ollama(8000, tokens_in)
        line = predicted(server.url, **options)
        assert (line["states"], line["settings"]["shots"]) == (["1:1"], 40)
        assert len(server.bodies) <= 6
