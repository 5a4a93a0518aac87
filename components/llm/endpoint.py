"""Asks one endpoint, and keeps every finished reply so that none is paid for twice."""

import hashlib
import os
import threading
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import orjson

from worldstep.components.llm.address import Address
from worldstep.components.llm.exchange import (
    Body,
    FieldRefused,
    PromptTruncated,
    Reply,
    RequestFailed,
    token_counts,
)
from worldstep.components.llm.request_fields import token_limit, with_one_token, without
from worldstep.components.llm.truncation import TruncationCheck, fewest_tokens
from worldstep.data.errors import InputError, WorldstepError
from worldstep.data.predictions.replies import read_choice
from worldstep.data.utils import files
from worldstep.data.utils.progress import log

if TYPE_CHECKING:
    from worldstep.components.llm.client import Client

_FAILURES_IN_A_ROW = 20  # after which the endpoint is taken to be broken
_BYTES_IN_A_TOKEN = 3  # States split into more tokens than prose does.
_CACHE_VERSION = 2  # Version 1 kept failures too.


class Endpoint:
    """Any thread may call `ask`. `counts` has the requests and tokens so far.

    `fallbacks` gives the fields that take the place of a default one, if the model refuses it.
    """

    def __init__(
        self,
        base_url: str,
        timeout: float,
        retries: int,
        fallbacks: Mapping[str, Body] | None = None,
    ) -> None:
        self._address, self._timeout, self._retries = Address(base_url), timeout, retries
        self.fallbacks = fallbacks or {}
        self.counts: Counter[str] = Counter()
        self._folder = os.path.join(files.cache_folder(), "replies")
        self._lock, self._failures, self._closed = threading.Lock(), 0, False
        self._client: Client | None = None
        self._refused: dict[str, Body] = {}
        self._truncation = TruncationCheck()

    def ask(self, body: Body) -> Reply:
        """Raises `RequestFailed`, or `WorldstepError` if every other request would fail too."""
        request = orjson.dumps([self._address.url, body], option=orjson.OPT_SORT_KEYS)
        digest = hashlib.sha256(request).hexdigest()
        path = os.path.join(self._folder, digest[:2], f"{digest}.json")
        if (reply := self._cached(body, path)) is None:
            return self._uncached(body, path)
        self._count(cached=1)
        self._failures = 0  # A repeat sends only the failures, which were not in a row.
        return reply

    def close(self) -> None:
        """Sends nothing more, and ends the requests in flight."""
        with self._lock:
            self._closed = True
        if self._client:
            self._client.close()

    def _cached(self, body: Body, path: str) -> Reply | None:
        try:
            with files.open_binary(path) as file:
                stored = orjson.loads(file.read())
            choice = read_choice(stored | {"message": {"content": stored["text"]}})
            refused = tuple(stored.get("refused", ()))
        except (InputError, ValueError, AttributeError, LookupError, TypeError):
            return None
        text = self._address.without_secrets(choice.text)
        reply = Reply(text, choice.cut_off, *token_counts(stored), refused)
        # A field that the user has since set must reach the model, and not its fallback.
        if choice.error or not self.fallbacks.keys() >= set(refused):
            return None
        if stored.get("version") == _CACHE_VERSION:
            return reply
        is_whole = not self._truncation.suspects(body, reply.prompt_tokens)
        return reply if is_whole and _is_final(body, reply) else None

    def _uncached(self, body: Body, path: str) -> Reply:
        try:
            reply = self._answered(body)
        except RequestFailed as error:
            with self._lock:
                self._failures += 1
            if self._failures >= _FAILURES_IN_A_ROW:
                cause = f"{_FAILURES_IN_A_ROW} requests in a row failed; the last said: {error}"
                raise WorldstepError(f"{self._address.name}: {cause}") from None
            raise
        self._failures = 0
        if _is_final(body, reply):
            stored = reply._asdict() | {"version": _CACHE_VERSION}
            stored["finish_reason"] = "length" if stored.pop("is_cut_off") else "stop"
            files.write_bytes(path, orjson.dumps(stored))
        return reply

    def _answered(self, body: Body) -> Reply:
        reply, error = self._exchange(body)
        if self._truncation.confirms(body, reply.prompt_tokens, self._tokens_in):
            raise PromptTruncated(
                f"the server read only {reply.prompt_tokens:,} of the prompt's "
                f"{fewest_tokens(body):,} or more tokens, and dropped its start; lower --shots, or "
                "raise the server's context, which for Ollama is OLLAMA_CONTEXT_LENGTH",
                reply,
            )
        if error:
            raise RequestFailed(self._address.quoted(error), reply)
        return reply

    def _tokens_in(self, body: Body) -> int:
        return self._exchange(with_one_token(without(body, self._refused)))[0].prompt_tokens

    def _exchange(self, body: Body) -> tuple[Reply, str | None]:
        """Returns the reply, and the reason why it is no answer if there is one."""
        completion, refused = self._posted(body)
        try:
            choice = read_choice(completion["choices"][0])
        except (AttributeError, LookupError, TypeError):
            cause = f"the reply is no chat completion: {self._address.quoted(completion)}"
            raise RequestFailed(cause) from None
        tokens = token_counts(completion.get("usage"))
        self._count(sent=1, prompt_tokens=tokens[0], completion_tokens=tokens[1])
        text = self._address.without_secrets(choice.text)
        return Reply(text, choice.cut_off, *tokens, refused), choice.error

    def _posted(self, body: Body) -> tuple[Any, tuple[str, ...]]:
        client = self._connected()
        while True:
            refused = {name: each for name, each in self._refused.items() if name in body}
            try:
                return client.post(without(body, refused)), tuple(refused)
            except FieldRefused as error:
                if error.field in refused or error.field not in self.fallbacks.keys() & body.keys():
                    raise
                with self._lock:
                    if error.field not in self._refused:
                        log.info("The model refuses %s, so it is asked without.", error.field)
                        self._refused = self._refused | {error.field: self.fallbacks[error.field]}

    def _connected(self) -> "Client":
        from worldstep.components.llm.client import Client  # It is slow to import.

        with self._lock:
            if self._closed:
                raise WorldstepError("stopped")
            self._client = self._client or Client(self._address, self._timeout, self._retries)
            return self._client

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


def _is_final(body: Body, reply: Reply) -> bool:
    """A reply cut short of the request's limit ran out of the server's context, which may grow."""
    limit = token_limit(body)
    return not reply.is_cut_off or (limit is not None and reply.completion_tokens >= limit)
