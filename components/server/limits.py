"""How much one request may ask of the server, so that it cannot hold up the others."""

from collections.abc import Iterable, Sequence, Sized

from worldstep.data.utils.limits import at_most
from worldstep.data.worlds.layout import MAX_GRID_SIDE
from worldstep.data.worlds.registry import GSCAN

MAX_BODY_BYTES = 2**20
MAX_STALL_SECONDS = 30  # to send a whole request, or to read an answer
MAX_ROWS = 512
MAX_ROW_TURNS = 256
MAX_INSTRUCTION_BYTES = 2_000
MAX_COST = 4_096  # of one request, or of one batch of them
MAX_QUEUED_COST = 16_384  # for each model
MAX_QUEUED_REQUESTS = 256

_CELLS_IN_A_TURN = 64
_BYTES_IN_A_TURN = 200
_TURNS_IN_A_RERUN = 16


def cost_of(
    states: Sequence[bytes], instructions: Sequence[Sequence[bytes]], reruns: bool = False
) -> int:
    """Returns the work that some rows ask for, in ordinary turns, or raises `InputError`.

    With `reruns`, a turn that is below a threshold makes the model run its row again.
    """
    at_most(MAX_ROWS, len(states), "the request has {} rows")
    cost = 0
    for state, said in zip(states, instructions, strict=True):
        at_most(MAX_ROW_TURNS, len(said), "a row has {} instructions")
        longest = max(map(len, said), default=0)
        at_most(MAX_INSTRUCTION_BYTES, longest, "an instruction has {} bytes")
        cells = GSCAN.layout.slots_in(state.decode(errors="replace"))  # 1, unless it is a grid
        cells = 1 if cells > MAX_GRID_SIDE**2 else cells  # The model refuses that at no cost.
        size = 1 + cells // _CELLS_IN_A_TURN + longest // _BYTES_IN_A_TURN
        turns = max(1, sum(map(bool, said)))
        cost += size * turns * (max(1, turns // _TURNS_IN_A_RERUN) if reruns else 1)
    return _within_limit(cost)


def tracking_cost(assistant: Iterable[Sequence[Sized]], user: Sequence[Sequence[Sized]]) -> int:
    """Does the same for conversations about a form. The tracker limits the length of each text."""
    at_most(MAX_ROWS, len(user), "the request has {} rows")
    at_most(MAX_ROW_TURNS, max(map(len, user)), "a conversation has {} turns in one request")
    length = sum(len(text) for texts in (*assistant, *user) for text in texts)
    return _within_limit(sum(max(1, len(row)) for row in user) + length // _BYTES_IN_A_TURN)


def _within_limit(cost: int) -> int:
    counted = "the request comes to {} turns, where large grids and long texts count as several"
    at_most(MAX_COST, cost, counted)
    return cost
