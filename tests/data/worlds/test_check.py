import numpy as np
import pytest
from samples import WORLDS
from toy import Lamps

from worldstep import Action, Glyph, InputError, Row, check_world, pick, put


@pytest.mark.parametrize("spec", WORLDS)
def test_our_worlds_pass(spec):
    assert check_world(spec) is None


def in_place(self, state, move):
    state[:, 0] = 1 - state[:, 0]
    return state


def only_numpy(self, state, move):
    return put(state, move.first, np.array(pick(state, move.first).tolist()) ^ 1)


FAULTS = [
    ({"layout": Row({"off": (0,), "on": (2,)}, slots=3)}, "'on' does not fit the fields"),
    ({"layout": Row({"off": (0, 0), "on": (1, 1)}, slots=3)}, "layout has 2 fields"),
    ({"example_state": "1:off"}, "it has 1 places, not 3"),
    ({"moves": (Action("flip", (3,)),)}, "'flip 4' names no slot"),
    ({"moves": (Action("set", (0,), 1), Action("set", (0,), 2))}, "2 actions are written 'set 1'"),
    ({"symmetries": (("lit", "dim"),)}, "name 'dim'"),
    ({"transition": lambda self, state, move: state}, "no action changes"),
    (
        {"transition": lambda self, state, move: state + 1},
        r"in '1:off 2:on 3:off' gives \[\[1\], \[2\]",
    ),
    ({"transition": in_place}, "change the state that they are given"),
    (
        {
            "transition": lambda self, state, move: (
                state[::-1] * 0 + (move.first[::-1] % 2)[:, None, None]
            )
        },
        "other rows",
    ),
    ({"transition": lambda self, state, move: 1 / 0}, "on NumPy arrays: ZeroDivisionError"),
    ({"transition": only_numpy}, "on tensors under XLA"),
    ({"moves": (Action("flip", (0,)),), "mirror_words": (("a", "b"),)}, "reversed row"),
    ({"draw": lambda self, state: [[[Glyph("x", "mauve")]]]}, "a colour is not one of"),
]


@pytest.mark.parametrize(("declared", "cause"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_a_faulty_world_is_told_why(declared, cause):
    with pytest.raises(InputError, match=f"lamps fails a check of .*{cause}"):
        check_world(type("Faulty", (Lamps,), declared)())
