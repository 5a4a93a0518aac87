"""Sends chat requests to one endpoint, and keeps every reply so that none is paid for twice."""

import contextlib
import hashlib
import logging
import os
import threading
from collections import Counter
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

import orjson

from worldstep.data.errors import InputError, WorldstepError
from worldstep.data.predictions.replies import text_of
from worldstep.data.utils import files

KEY = "OPENAI_API_KEY"

_FAILURES_IN_A_ROW = 20  # after which the endpoint is taken to be broken
_BYTES_IN_A_TOKEN = 3  # States split into more tokens than prose does.
_LONGEST_CAUSE = 300

Body = dict[str, Any]


class Reply(NamedTuple):
    text: str
    finish_reason: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0

    @property
    def is_cut_off(self) -> bool:
        return self.finish_reason == "length"


class RequestFailed(Exception):
    """One request got no reply, but others may."""


class Endpoint:
    """Any thread may call `ask`. `counts` has the requests and tokens so far."""

    def __init__(self, base_url: str, timeout: float, retries: int) -> None:
        import openai

        try:
            parts = urlsplit(base_url)
            is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_url = False
        if not is_url:
            raise InputError("--base-url must be an address such as http://127.0.0.1:8080/v1")
        self._key = os.environ.get(KEY, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY} holds a character that no key has")
        self._url = base_url.rstrip("/")
        # An address can hold a password, or a key in its query.
        self._name = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()
        for library in ("httpx", "httpx2", "openai"):  # They would log the whole address.
            logging.getLogger(library).setLevel(logging.WARNING)
        self._client = openai.OpenAI(
            base_url=parts._replace(query="").geturl(),
            default_query=dict(parse_qsl(parts.query)),
            api_key=self._key or "none",
            timeout=timeout,
            max_retries=retries,
        )
        self._folder = os.path.join(files.cache_folder(), "replies")
        self._lock, self._failures = threading.Lock(), 0
        self.counts: Counter[str] = Counter()

    def ask(self, body: Body) -> Reply:
        """Raises `RequestFailed`, or `WorldstepError` if every other request would fail too."""
        request = orjson.dumps([self._url, body], option=orjson.OPT_SORT_KEYS)
        digest = hashlib.sha256(request).hexdigest()
        path = os.path.join(self._folder, digest[:2], f"{digest}.json")
        with (
            contextlib.suppress(InputError, ValueError, TypeError),
            files.open_binary(path) as file,
        ):
            reply = Reply(**orjson.loads(file.read()))
            self._count(cached=1)
            self._failures = 0  # A repeat sends only the failures, which were not in a row.
            return reply
        return self._uncached(body, path)

    def _uncached(self, body: Body, path: str) -> Reply:
        try:
            reply = self._send(body)
        except RequestFailed as error:
            with self._lock:
                self._failures += 1
            if self._failures >= _FAILURES_IN_A_ROW:
                cause = f"{_FAILURES_IN_A_ROW} requests in a row failed; the last said: {error}"
                raise WorldstepError(f"{self._name}: {cause}") from None
            raise
        self._failures = 0
        files.write_bytes(path, orjson.dumps(reply._asdict()))
        self._count(
            sent=1, prompt_tokens=reply.prompt_tokens, completion_tokens=reply.completion_tokens
        )
        return reply

    def _send(self, body: Body) -> Reply:
        import openai

        others = {name: value for name, value in body.items() if name not in ("model", "messages")}
        try:
            done = self._client.chat.completions.create(
                model=body["model"], messages=body["messages"], extra_body=others
            )
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
            state = (
                f"refused the key in {KEY}" if self._key else f"needs a key, and {KEY} is not set"
            )
            raise WorldstepError(f"{self._name} {state} (status {error.status_code})") from None
        except openai.APITimeoutError:
            raise RequestFailed("it timed out; see --timeout") from None
        except openai.APIConnectionError as error:
            cause = self._told(error.__cause__)
            if type(error.__cause__).__name__ != "ConnectError":
                raise RequestFailed(f"the connection was dropped: {cause}") from None
            raise WorldstepError(f"cannot connect to {self._name}: {cause}") from None
        except openai.APIStatusError as error:
            raise self._refusal(error, body["model"]) from None
        except (openai.OpenAIError, ValueError) as error:
            raise RequestFailed(f"the reply could not be read: {self._told(error)}") from None
        try:
            choice, usage = done.choices[0], done.usage
            tokens = (usage.prompt_tokens or 0, usage.completion_tokens or 0) if usage else (0, 0)
            text = text_of(choice.message.content)
        except (AttributeError, LookupError, TypeError):
            raise RequestFailed(f"the reply is no chat completion: {self._told(done)}") from None
        if choice.finish_reason in ("error", "content_filter"):
            raise RequestFailed(f"the provider ended the reply with {choice.finish_reason!r}")
        return Reply(self._without_key(text), choice.finish_reason, *tokens)

    def _refusal(self, error: Any, model: str) -> Exception:
        message = error.body.get("message") if isinstance(error.body, dict) else None
        said = f"status {error.status_code}: {self._told(message or error.message)}"
        if error.status_code == 404 or error.code == "model_not_found":
            cause = (
                f"has no model {model!r}, or is not the API's address, which usually ends in /v1"
            )
            return WorldstepError(f"{self._name} {cause} ({said})")
        if error.code in ("insufficient_quota", "unsupported_parameter", "unsupported_value"):
            return WorldstepError(f"{self._name} would refuse every request ({said})")
        return RequestFailed(said)

    def _told(self, cause: object) -> str:
        return " ".join(self._without_key(str(cause)).split())[:_LONGEST_CAUSE]

    def _without_key(self, text: str) -> str:
        """Servers quote the key back. A short one is a placeholder, and may be an ordinary word."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def _count(self, **counts: int) -> None:
        with self._lock:
            self.counts.update(counts)


class DryEndpoint(Endpoint):
    """Counts what would be sent. A request that is not cached gets an empty reply."""

    first: Body | None = None

    def _uncached(self, body: Body, path: str) -> Reply:
        self.first = self.first or body
        size = sum(len(message["content"].encode()) for message in body["messages"])
        self._count(sent=1, prompt_tokens=size // _BYTES_IN_A_TOKEN)
        return Reply("")
