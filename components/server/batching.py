"""Runs concurrent requests as one batch, which costs little more than one of them alone."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from worldstep.components.server.errors import Unavailable
from worldstep.components.server.limits import MAX_QUEUED_COST, MAX_QUEUED_REQUESTS
from worldstep.models.saved.loaded import Arrays

SMALL_COST = 64  # A request above this waits in another queue, so that it holds up no small one.

_BATCH_COST = 512
_LINGER_SHARE, _LONGEST_LINGER = 0.3, 0.02  # of the last batch's time, and in seconds

Asked = TypeVar("Asked")
Answer = TypeVar("Answer")
Run = Callable[[list[Asked]], Sequence[Answer | Exception]]  # answers a batch, in order


class _Request(NamedTuple):
    run: Run[Any, Any]  # Only requests with the same one are batched together.
    inputs: Any
    cost: int
    answer: asyncio.Future[Any]


class Batcher:
    """A bounded queue and one thread. Use it from one event loop."""

    def __init__(self) -> None:
        self._waiting: deque[_Request] = deque()
        self._thread = ThreadPoolExecutor(1)
        self._arrived = asyncio.Event()
        self._working: asyncio.Task[None] | None = None
        self._clients, self._linger = 1, 0.0

    async def submit(self, run: Run[Asked, Answer], inputs: Asked, cost: int) -> Answer:
        """Returns `run`'s answer, or raises `Unavailable` at once if the queue is full."""
        queued = cost + sum(request.cost for request in self._waiting)
        if len(self._waiting) >= MAX_QUEUED_REQUESTS or queued > MAX_QUEUED_COST:
            raise Unavailable("the model's queue is full; try again shortly")
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append(_Request(run, inputs, cost, answer))
        self._arrived.set()
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work())
        try:
            result: Answer = await answer
        except asyncio.CancelledError:  # Its client has gone.
            self._waiting = deque(each for each in self._waiting if each.answer is not answer)
            raise
        return result

    async def _work(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            # Clients that were just answered are likely to ask again. Without a short wait for
            # them, they would settle into two groups that take turns, in batches half the size.
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._until_all_ask(), self._linger)
            if not self._waiting:
                return
            batch, started = self._next_batch(), time.perf_counter()
            outcomes = await loop.run_in_executor(self._thread, _outcomes, batch)
            self._clients = len(batch) + len(self._waiting)
            self._linger = min(_LONGEST_LINGER, _LINGER_SHARE * (time.perf_counter() - started))
            for request, outcome in zip(batch, outcomes, strict=True):
                if request.answer.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    request.answer.set_exception(outcome)
                else:
                    request.answer.set_result(outcome)

    async def _until_all_ask(self) -> None:
        while len(self._waiting) < self._clients:
            self._arrived.clear()
            await self._arrived.wait()

    def _next_batch(self) -> list[_Request]:
        batch, others = [self._waiting.popleft()], deque[_Request]()
        cost = batch[0].cost
        for request in self._waiting:
            fits = request.run == batch[0].run and cost + request.cost <= _BATCH_COST
            (batch if fits else others).append(request)
            cost += request.cost * fits
        self._waiting = others
        return batch


def _outcomes(batch: list[_Request]) -> Sequence[Any]:
    try:
        return batch[0].run([request.inputs for request in batch])
    except Exception as error:
        if len(batch) == 1:
            return [error]
    # One of them broke the batch, and must not take the others with it.
    return [outcome for request in batch for outcome in _outcomes([request])]


def stacked(signature: Callable[[Arrays], Arrays]) -> Run[Arrays, Arrays]:
    """Runs a signature once on the rows of all the requests."""
    return partial(_together, signature)


def _together(signature: Callable[[Arrays], Arrays], batch: list[Arrays]) -> list[Arrays]:
    shapes = [max((x.shape for x in inputs.values()), key=len) for inputs in batch]
    spans = list(pairwise([0, *accumulate(shape[0] for shape in shapes)]))
    turns = max(shape[-1] for shape in shapes)
    joined = {}
    for name, first in batch[0].items():
        # The second axis is of turns, where a blank is padding, or of a form's slots.
        joined[name] = np.full((spans[-1][1], turns)[: first.ndim], b"", object)
        for inputs, (start, _) in zip(batch, spans, strict=True):
            own = inputs[name]
            joined[name][start:][tuple(map(slice, own.shape))] = own
    outputs = signature(joined)
    return [
        {n: x[start:stop, : shape[-1]] if x.ndim > 1 else x[start:stop] for n, x in outputs.items()}
        for (start, stop), shape in zip(spans, shapes, strict=True)
    ]
