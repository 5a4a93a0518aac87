"""The REST API, with the shapes that TensorFlow Serving's api_rest.md gives."""

import base64
import gzip
import json
import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, takewhile

import pytest
import requests
from command import cli
from served import serving

from worldstep.data.records.tfrecord import serialize
from worldstep.models.saved.shipped import shipped_models

STATE = "grid:3 agent:0,0,east 0,2:red,circle,1"
THERE = STATE.replace("0,0", "0,2")
ROW = {"state": STATE, "instructions": ["walk to a circle"]}
FOLLOW = {"signature_name": "follow"}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def url():
    with serving("gscan") as server:
        yield server.url


def predict(url, body, path="gscan"):
    # As curl sends it, without a JSON content type.
    data = body if isinstance(body, bytes) else json.dumps(body)
    return requests.post(f"{url}/v1/models/{path}:predict", data)


def test_status_metadata_and_health(url):
    status = {"error_code": "OK", "error_message": ""}
    available = {"model_version_status": [{"version": "1", "state": "AVAILABLE", "status": status}]}
    for path in ("gscan", "gscan/versions/1"):
        assert requests.get(f"{url}/v1/models/{path}").json() == available
        found = requests.get(f"{url}/v1/models/{path}/metadata").json()
        assert found["model_spec"] == {"name": "gscan", "signature_name": "", "version": "1"}
    follow = found["metadata"]["signature_def"]["signature_def"]["follow"]
    assert (
        follow["inputs"]["instructions"]["tensor_shape"]["dim"] == [{"size": "-1", "name": ""}] * 2
    )
    assert follow["outputs"]["valid"]["dtype"] == "DT_BOOL"
    assert requests.get(f"{url}/health").json() == {"status": "ok", "loaded": ["gscan"]}


def test_rows_columns_and_examples(url):
    sure = [pytest.approx(1, abs=0.05)]
    good = {"states": [THERE], "actions": ["walk,walk"], "confidence": sure, "valid": True}
    bad = {"states": ["?"], "actions": [""], "confidence": [0], "valid": False}
    good, bad = (row | {"abstained": [False], "reasons": [""]} for row in (good, bad))
    rows = predict(url, FOLLOW | {"instances": [ROW, ROW | {"state": "x"}]}, "gscan/versions/1")
    assert rows.json() == {"predictions": [good, bad]}
    columns = predict(url, FOLLOW | {"inputs": {name: [value] for name, value in ROW.items()}})
    assert columns.json() == {"outputs": {name: [value] for name, value in good.items()}}
    example = {"b64": base64.b64encode(serialize(ROW | {"state": [STATE]})).decode()}
    for instance in (example, {"examples": example}):
        assert (
            predict(url, {"instances": [instance]}).json()["predictions"][0]["answer"]
            == "walk,walk"
        )


def test_a_turn_that_cannot_be_followed_is_refused_with_no_option_set(url):
    row = ROW | {"instructions": ["walk to a square", "walk to a circle"]}
    [found] = predict(url, FOLLOW | {"instances": [row]}).json()["predictions"]
    assert (found["abstained"], found["states"]) == ([True, False], [STATE, THERE])
    assert [reason[:17] for reason in found["reasons"]] == ["Nothing was done.", ""]


def test_a_model_that_fills_in_no_form_says_so(url):
    response = requests.post(f"{url}/v1/track/gscan", json={"messages": []})
    assert response.status_code == 400
    assert "/v1/models/gscan:predict" in response.json()["error"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 400, "JSON Parse error"),
        (b"[" * 5000, 400, "JSON Parse error"),
        (b'{"signature_name": %b, "inputs": 1}' % (b"[" * 1000 + b"]" * 1000), 400, "recursion"),
        ({"instances": [], "inputs": []}, 400, "either"),
        ({"instances": [ROW]}, 400, '"signature_name": "follow"'),
        ({"instances": ["\xff text"]}, 400, "not a serialized tf.Example"),
        ({"instances": [{"b64": "é"}]}, 400, "Base64"),
        ({"signature_name": ["x"], "instances": [ROW]}, 400, "not found"),
        (FOLLOW | {"instances": []}, 400, "no rows"),
        (FOLLOW | {"instances": [ROW | {"instructions": "walk"}]}, 400, "a list for each row"),
        (FOLLOW | {"instances": [ROW | {"state": 3}]}, 400, "must hold strings"),
        (FOLLOW | {"instances": [ROW, ROW | {"instructions": []}]}, 400, "same length"),
        (
            FOLLOW | {"inputs": {"state": [STATE] * 2, "instructions": [["a"]]}},
            400,
            "number of rows",
        ),
        (FOLLOW | {"instances": [ROW] * 513}, 400, "limit is 512"),
        (FOLLOW | {"instances": [ROW | {"instructions": ["a"] * 257}]}, 400, "limit is 256"),
        (FOLLOW | {"instances": [ROW | {"instructions": ["a" * 2001]}]}, 400, "limit is 2,000"),
        (FOLLOW | {"instances": [ROW | {"state": "grid:64 agent:0,0,east"}] * 99}, 400, "4,096"),
        (b" " * (2**20 + 1), 413, "1,048,576 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests(url, body, status, cause):
    response = predict(url, body)
    assert (response.status_code, list(response.json())) == (status, ["error"])
    assert cause in response.json()["error"]


def test_a_body_of_unstated_length_is_limited_too(url):
    chunks = (b" " * 2**16 for _ in range(17))
    assert requests.post(f"{url}/v1/models/gscan:predict", chunks).status_code == 413


def test_a_gzipped_request_is_answered_as_a_plain_one(url):
    body = json.dumps(FOLLOW | {"instances": [ROW]}).encode()
    packed = {"data": gzip.compress(body), "headers": {"Content-Encoding": "gzip"}}
    answer = requests.post(f"{url}/v1/models/gscan:predict", **packed).json()
    assert answer["predictions"][0]["states"] == [THERE]


@pytest.mark.parametrize("path", ["alchemy", "gscan/versions/2", "..%2Fscene"])
def test_it_serves_only_what_it_was_started_with(url, path):
    response = predict(url, FOLLOW | {"instances": [ROW]}, path)
    assert (response.status_code, list(response.json())) == (404, ["error"])


def test_concurrent_clients_get_the_answers_that_they_would_alone(url):
    def ask(number):
        row = {"state": f"grid:{2 + number % 5} agent:0,0,east 1,{number % 2}:red,circle,1"}
        row["instructions"] = ["push a circle", "pull a circle"][: 1 + number % 3]
        return predict(url, FOLLOW | {"instances": [row]}).json()["predictions"][0]["actions"]

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, range(48))) == list(map(ask, range(48)))


def test_a_busy_port_is_one_clear_error(url):
    result = cli("serve", "--port", url.rpartition(":")[2])
    assert result.returncode == 2
    assert "cannot listen on 127.0.0.1" in result.stderr


def test_new_versions_abstaining_and_a_graceful_end(tmp_path):
    def push(version, name, damaged=False):
        shutil.copytree(shipped_models()[name], staged := tmp_path / "staged")
        if damaged:
            (staged / "saved_model.pb").write_bytes(b"damaged")
        staged.rename(tmp_path / f"mine/serving/{version}")

    def await_versions(*wanted):
        for _ in range(600):
            found = requests.get(f"{server.url}/v1/models/mine").json()["model_version_status"]
            if tuple((each["version"], each["state"]) for each in found) == wanted:
                return
            time.sleep(0.2)
        pytest.fail(str(found))

    def ask(_, row=ROW):
        return predict(server.url, FOLLOW | {"instances": [row]}, "mine").json()["predictions"][0]

    (tmp_path / "mine/serving").mkdir(parents=True)
    push(10, "gscan")
    done = []
    with (
        serving(tmp_path / "mine", "--min-confidence", 0.5) as server,
        ThreadPoolExecutor() as pool,
    ):
        absent = ask(0, ROW | {"instructions": ["walk to a square", "walk to a circle"]})
        assert (absent["abstained"], absent["states"]) == ([True, False], [STATE, THERE])
        client = pool.submit(lambda: [ask(n) for n in takewhile(lambda _: not done, count())])
        try:
            push(11, "gscan", damaged=True)
            await_versions(("10", "AVAILABLE"), ("11", "END"))
            push(12, "gscan-length")
            await_versions(("12", "AVAILABLE"))
        finally:
            done.append(True)
        assert {answer["states"][0] for answer in client.result()} == {THERE}

        body = json.dumps(FOLLOW | {"instances": [ROW]})
        with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2]))) as slow:
            head = (
                f"POST /v1/models/mine:predict HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}"
            )
            slow.sendall(f"{head}\r\nExpect: 100-continue\r\n\r\n".encode())
            assert b"100 Continue" in slow.recv(100)
            server.send_signal(signal.SIGTERM)
            time.sleep(0.5)
            slow.sendall(body.encode())
            assert b"walk,walk" in slow.makefile("rb").read()
        assert server.wait() == 0
