"""Posts chat requests from any thread, and sorts their faults.

The requests run on an event loop, since only there can one be ended at its deadline or on Ctrl-C.
"""

import asyncio
import concurrent.futures
import importlib
import json
import logging
import re
import threading
from typing import Any

import openai

from worldstep.components.llm.address import KEY, Address
from worldstep.components.llm.exchange import Body, FieldRefused, RequestFailed
from worldstep.data.errors import WorldstepError

_GRACE_SECONDS = 2  # for the replies in flight, which are already paid for
_UNSUPPORTED = re.compile(r"Unsupported (?:parameter|value): '(\w+)'")


class _Transport(openai.DefaultAsyncHttpxClient):
    """Limits each whole try. The library's own timeout starts again whenever a byte arrives."""

    def __init__(self, seconds: float, stopped: threading.Event) -> None:
        super().__init__()
        self._seconds, self._stopped = seconds, stopped

    async def send(self, request: Any, **options: Any) -> Any:
        if self._stopped.is_set():
            raise asyncio.CancelledError
        try:
            return await asyncio.wait_for(super().send(request, **options), self._seconds)
        except asyncio.TimeoutError:
            # The client retries only its own library's errors, which is httpx or httpx2 by release.
            library = importlib.import_module(type(request).__module__.partition(".")[0])
            raise library.ReadTimeout("", request=request) from None


class Client:
    def __init__(self, address: Address, timeout: float, retries: int) -> None:
        for library in ("httpx", "httpx2", "openai"):  # They would log the whole address.
            logging.getLogger(library).setLevel(logging.WARNING)
        self._address, self._stopped, self._lock = address, threading.Event(), threading.Lock()
        self._client = openai.AsyncOpenAI(
            base_url=address.without_query,
            default_query=address.query,
            api_key=address.key or "none",
            timeout=timeout,
            max_retries=retries,
            http_client=_Transport(timeout, self._stopped),
        )
        self._in_flight: set[concurrent.futures.Future[str]] = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def post(self, body: Body) -> Any:
        """Returns the reply's JSON. Raises `WorldstepError` if every other request would fail."""
        name, quoted = self._address.name, self._address.quoted
        try:
            text = self._result(body)
        except concurrent.futures.CancelledError:
            raise WorldstepError("stopped") from None
        except openai.APITimeoutError:
            raise RequestFailed("it timed out; see --timeout") from None
        except openai.APIConnectionError as error:
            cause = quoted(error.__cause__)
            if type(error.__cause__).__name__ != "ConnectError":
                raise RequestFailed(f"the connection was dropped: {cause}") from None
            raise WorldstepError(f"cannot connect to {name}: {cause}") from None
        except openai.APIStatusError as error:
            raise self._refusal(error, body["model"]) from None
        except (openai.OpenAIError, ValueError) as error:
            raise RequestFailed(f"the reply could not be read: {quoted(error)}") from None
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            raise RequestFailed(f"the reply is not JSON: {quoted(text) or 'it is empty'}") from None

    def close(self) -> None:
        """Sends nothing more, and ends the requests that are not answered within moments."""
        with self._lock:
            if self._stopped.is_set():
                return
            self._stopped.set()
            waiting = list(self._in_flight)
        try:
            concurrent.futures.wait(waiting, _GRACE_SECONDS)
        finally:
            for request in waiting:
                request.cancel()
        asyncio.run_coroutine_threadsafe(self._disconnect(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _result(self, body: Body) -> str:
        with self._lock:
            if self._stopped.is_set():
                raise concurrent.futures.CancelledError
            posting = self._client.post("/chat/completions", cast_to=str, body=body)
            request = asyncio.run_coroutine_threadsafe(posting, self._loop)
            self._in_flight.add(request)
        try:
            return request.result()
        finally:
            with self._lock:
                self._in_flight.discard(request)

    async def _disconnect(self) -> None:
        if cancelled := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(cancelled, timeout=_GRACE_SECONDS)
        await self._client.close()

    def _refusal(self, error: openai.APIStatusError, model: str) -> Exception:
        name, status = self._address.name, error.status_code
        message = error.body.get("message") if isinstance(error.body, dict) else None
        said = f"status {status}: {self._address.quoted(message or error.message)}"
        if error.code == "model_not_found":
            return WorldstepError(f"{name} has no model {model!r} that you may use ({said})")
        if status == 404:
            cause = "or is not the API's address, which usually ends in /v1"
            return WorldstepError(f"{name} has no model {model!r}, {cause} ({said})")
        if status == 401 and not self._address.key:
            return WorldstepError(f"{name} needs a key, and {KEY} is not set ({said})")
        if status in (401, 403):
            refused = f"the key in {KEY}" if status == 401 else "access"
            return WorldstepError(f"{name} refused {refused} ({said})")
        every = f"{name} would refuse every request ({said})"
        # A proxy passes OpenAI's words on, but not always its code.
        if named := _UNSUPPORTED.search(said):
            return FieldRefused(every, named[1])
        if error.code in ("unsupported_parameter", "unsupported_value"):
            return FieldRefused(every, str(error.param))
        if status == 402 or error.code == "insufficient_quota" or error.param == "response_format":
            return WorldstepError(every)
        return RequestFailed(said)
