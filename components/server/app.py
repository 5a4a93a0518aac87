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

import worldstep
from worldstep.components.server import playground, rest, tracking
from worldstep.components.server.bodies import WholeBodies
from worldstep.components.server.errors import ServerError, response_to
from worldstep.components.server.versions import ServedModel
from worldstep.data.errors import InputError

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
    app.include_router(tracking.router)
    app.include_router(playground.router)
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_middleware(WholeBodies)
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


async def _error(_: Request, error: Exception) -> JSONResponse:
    return response_to(error)
