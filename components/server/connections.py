"""Closes the connections of clients that stall, which Uvicorn leaves open for ever."""

import asyncio

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

from worldstep.components.server.limits import MAX_STALL_SECONDS


class TimedConnection(H11Protocol):
    """Gives a client a fixed time to send each whole request, and to read each answer."""

    seconds: float = MAX_STALL_SECONDS

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._deadline = self.loop.call_later(self.seconds, self._expire)

    def on_response_complete(self) -> None:
        self._extend()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        super().connection_lost(exc)

    def _extend(self) -> None:
        self._deadline.cancel()
        self._deadline = self.loop.call_later(self.seconds, self._expire)

    def _expire(self) -> None:
        is_sending = self.conn.their_state in (h11.IDLE, h11.SEND_BODY)
        if is_sending or self.transport.get_write_buffer_size():
            self.transport.abort()
        elif not self.transport.is_closing():  # It is the client that waits.
            self._extend()
