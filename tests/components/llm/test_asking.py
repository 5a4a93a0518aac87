"""Prompts, modes and faults, against a stand-in server. Expected states are worked out by hand."""

import json
import signal
import socket
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from chat_server import chat_server, completion, error
from command import cli
from toy import write_lines

from worldstep import Episode, InputError, WorldstepError, get_world
from worldstep.components.llm import batches
from worldstep.components.llm.endpoint import Endpoint
from worldstep.components.llm.exchange import Reply
from worldstep.components.llm.modes import Asker
from worldstep.components.llm.prompts import Prompter
from worldstep.components.llm.running import Evaluation
from worldstep.components.llm.shots import Shots

KEY = "sk-not-a-real-key-123"
SAID = ["drop the first", "swap the ends", "drop the last"]
GOLD = ["1:1 2:2 3:3", "1:3 2:2 3:1", "1:3 2:2"]
EPISODE = Episode("e", "tangrams", "1:0 2:1 3:2 4:3", SAID, GOLD)


@pytest.fixture(autouse=True)
def _own_key_and_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("WORLDSTEP_CACHE", str(tmp_path / "cache"))


def asker(mode="direct", world="tangrams", template="v1", train="", shots=0, seed=0):
    prompter = Prompter(get_world(world), mode, template)
    return Asker(prompter, Shots(prompter, train, shots, seed), {"model": "m"})


def scripted(mode, *replies, episode=EPISODE):
    """Returns the outcomes, and the last message of each request."""
    waiting, asked = list(replies), []

    def ask(body):
        asked.append(body["messages"][-1]["content"])
        return Reply(waiting.pop(0))

    return list(asker(mode, episode.world).outcomes(episode, ask)), asked


def evaluate(url, episodes=(EPISODE,), mode="direct", timeout=60, retries=0):
    evaluation = Evaluation(asker(mode), Endpoint(url, timeout, retries), {})
    return list(evaluation.predictions(episodes, 2))


def knowing(question):
    return f"It was 1:0. <answer>{GOLD[question.count('Instruction') - 1]}</answer>"


def test_direct_shows_the_first_state_and_the_instructions_so_far():
    outcomes, asked = scripted("direct", "<answer>1:B 2:c</answer>", "no idea", "1:4")
    assert [(o.state, o.status) for o in outcomes] == [
        ("1:1 2:2", "answered"),
        (None, "unparsable"),
        ("1:4", "answered"),
    ]
    assert asked[1] == (
        "First state: 1:0 2:1 3:2 4:3\nInstruction 1: drop the first\nInstruction 2: swap the ends"
    )


def test_recursive_shows_the_models_own_last_state_even_if_it_is_wrong():
    _, asked = scripted("recursive", "<answer>1:4</answer>", "no idea", "1:4")
    assert asked[2].endswith("swap the ends\nState: 1:4\nInstruction 3: drop the last")
    assert not any(gold in question for gold in GOLD for question in asked)


def test_acting_applies_the_action_and_shows_the_result():
    outcomes, asked = scripted("acting", "<answer>remove 2</answer>", "swap 1 5", "end")
    assert [(o.state, o.actions, o.status) for o in outcomes] == [
        ("1:0 2:2 3:3", ["remove 2"], "answered"),
        (None, None, "illegal"),
        ("1:0 2:2 3:3", [], "answered"),
    ]
    assert "Actions: remove 2\nState: 1:0 2:2 3:3\nInstruction 2" in asked[1]


def test_on_a_grid_it_acts_until_it_ends_the_turn():
    episode = Episode("0", "gscan", "grid:3 agent:0,0,east 1,1:red,circle,1", ["walk to a circle"])
    (outcome,), asked = scripted("acting", "walk, turn right", "walk, end", episode=episode)
    assert outcome.actions == ["walk", "turn right", "walk"]
    assert asked[1].endswith("walk, turn right\nState: grid:3 agent:0,1,south 1,1:red,circle,1")
    assert len(scripted("acting", *["stay"] * 200, episode=episode)[1]) == 120
    assert scripted("direct", "walk, stay", episode=episode)[0][0].actions == ["walk", "stay"]


@pytest.mark.parametrize(("mode", "world"), [("recursive", "gscan"), ("acting", "text")])
def test_a_mode_that_the_world_cannot_have_is_refused(mode, world):
    with pytest.raises(InputError, match="use --mode direct or"):
        asker(mode, world)


def test_a_users_world_is_described_from_its_declarations():
    episode = Episode("0", "lamps", "1:on 2:on 3:on", ["flip it"])
    system = next(asker("acting", "toy:Lamps").direct_bodies(episode))["messages"][0]["content"]
    for part in ("row of 3 numbered slots", "light: lit", "off, on", "1:off 2:on 3:off", "flip 3"):
        assert part in system


def test_an_empty_text_state_is_explained_without_the_asked_episodes_labels(tmp_path):
    def system_messages():
        result = cli("prompts", "dev.jsonl", "--model", "m", cwd=tmp_path)
        assert "figs: 27" not in result.stdout.splitlines()[0]
        lines = map(json.loads, result.stdout.splitlines())
        return [line["body"]["messages"][0]["content"] for line in lines]

    first = Episode("a", "text", "", ["add figs"], ["figs: 27"])
    second = Episode("b", "text", "figs: 27", ["add limes"], ["figs: 27; limes: 1"])
    write_lines(tmp_path / "dev.jsonl", [first.to_json(), second.to_json()])
    empty, other = system_messages()
    assert "like this:\nfigs: VALUE\n" in empty
    assert "like this" not in other
    solved = Episode("t", "text", "", ["two pears, a kiwi"], ["pears: 2 | kiwis: 1"])
    write_lines(tmp_path / "train.jsonl", [first.to_json(), solved.to_json()])
    assert "like this:\npears: 2 | kiwis: 1\n" in system_messages()[0]


def test_batches_stay_within_the_limits(monkeypatch, tmp_path):
    def written(lines):
        return [Path(path).read_bytes() for path in batches.write_batches(lines, str(tmp_path))]

    monkeypatch.setattr(batches, "MAX_REQUESTS", 3)
    monkeypatch.setattr(batches, "MAX_BYTES", 8)
    short, long = b"a\n", b"bcde\n"
    assert written([short] * 5 + [long, short, long]) == [short * 3, short * 2, long + short, long]
    assert written([short] * 3) == [short * 3]
    assert [path.name for path in tmp_path.glob("batch*")] == ["batch-001.jsonl"]
    assert batches.one_batch([long, short], 2) == [long, short]
    for lines in ([short] * 4, [long] * 2):
        with pytest.raises(InputError, match=r"do not fit in one batch.*--out DIR"):
            batches.one_batch(lines, len(lines))


def test_a_template_replaces_the_question_or_its_own_blocks(tmp_path):
    def messages(source):
        (tmp_path / "mine.jinja").write_text(source, "utf-8-sig")
        own = asker(template=str(tmp_path / "mine.jinja"))
        episode = replace(EPISODE, instructions=["{{ 7*7 }} <b>"], states=[], actions=[])
        return own.prompter.version, [
            m["content"] for m in next(own.direct_bodies(episode))["messages"]
        ]

    version, (_, question) = messages("{{ state }} / {{ instructions[-1] }}")
    assert question == "1:0 2:1 3:2 4:3 / {{ 7*7 }} <b>"
    other, (system, question) = messages("{% block system %}Be {{ mode }}.{% endblock %}")
    assert (system, question[:12]) == ("Be direct.", "First state:")
    assert version != other
    for source, cause in (("{{ states }}", "'states' is undefined"), ("\n{% if %}", "line 2")):
        with pytest.raises(InputError, match=cause):
            messages(source)


def test_shots_come_from_train_by_seed_and_never_from_the_asked_episode(tmp_path):
    others = [Episode(str(n), "tangrams", "1:4 2:0", [f"drop it {n}"], ["1:0"]) for n in range(9)]
    train = str(write_lines(tmp_path / "train.jsonl", [e.to_json() for e in (EPISODE, *others)]))

    def shots(mode="direct", **options):
        first = next(asker(mode, train=train, **options).direct_bodies(EPISODE))
        return [message["content"] for message in first["messages"][1:-1]]

    assert shots(shots=3) == shots(shots=3) != shots(shots=3, seed=1)
    assert shots(shots=9)[1::2] == ["<answer>1:0</answer>"] * 9
    assert shots("acting", shots=1)[1] == "<answer>remove 1</answer>"
    with pytest.raises(InputError, match="9 fully labelled episodes"):
        shots(shots=10)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (error(401, f"Incorrect API key provided: {KEY}", "invalid_api_key"), "refused the key"),
        (error(404, f"The model `m` does not exist for {KEY}", "model_not_found"), "no model 'm'"),
        (
            error(403, "Project `p` does not have access to model `m`", "model_not_found"),
            "no model 'm' .*Project `p`",
        ),
        (error(403, "Country not supported"), r"refused access \(status 403: Country not"),
        (error(429, "You exceeded your quota", "insufficient_quota"), "refuse every request"),
        (error(500, "down"), "20 requests in a row failed"),
    ],
)
def test_a_fault_that_would_repeat_stops_the_run(answer, cause):
    with (
        chat_server(lambda _: answer) as server,
        pytest.raises(WorldstepError, match=cause) as info,
    ):
        evaluate(server.url, [EPISODE] * 50)
    assert KEY not in str(info.value)
    assert len(server.bodies) <= 22


def test_a_dead_server_is_named_without_its_password():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(WorldstepError, match=r"cannot connect to http://127\.0\.0\.1:\d+/v1"):
            evaluate(f"http://me:secret@127.0.0.1:{closed.getsockname()[1]}/v1")


def test_cut_off_empty_and_failed_turns_each_have_their_outcome():
    answers = [completion("<answer>1:1 2:2", "length"), completion(None), error(400, "too long")]
    with chat_server(lambda question: answers[question.count("Instruction") - 1]) as server:
        (line,) = evaluate(server.url)
    assert line["outcomes"] == ["cut_off", "failed", "failed"]
    assert line["states"] == [None] * 3
    assert line["errors"] == [None, "the reply is empty", "status 400: too long"]


def test_scattered_failures_stay_scattered_on_a_repeat():
    episodes = [replace(EPISODE, instructions=[f"{said} {n}" for said in SAID]) for n in range(25)]
    parts = completion([{"type": "text", "text": "\ud83d <answer>1:0</answer>"}])
    answers = [parts, completion(None, "error"), parts]
    with chat_server(lambda question: answers[question.count("Instruction") - 1]) as server:
        for _ in range(2):
            found = [line["outcomes"] for line in evaluate(server.url, episodes)]
            assert found == [["answered", "failed", "answered"]] * 25
    assert len(server.bodies) == 100


def test_the_client_retries_and_a_slow_reply_times_out():
    answers, never = [error(429, "slow down"), error(503, "busy")], threading.Event()
    with chat_server(lambda question: answers.pop() if answers else knowing(question)) as server:
        assert evaluate(server.url, retries=2)[0]["states"] == GOLD
        server.respond = lambda _: str(never.wait())
        (line,) = evaluate(server.url, mode="acting", timeout=0.2)
        never.set()
    assert line["errors"][0].startswith("it timed out")
    assert line["errors"][2].startswith("not asked")


def test_predict_then_score_and_a_failure_is_never_silent(tmp_path):
    write_lines(tmp_path / "dev.jsonl", [EPISODE.to_json()])

    def flaky(question):
        return error(400, "no") if "drop the last" in question else knowing(question)

    def predict_and_score(*more):
        arguments = "predict", "openai:m", "dev.jsonl", "--base-url", server.url, "--verbose"
        result = cli(*arguments, *more, cwd=tmp_path)
        (tmp_path / "m.jsonl").write_text(result.stdout)
        return result, cli("score", "dev.jsonl", "m.jsonl", "--json", cwd=tmp_path)

    with chat_server(flaky) as server:
        first, scored = predict_and_score()
        assert (first.returncode, json.loads(scored.stdout)["failed"]) == (1, 1)
        assert "request failed" in scored.stderr
        server.respond = knowing
        second, scored = predict_and_score()
    assert (second.returncode, len(server.bodies), scored.stderr) == (0, 4, "")
    assert json.loads(scored.stdout)["acc_all"] == json.loads(scored.stdout)["parse_rate"] == 100
    assert "1 sent, 2 cached, 10 tokens in, 3 out" in second.stderr
    line = json.loads(second.stdout)
    assert (line["model"], line["prompt_version"], line["settings"]["mode"]) == (
        "m",
        "v1",
        "direct",
    )
    assert line["replies"][0] == [knowing("Instruction")]
    assert set(server.keys) == {f"Bearer {KEY}"}
    written = [path.read_text() for path in tmp_path.rglob("*") if path.is_file()]
    assert KEY not in "".join([first.stderr, second.stderr, *written])


def test_a_killed_run_repeats_no_finished_request(tmp_path):
    episodes = [
        replace(EPISODE, id=str(n), instructions=[f"{s} {n}" for s in SAID]) for n in range(4)
    ]
    write_lines(tmp_path / "dev.jsonl", [episode.to_json() for episode in episodes])

    def fatal(question):
        if len(server.bodies) == 6:
            running.send_signal(signal.SIGKILL)
            running.wait()
        return knowing(question)

    with chat_server(fatal) as server:
        arguments = ["predict", "openai:m", "dev.jsonl", "--base-url", server.url]
        command = [sys.executable, "-m", "worldstep", *arguments, "--concurrency", "1"]
        running = subprocess.Popen(command, cwd=tmp_path)
        assert running.wait() == -signal.SIGKILL
        dry = cli(*arguments, "--dry-run", cwd=tmp_path)
        assert "7 requests would be sent, and 5 are cached" in dry.stdout
        assert len(server.bodies) == 6
        result = cli(*arguments, cwd=tmp_path)
    assert [json.loads(line)["id"] for line in result.stdout.splitlines()] == list("0123")
    assert len(server.bodies) == 13  # Only the one in flight was sent twice.

    written = cli("prompts", "dev.jsonl", "--model", "m", "--out", "all", cwd=tmp_path).stdout
    batch = (tmp_path / written.strip()).read_text().splitlines()
    assert all(json.loads(line)["body"] in server.bodies for line in batch)
    assert len({json.loads(line)["custom_id"] for line in batch}) == 12


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["openai:m"], "name the endpoint with --base-url"),
        (["openai:m", "--base-url", "localhost:1"], "must be an address"),
        (["openai:m", "--greedy"], "--greedy is only for"),
        (["tangrams", "--shots", "2"], "--shots is only for openai:NAME"),
    ],
)
def test_flags_that_do_not_fit(arguments, cause):
    result = cli("predict", arguments[0], "dev.jsonl", *arguments[1:])
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
