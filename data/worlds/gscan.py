"""An agent that walks on a square grid of any size, and pushes or pulls the objects there."""

import math
from collections.abc import Sequence
from itertools import product

from worldstep.data.pictures import grids
from worldstep.data.pictures.drawing import Drawing, Glyph
from worldstep.data.pictures.picture import Picture
from worldstep.data.worlds.arrays import Array, namespace, pick, put
from worldstep.data.worlds.base import Action, Field, Moves, World
from worldstep.data.worlds.layout import COLUMN_STEP, HEADINGS, ROW_STEP, Grid, State

SIZES = (1, 2, 3, 4)
SHAPES = ("square", "cylinder", "circle")
COLOURS = ("red", "green", "yellow", "blue")
VERBS = ("walk", "push", "pull")
ADVERBS = ("cautiously", "hesitantly", "while spinning", "while zigzagging")
LIGHTEST_HEAVY = 3

SIZE, SHAPE, COLOUR, EFFORT = range(4)
AGENT, HEADING = -2, -1

_WORDS = {
    f"{colour},{shape},{size}{'+' * effort}": (size, s + 1, c + 1, effort)
    for size, (s, shape), (c, colour) in product(SIZES, enumerate(SHAPES), enumerate(COLOURS))
    for effort in range(2 if size >= LIGHTEST_HEAVY else 1)
}


class Gscan(World):
    name = "gscan"
    fields: tuple[Field, ...] = (
        Field("size", tuple(f"size{size}" for size in SIZES), ordered=True),
        Field("shape", SHAPES),
        Field("colour", COLOURS),
        Field("effort", ("strained",), visible=False),
        Field("agent", ("agent",)),
        Field("heading", HEADINGS),
    )
    layout: Grid = Grid(_WORDS)
    moves = tuple(map(Action, ("walk", "turn left", "turn right", "push", "pull", "stay")))
    example_state = "grid:6 agent:0,2,east 1,5:green,square,1 4,3:red,circle,3"
    example_instructions: tuple[str, ...] = (
        "push the red circle",
        "walk to a green square while zigzagging",
    )
    description = (
        "An agent stands on a square grid. Cells are written as row,column from 0,0 at the top "
        "left, so east is the next column and south the next row. An object is written as "
        "colour,shape,size. Small and big compare the objects that otherwise fit. The agent walks "
        "to an object along its row first and then along the column, and objects do not obstruct "
        "it. It turns round with two left turns. It pushes an object forwards, or pulls it "
        "backwards, until a wall or another object is in the way. Sizes 3 and 4 take two pushes or "
        "pulls for each cell, and + marks the first. Hesitantly means stay after each walk, push "
        "or pull. While spinning means four left turns before each of those, and before any turn "
        "that leads to it. Cautiously means turn left, right, right and left directly before "
        "each. While zigzagging means that it alternates between across and up or down, until it "
        "is in line with the object."
    )
    max_actions = 120
    scored_by = "actions"
    phrases: tuple[str, ...] = ADVERBS[2:]
    word_kinds: tuple[tuple[str, tuple[str, ...]], ...] = (("verb", VERBS), ("adverb", ADVERBS))

    def transition(self, state: Array, move: Moves) -> Array:
        xp = namespace(state)
        side, _ = self.layout.extent(xp.shape(state)[1])
        cell = xp.argmax(state[:, :, AGENT], axis=1)
        here = pick(state, cell)  # [batch, fields]
        size, effort, heading = here[:, SIZE], here[:, EFFORT], here[:, HEADING] - 1

        way = xp.where(move.are("pull"), heading + 2, heading) % 4
        row = cell // side + xp.take(ROW_STEP, way)
        column = cell % side + xp.take(COLUMN_STEP, way)
        inside = (row >= 0) & (row < side) & (column >= 0) & (column < side)
        next_cell = xp.where(inside, row * side + column, cell)
        there = pick(state, next_cell)

        handles = (move.are("push") | move.are("pull")) & (size > 0)
        enough = handles & ((size < LIGHTEST_HEAVY) | (effort > 0))
        effort = xp.where(enough, 0, xp.where(handles, 1, effort))
        carries = (enough & inside & (there[:, SIZE] == 0))[:, None]
        advances = (move.are("walk") & inside)[:, None] | carries
        turn = xp.where(move.are("turn right"), 1, xp.where(move.are("turn left"), 3, 0))

        held = xp.concatenate([here[:, :EFFORT], effort[:, None]], axis=1)
        agent = xp.stack([here[:, AGENT], (heading + turn) % 4 + 1], axis=1)
        moving, fixed = slice(EFFORT + 1), slice(EFFORT + 1, AGENT)  # Later layers never move.
        left = [xp.where(carries, 0, held), here[:, fixed], xp.where(advances, 0, agent)]
        arrived = xp.where(carries, held, there[:, moving])
        reached = [arrived, there[:, fixed], xp.where(advances, agent, 0)]
        # The agent's own cell is written last, because at an edge it is `next_cell` too.
        state = put(state, next_cell, xp.concatenate(reached, axis=1))
        return put(state, cell, xp.concatenate(left, axis=1))

    def draw(self, state: State) -> Drawing:
        def cell(contents: list[int]) -> list[Glyph]:
            arrow = "→↓←↑"[contents[HEADING] - 1] if contents[AGENT] else " "
            if not contents[SIZE]:
                return [Glyph(f"  {arrow} ") if contents[AGENT] else Glyph("  · ", "grey")]
            colour = COLOURS[contents[COLOUR] - 1]
            label = f"{colour[0]}{'■▮●'[contents[SHAPE] - 1]}{contents[SIZE]}"
            return [Glyph(arrow), Glyph(label, colour)]

        side = math.isqrt(len(state))
        return [
            [cell(contents) for contents in row] for row in state.reshape(side, side, -1).tolist()
        ]

    def illustrate(self, state: State, earlier: Sequence[State] = ()) -> Picture:
        return grid_picture(state, earlier, boxes=[])


def grid_picture(state: State, earlier: Sequence[State], boxes: list[grids.Thing]) -> Picture:
    path = [int(each[:, AGENT].argmax()) for each in (*earlier, state)]
    heading = int(state[path[-1], HEADING]) - 1
    return grids.grid(math.isqrt(len(state)), things_in(state, SHAPES), boxes, path, heading)


def things_in(layer: State, shapes: Sequence[str]) -> list[grids.Thing]:
    """Lists the objects that the first four fields of each cell describe."""
    return [
        grids.Thing(cell, COLOURS[colour - 1], shapes[shape - 1], size, effort)
        for cell, (size, shape, colour, effort) in enumerate(layer[:, : EFFORT + 1].tolist())
        if size
    ]
