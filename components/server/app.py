"""The web application: its routes, its errors, and the watch for new versions."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import worldstep
from worldstep.components.server import playground, rest
from worldstep.components.server.errors import ServerError, TooLarge
from worldstep.components.server.limits import MAX_BODY_BYTES
from worldstep.components.server.versions import ServedModel
from worldstep.data.errors import InputError, printable
from worldstep.data.utils.progress import log

_STATIC = Path(__file__).parent / "static"
_WATCH_SECONDS = 1.0
_PAGE_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:"


def make_app(models: Sequence[ServedModel]) -> FastAPI:
    @contextlib.asynccontextmanager
    async def watching(_: FastAPI) -> AsyncIterator[None]:
        watches = [asyncio.create_task(_watch(model)) for model in models]
        yield
        for watch in watches:
            watch.cancel()

    app = FastAPIOffline(
        title="worldstep", version=worldstep.__version__, redoc_url=None, lifespan=watching
    )
    app.state.models = {}
    for model in models:
        if (other := app.state.models.setdefault(model.name, model)) is not model:
            raise InputError(
                f"{other.folder} and {model.folder} would both be named {model.name!r}"
            )
    app.include_router(rest.router)
    app.include_router(playground.router)
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_middleware(_BodyLimit)
    for kind in (ServerError, InputError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _error)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(
            _STATIC / "index.html", headers={"Content-Security-Policy": _PAGE_POLICY}
        )

    @app.get("/health", tags=["Health"])
    @app.get("/healthz", include_in_schema=False)
    async def health() -> dict[str, Any]:
        """Answers without loading a model, and says which are loaded."""
        return {"status": "ok", "loaded": [model.name for model in models if model.is_loaded]}

    return app


async def _watch(model: ServedModel) -> None:
    while True:
        await asyncio.sleep(_WATCH_SECONDS)
        if model.is_loaded:
            with contextlib.suppress(OSError, InputError):  # A folder may go while it is listed.
                await model.refresh()


async def _error(request: Request | None, error: Exception) -> JSONResponse:
    """Every error has TensorFlow Serving's shape."""
    status, message = 400, str(error)
    if isinstance(error, ServerError):
        status = error.status
    elif isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        message = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    elif not isinstance(error, InputError):
        log.warning("A request failed: %r", error)
        status, message = 500, "the server failed; its log has the cause"
    headers = {"Retry-After": "1"} if status == 503 else None
    return JSONResponse({"error": printable(message)}, status, headers)


class _BodyLimit:
    """Reads each body before its route does, and stops as soon as one is too large."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        declared = int(dict(scope["headers"]).get(b"content-length", 0))
        body, more = bytearray(), True
        while more and max(declared, len(body)) <= MAX_BODY_BYTES:
            if (message := await receive())["type"] == "http.disconnect":
                return None
            body += message["body"]
            more = message["more_body"]
        if max(declared, len(body)) > MAX_BODY_BYTES:
            refusal = TooLarge(f"the body is over the limit of {MAX_BODY_BYTES:,} bytes")
            return await (await _error(None, refusal))(scope, receive, send)
        waiting: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def again() -> Message:
            return waiting.pop() if waiting else await receive()

        return await self._app(scope, again, send)
