"""The failures that have an HTTP status of their own, and the response to any failure."""

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from worldstep.data.errors import InputError, WorldstepError, printable
from worldstep.data.utils.progress import log


class ServerError(WorldstepError):
    status = 500


class NotFound(ServerError):
    status = 404


class TooLarge(ServerError):
    status = 413


class Unsupported(ServerError):
    status = 415


class Unavailable(ServerError):
    status = 503


def response_to(error: Exception) -> JSONResponse:
    """Every error has TensorFlow Serving's shape. An `InputError` is a 400."""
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
