"""A form tracker, served: /v1/track, its signatures, and its playground in Chromium."""

import base64
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from playwright.sync_api import expect
from served import downloaded, page_in, serving

from worldstep.data.records.tfrecord import serialize

HOSTILE = "<img src=x>"
SAID = [
    ("system", "Take orders."),
    ("assistant", "Fine."),
    ("assistant", "Shall it be large?"),
    ("user", "yes"),
    ("user", "add milk"),
    ("assistant", "How many?"),
    ("user", "7 cups"),
]
MESSAGES = [{"role": role, "content": text} for role, text in SAID]
ORDER = {"size": "large", "extras": ["milk"], "cups": 7}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def url(orders):
    with serving(orders[0] / "runs/form") as server:
        yield server.url


@pytest.fixture
def page(browser, url):
    with page_in(browser, viewport={"width": 390, "height": 700}) as opened:
        opened.goto(url)
        yield opened


def track(url, messages, after=None, **edits):
    """Sends JSON as curl does, without its content type."""
    carried = {name: after[name] for name in ("state", "memory")} if after else {}
    body = {"messages": messages} | carried | edits
    return requests.post(f"{url}/v1/track/form", json.dumps(body))


def user(text):
    return [{"role": "user", "content": text}]


def predict(url, body):
    return requests.post(f"{url}/v1/models/form:predict", json=body).json()


def test_a_conversation_fills_in_the_form_and_names_its_words(url):
    found = track(url, MESSAGES).json()
    assert list(found) == ["state", "changes", "confidence", "missing", "memory"]
    assert (found["state"], found["missing"]) == (ORDER, [])
    assert [(change["field"], *change["evidence"].values()) for change in found["changes"]] == [
        ("size", 0, "assistant", 18, 23),
        ("extras", 1, "user", 4, 8),
        ("cups", 2, "user", 0, 1),
    ]
    assert track(url, MESSAGES[:4]).json()["missing"] == ["cups"]


def test_messages_may_be_split_between_requests_anywhere(url):
    whole, answer, changes = track(url, MESSAGES).json(), None, []
    for message in MESSAGES:
        answer = track(url, [message], answer).json()
        changes += answer["changes"]
    assert answer | {"changes": changes} == whole
    waiting = track(url, [{"role": "assistant", "content": "Fine."}], whole).json()
    assert waiting | {"memory": ""} == whole | {"changes": [], "memory": ""}


def test_the_callers_edits_and_own_keys_are_kept(url):
    edited = ORDER | {"size": "small", "till": 4}
    found = track(url, user("with ice"), track(url, MESSAGES).json(), state=edited).json()
    assert found["state"] == edited | {"iced": True}


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ({"memory": "nonsense"}, "'memory'"),
        ({"memory": "nonsense", "messages": []}, "'memory'"),
        ({"memory": 7}, "'memory' must be text"),
        ({"memroy": ""}, "did you mean 'memory'"),
        ({"state": "large"}, "'state' must be an object"),
        ({"state": {"cups": 51}}, "'cups'"),
        ({"state": json.loads('{"a":' * 100 + "1" + "}" * 100)}, "nested"),
        ({"messages": "hello"}, "'messages' must be a list"),
        ({"messages": [*user("a"), {"content": "b"}]}, "messages[1]: 'role' is missing"),
        ({"messages": user(7)}, "must be text"),
        ({"messages": user("\ud800")}, "JSON Parse error"),
        ({"messages": user("a") * 257}, "limit is 256"),
        ({"messages": [{"role": "assistant", "content": "a" * 100_001}]}, "limit is 100,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests(url, edits, cause):
    response = track(url, **{"messages": user("with ice")} | edits)
    assert response.status_code == 400
    assert cause in response.json()["error"]


def test_concurrent_clients_get_their_own_answers_beside_damaged_memories(url):
    memory = track(url, MESSAGES[:6]).json()["memory"]  # which also holds "How many?"
    damaged = [memory[:-1], memory[1:], memory[:500], memory + "A", memory[:-8] + "AAAAAAA="]

    def ask(number):
        sent = damaged[number // 4] if number % 4 == 0 else memory
        response = track(url, user(f"{number + 1} cups"), memory=sent)
        return response.json()["state"]["cups"] if response.ok else response.status_code

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, range(20))) == [n + 1 if n % 4 else 400 for n in range(20)]


def test_the_signatures_under_tensorflow_servings_routes(url):
    fields = predict(url, {"signature_name": "fields", "inputs": {}})["outputs"]
    row = {"assistant": "", "user": "make it large", "form": [""] * len(fields), "memory": ""}
    [first] = predict(url, {"signature_name": "track", "instances": [row]})["predictions"]
    row |= {"user": "7 cups", "form": first["form"], "memory": first["memory"]}
    columns = {name: [value] for name, value in row.items()}
    [form] = predict(url, {"signature_name": "track", "inputs": columns})["outputs"]["form"]
    assert {f: v for f, v in zip(fields, form, strict=True) if v} == {"size": "large", "cups": "7"}

    short = predict(url, {"signature_name": "track", "instances": [row | {"form": []}]})
    assert f"a length of {len(fields)}" in short["error"]
    assert '"signature_name": "track"' in predict(url, {"instances": [row]})["error"]
    example = {"b64": base64.b64encode(serialize({"instructions": ["make it small"]})).decode()}
    assert "small" in predict(url, {"instances": [example]})["predictions"][0]["answer"]
    metadata = requests.get(f"{url}/v1/models/form/metadata").json()["metadata"]
    assert {"track", "fields"} < metadata["signature_def"]["signature_def"].keys()


def say(page, text, speaker="user"):
    expect(page.locator("#instruction")).to_be_visible()
    page.locator(f"[name=speaker][value={speaker}]").press("Space")
    page.fill("#instruction", text)
    page.keyboard.press("Enter")
    expect(page.locator("#chat .said").last).to_contain_text(text)


def field(page, path):
    return page.locator("#fields").get_by_label(path, exact=True)


def test_fields_light_up_and_mark_their_words(page):
    expect(page.locator("#fields .missing label")).to_have_text(["size", "cups"])
    say(page, "Shall it be large?", "assistant")
    say(page, "yes")
    expect(page.locator("#fields .changed label")).to_have_text(["size"])
    say(page, "🍵🍵 add honey")
    expect(page.locator("#fields .changed label")).to_have_text(["extras"])
    expect(page.locator("#fields .missing label")).to_have_text(["cups"])
    field(page, "size").focus()
    expect(page.locator("#chat .assistant mark")).to_have_text("large")
    field(page, "extras").hover()
    expect(page.locator("#chat mark")).to_have_text(["honey"])
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_form_is_corrected_undone_linked_and_downloaded(page, tmp_path):
    def correct(path, text):
        field(page, path).fill(text)
        page.keyboard.press("Enter")

    say(page, "How many?", "assistant")
    say(page, "7 cups")
    say(page, "with ice")
    correct("cups", "many")
    expect(page.locator("#field-error")).to_contain_text("must be an integer")
    expect(field(page, "cups")).to_have_value("7")
    for text in ("9", "7"):  # The second is the model's own answer again.
        correct("cups", text)
        expect(page.locator("#status")).to_have_text(f"Set cups to {text}.")
    assert downloaded(page, tmp_path).tags["labels"] == "model"

    page.locator("#chat button").first.press("Enter")
    expect(field(page, "iced")).to_have_value("")
    correct("cups", "8")
    expect(page.locator("#chat .fixed")).to_have_text("cups → 8 (corrected)")
    page.locator("#latest").press("Enter")
    correct("customer.name", HOSTILE)
    expect(page.locator("#chat")).to_contain_text(HOSTILE)
    field(page, "size").select_option("small")
    expect(page.locator("#status")).to_have_text("Set size to small.")
    page.click("#undo")
    expect(field(page, "size")).to_have_value("")
    say(page, HOSTILE, "assistant")

    link = page.url
    page.goto("about:blank")
    page.goto(link)
    expect(field(page, "customer.name")).to_have_value(HOSTILE)
    episode = downloaded(page, tmp_path).to_json()
    assert (episode["assistant"], episode["instructions"]) == (
        ["How many?", ""],
        ["7 cups", "with ice"],
    )
    assert episode["states"] == [
        {"cups": 8},
        {"cups": 8, "iced": True, "customer": {"name": HOSTILE}},
    ]
    assert episode["tags"]["labels"] == "model, corrected"
    assert page.evaluate("document.images.length") == 0


def test_no_conversation_of_the_runs_data_is_shown(url):
    start = requests.post(f"{url}/playground/form/start", json={}).json()
    assert (start["state"], start["examples"]) == ({}, [])


def test_a_form_can_be_pasted(page):
    page.click("summary")
    page.fill("#pasted", "large")
    page.click("#paste button")
    expect(page.locator("#error")).to_contain_text(re.compile("JSON object, such as"))
    page.fill("#pasted", '{"size": "LARGE"}')
    page.click("#paste button")
    expect(field(page, "size")).to_have_value("large")
