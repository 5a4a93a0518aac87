import asyncio
import threading

import numpy as np
import pytest

from worldstep.components.server.batching import Batcher, stacked
from worldstep.components.server.errors import Unavailable
from worldstep.components.server.limits import MAX_QUEUED_REQUESTS
from worldstep.models.saved.loaded import follow_inputs


class Echo:
    def __init__(self):
        self.sizes, self.free = [], threading.Event()
        self.free.set()

    def __call__(self, inputs):
        self.free.wait()
        self.sizes.append(len(inputs["state"]))
        if "poison" in inputs["state"]:
            raise RuntimeError("poisoned")
        return {"said": inputs["instructions"], "state": inputs["state"]}


def submit_all(run, requests):
    async def all_at_once():
        batcher, together = Batcher(), stacked(run)
        waiting = [batcher.submit(together, follow_inputs(*request), 1) for request in requests]
        return await asyncio.gather(*waiting, return_exceptions=True)

    return asyncio.run(all_at_once())


def test_requests_run_together_and_each_gets_its_own_rows_and_turns():
    requests = [(["a"], [["1", "2", "3"]]), (["b", "c"], [["4"], ["5"]]), (["d"], [[]])]
    answers = submit_all(run := Echo(), requests)
    assert run.sizes == [4]
    assert [(a["state"].tolist(), a["said"].tolist()) for a in answers] == requests


def test_a_request_that_breaks_a_batch_harms_no_other():
    first, second = submit_all(Echo(), [(["poison"], [["1"]]), (["b"], [["2"]])])
    assert isinstance(first, RuntimeError)
    np.testing.assert_array_equal(second["said"], [["2"]])


def test_a_full_queue_refuses_at_once_and_then_recovers():
    async def flood():
        batcher, echo, inputs = Batcher(), Echo(), follow_inputs(["a"], [["1"]])
        run = stacked(echo)
        echo.free.clear()
        waiting = [
            asyncio.ensure_future(batcher.submit(run, inputs, 1))
            for _ in range(MAX_QUEUED_REQUESTS)
        ]
        await asyncio.sleep(0)
        with pytest.raises(Unavailable):
            await batcher.submit(run, inputs, 1)
        echo.free.set()
        await asyncio.gather(*waiting)
        assert (await batcher.submit(run, inputs, 1))["state"] == ["a"]

    asyncio.run(flood())
