"""How much one request may ask of the server, so that it cannot hold up the others."""

from collections.abc import Sequence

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


def cost_of(
    states: Sequence[bytes], instructions: Sequence[Sequence[bytes]], abstains: bool = False
) -> int:
    """Returns the work that some rows ask for, in ordinary turns, or raises `InputError`."""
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
        cost += size * (turns * (turns + 1) // 2 if abstains else turns)  # It may be run again.
    counted = (
        "the request comes to {} turns, where large grids and long instructions count as several"
    )
    at_most(MAX_COST, cost, counted)
    return cost
