"""The `serve` command."""

import signal
import socket
from typing import Annotated

import typer

from worldstep.data.errors import InputError
from worldstep.pipeline.cli.options import MinConfidence, Verbose

_GRACE_SECONDS = 60  # for the requests in flight, after a signal to stop


def serve(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help="Names or folders. Default: the shipped models."),
    ] = None,
    host: Annotated[str, typer.Option(help="There is no login, so take care.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8501,
    min_confidence: MinConfidence = None,
    verbose: Verbose = False,
) -> None:
    """Serve a playground, and TensorFlow Serving's REST API."""
    import uvicorn

    from worldstep.components.server.app import make_app
    from worldstep.components.server.connections import TimedConnection
    from worldstep.components.server.versions import ServedModel
    from worldstep.models.saved.follower import check_min_confidence
    from worldstep.models.saved.shipped import shipped_models
    from worldstep.pipeline.cli import terminal

    with terminal.reporting(verbose) as results:
        check_min_confidence(min_confidence)
        served = [ServedModel(name, min_confidence) for name in models or shipped_models().values()]
        app = make_app(served)
        with _bound(host, port) as listener:
            for model in served if models else ():
                model.load_or_raise()
            level = "info" if verbose else "critical"
            config = uvicorn.Config(
                app, http=TimedConnection, log_level=level, timeout_graceful_shutdown=_GRACE_SECONDS
            )
            server = uvicorn.Server(config)
            # Uvicorn raises a signal again once it has shut down, which would end us as killed.
            for stop in (signal.SIGINT, signal.SIGTERM):
                signal.signal(stop, server.handle_exit)
            listener.listen()
            place = f"[{host}]" if ":" in host else host
            print(f"http://{place}:{listener.getsockname()[1]}/", file=results, flush=True)
            server.run([listener])


def _bound(host: str, port: int) -> socket.socket:
    """Takes the port before any model loads, so that a busy one is refused at once."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # With the protocol named, asyncio switches off Nagle's delay on each connection.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    return listener
