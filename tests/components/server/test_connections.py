"""Bodies and sockets, with a real Uvicorn around routes that need no model."""

import asyncio
import gzip
import queue
import socket
import threading

import numpy as np
import pytest
import requests
import uvicorn
from fastapi import Request, Response

from worldstep.components.server.app import make_app
from worldstep.components.server.batching import Batcher, stacked
from worldstep.components.server.connections import TimedConnection

LONG = 60  # seconds, which only a failing test waits
HUGE = 2**25  # bytes, more than the sockets' buffers hold


class Impatient(TimedConnection):
    seconds = 1
    lost = queue.Queue()

    def connection_lost(self, exc):
        super().connection_lost(exc)
        self.lost.put(self.client)


class Served:
    def __init__(self):
        self.events, self.free, self.ran = queue.Queue(), threading.Event(), []
        self.app, batcher, run = make_app([]), Batcher(), stacked(self._run)

        @self.app.post("/echo")
        async def echo(request: Request):
            return Response(await request.body())

        @self.app.get("/huge")
        async def huge():
            return Response(bytes(HUGE))

        @self.app.get("/slow")
        async def slow():
            await asyncio.sleep(2.5 * Impatient.seconds)
            return "done"

        @self.app.get("/run/{name}")
        async def queued(name: str):
            self.events.put(f"{name} came")
            try:
                await batcher.submit(run, {"state": np.array([name], object)}, 500)
            except asyncio.CancelledError:
                self.events.put(f"{name} went")
                raise

    def _run(self, inputs):
        self.ran += list(inputs["state"])
        self.events.put("running")
        self.free.wait(LONG)
        return inputs

    def connect(self, sent):
        client = socket.create_connection(("127.0.0.1", self.port), LONG)
        client.sendall(sent.encode())
        return client


@pytest.fixture(scope="module")
def served():
    found = Served()
    config = uvicorn.Config(found.app, http=Impatient, log_config=None, timeout_keep_alive=LONG)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        found.port = listener.getsockname()[1]
        found.url = f"http://127.0.0.1:{found.port}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield found
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize(
    ("body", "encoding", "status", "answer"),
    [
        (gzip.compress(b"plain"), "GZip", 200, "plain"),
        (gzip.compress(b"two ") + gzip.compress(b"members"), "gzip", 200, "two members"),
        (gzip.compress(b"a" * 2**20), "gzip", 200, "a" * 2**20),
        (gzip.compress(b"a" * (2**20 + 1)), "gzip", 413, "1,048,576 bytes"),
        (gzip.compress(b"cut short")[:-6], "gzip", 400, "does not unpack"),
        (b"plain", "gzip", 400, "does not unpack"),
        (b"plain", "br", 415, "may be gzip"),
    ],
    ids=range(7),
)
def test_bodies_are_unpacked_and_then_limited(served, body, encoding, status, answer):
    response = requests.post(f"{served.url}/echo", body, headers={"Content-Encoding": encoding})
    assert response.status_code == status
    assert answer in response.text


def test_the_requests_of_clients_that_have_gone_are_not_run(served):
    def ask(name):
        client = served.connect(f"GET /run/{name} HTTP/1.1\r\nHost: a\r\n\r\n")
        assert served.events.get(timeout=LONG) == f"{name} came"
        return client

    with ask("first"):
        assert served.events.get(timeout=LONG) == "running"
        for name in "abc":
            ask(name).close()
            assert served.events.get(timeout=LONG) == f"{name} went"
        with ask("last") as last:
            served.free.set()
            assert b"200 OK" in last.recv(100)
    assert served.ran == ["first", "last"]


def test_stalled_clients_are_closed_and_one_that_waits_for_its_answer_is_not(served):
    stalls = [
        "",
        "POST /echo HTTP/1.1\r\nHo",
        "POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf",
        "GET /health HTTP/1.1\r\nHost: a\r\n\r\nGET /hea",
        "GET /huge HTTP/1.1\r\nHost: a\r\n\r\n",  # It never reads the answer.
    ]
    clients = {client.getsockname(): client for client in map(served.connect, stalls)}
    assert requests.get(f"{served.url}/slow").json() == "done"
    while clients:
        if client := clients.pop(Impatient.lost.get(timeout=LONG), None):
            client.close()
