"""Receives each request's body, and drops the request if its client goes."""

import asyncio
import gzip
import io
import zlib
from typing import Any

from pydantic_core import from_json
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from worldstep.components.server.errors import TooLarge, Unsupported, response_to
from worldstep.components.server.limits import MAX_BODY_BYTES
from worldstep.data.errors import InputError, WorldstepError, excerpt


def read_json(body: bytes) -> Any:
    """This parser refuses nesting past 200 levels, so later code can recurse through a value."""
    try:
        return from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise InputError(f"JSON Parse error: {error}") from None


def json_body(examples: dict[str, Any]) -> dict[str, Any]:
    """Describes a body that is read by hand, so that it may be JSON under any content type."""
    named = {name: {"value": example} for name, example in examples.items()}
    content = {"application/json": {"schema": {"type": "object"}, "examples": named}}
    return {"requestBody": {"required": True, "content": content}}


class WholeBodies:
    """Middleware that gives a route its body whole, unpacked and within the limit."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            body = await _body(Headers(scope=scope), receive)
        except WorldstepError as error:
            return await response_to(error)(scope, receive, send)
        if body is not None:
            await self._answer(scope, body, receive, send)
        return None

    async def _answer(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        unread: list[Message] = [{"type": "http.request", "body": body}]
        has_begun = False

        async def received() -> Message:
            return unread.pop() if unread else await asyncio.shield(ended)

        async def sent(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        # After the body, the only message is that the client has gone or the answer is complete.
        ended = asyncio.ensure_future(receive())
        answering = asyncio.ensure_future(self._app(scope, received, sent))
        try:
            await asyncio.wait((ended, answering), return_when=asyncio.FIRST_COMPLETED)
            if has_begun or answering.done():
                await answering
        finally:
            ended.cancel()
            answering.cancel()


async def _body(headers: Headers, receive: Receive) -> bytes | None:
    """Returns None if the client goes first, and stops reading as soon as there is too much."""
    _check_size(int(headers.get("content-length", 0)))
    body, more = bytearray(), True
    while more:
        if (message := await receive())["type"] == "http.disconnect":
            return None
        body += message["body"]
        more = message["more_body"]
        _check_size(len(body))

    encoding = headers.get("content-encoding", "").lower()
    if encoding in ("", "identity"):
        return bytes(body)
    if encoding != "gzip":
        raise Unsupported(f"a body's Content-Encoding may be gzip, but not {excerpt(encoding)}")
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"the body is marked as gzip, but does not unpack: {error}") from None
    _check_size(len(unpacked))
    return unpacked


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise TooLarge(f"the body is over the limit of {MAX_BODY_BYTES:,} bytes, once unpacked")
