"""Ten places on a stage, each empty or holding a person with a shirt and perhaps a hat."""

from collections.abc import Sequence
from itertools import combinations, permutations

from worldstep.data.pictures import rows
from worldstep.data.pictures.drawing import Drawing, Glyph, place_numbers
from worldstep.data.pictures.picture import Picture
from worldstep.data.worlds.arrays import Array, namespace, pick, put
from worldstep.data.worlds.base import Action, Field, Moves, World
from worldstep.data.worlds.layout import ORDINALS, SHORT_ORDINALS, Row, State

PLACES = 10
COLOURS = ("yellow", "green", "purple", "orange", "red", "blue")

_LETTERS = "_" + "".join(colour[0] for colour in COLOURS)
_WORDS = {
    _LETTERS[shirt] + _LETTERS[hat]: (shirt, hat)
    for shirt in range(len(_LETTERS))
    for hat in range(len(_LETTERS))
    if shirt or not hat
}


class Scene(World):
    name = "scene"
    fields = (Field("shirt", COLOURS), Field("hat", COLOURS))
    layout = Row(_WORDS, slots=PLACES)
    moves = (
        *(
            Action("appear", (place,), shirt, _LETTERS[shirt], "shirt")
            for place in range(PLACES)
            for shirt in range(1, len(_LETTERS))
        ),
        *(Action("leave", (place,)) for place in range(PLACES)),
        *(Action("move", pair) for pair in permutations(range(PLACES), 2)),
        *(Action("swap hats", pair) for pair in combinations(range(PLACES), 2)),
    )
    example_state = "1:__ 2:__ 3:ry 4:__ 5:__ 6:__ 7:g_ 8:__ 9:__ 10:__"
    example_instructions = (
        "a man in blue appears to the left of the man in red",
        "he takes the yellow hat",
        "the man in green moves to the far right",
    )
    description = (
        "A stage has ten places, from left to right. A place is written as the colour of a "
        "person's shirt and then of their hat, with _ for no hat and __ for nobody: y is yellow, "
        "g green, p purple, o orange, r red and b blue. A person can appear in an empty place, "
        "without a hat. A person can leave, or move to an empty place. Two people can swap hats."
    )
    symmetries = (COLOURS,)
    mirror_words = (("left", "right"), ("leftmost", "rightmost"))
    order_words = (*ORDINALS, *SHORT_ORDINALS, "last")

    def allows(self, state: Array, moves: Moves) -> Array:
        xp = namespace(state)
        first = xp.take(state[:, :, 0], moves.first, axis=1) > 0  # [batch, moves]: occupied
        second = xp.take(state[:, :, 0], moves.second, axis=1) > 0
        return (
            (moves.are("appear") & ~first)
            | (moves.are("leave") & first)
            | (moves.are("move") & first & ~second)
            | (moves.are("swap hats") & first & second)
        )

    def transition(self, state: Array, move: Moves) -> Array:
        xp = namespace(state)
        first, second = pick(state, move.first), pick(state, move.second)  # [batch, 2]
        swaps = move.are("swap hats")[:, None]
        # Only `appear` has a value, so this empties the place for `leave` and `move`.
        newcomer = xp.stack([move.value, xp.zeros_like(move.value)], axis=1)
        new_first = xp.where(swaps, xp.stack([first[:, 0], second[:, 1]], axis=1), newcomer)
        new_second = xp.where(swaps, xp.stack([second[:, 0], first[:, 1]], axis=1), second)
        new_second = xp.where(move.are("move")[:, None], first, new_second)
        return put(put(state, move.second, new_second), move.first, new_first)

    def draw(self, state: State) -> Drawing:
        def worn(value: int, shape: str) -> list[Glyph]:
            return [Glyph(shape.format(_LETTERS[value]), COLOURS[value - 1])] if value else []

        people = state.tolist()
        return [
            [worn(hat, "_{}_") for _, hat in people],
            [[Glyph(" o " if shirt else "   ")] for shirt, _ in people],
            [worn(shirt, "/{}\\") for shirt, _ in people],
            place_numbers(PLACES),
        ]

    def illustrate(self, state: State, earlier: Sequence[State] = ()) -> Picture:
        return rows.stage([[("", *COLOURS)[value] for value in worn] for worn in state.tolist()])
