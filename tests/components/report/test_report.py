import pytest

from worldstep import get_world
from worldstep.components.evaluation.published import published_scores
from worldstep.components.report.tables import frames, score_table


def pictured(name, state):
    world = get_world(name)
    rows = world.drawing(state)
    return [["".join(glyph.text for glyph in cell).strip() for cell in row] for row in rows]


def test_worlds_draw_themselves():
    beakers = pictured("alchemy", "1:gr 2:_ 3:_ 4:_ 5:_ 6:_ 7:_")
    assert [row[0] for row in beakers] == ["│  │", "│  │", "│rr│", "│gg│", "╰──╯", "1"]
    people = pictured("scene", "1:__ 2:ry 3:b_ 4:__ 5:__ 6:__ 7:__ 8:__ 9:__ 10:__")
    assert [row[:3] for row in people[:3]] == [
        ["", "_y_", ""],
        ["", "o", "o"],
        ["", "/r\\", "/b\\"],
    ]
    assert pictured("tangrams", "1:4 2:0") == [["▼", "▲"], ["1", "2"]]
    grid = pictured("gscan", "grid:2 agent:1,0,north 0,1:red,circle,3")
    assert grid == [["·", "r●3"], ["↑", "·"]]


def test_frames_tell_what_was_done():
    state = "grid:1 agent:0,0,east"
    prediction = {"states": [state, None], "actions": [["stay"] * 2 + ["walk"] * 9, []]}
    story = frames(get_world("gscan"), state, ["go", "rest"], prediction)
    assert [frame.actions for frame in story] == ["", "stay, stay, walk 9 times", "no action"]
    assert story[2].drawing == []


def test_a_split_is_shown_with_its_letter():
    splits = {"test": {"count": 1200, "exact_match": 12.34}}
    assert score_table(splits, {"test": "A"})[1] == [["test (A)", "1,200", "12.3"]]
    assert score_table({"test": {"count": 1, "acc_all": None}}, {})[1] == [["test", "1", "-"]]


def test_a_column_that_only_some_splits_have():
    splits = {
        "dev": {"count": 2, "acc_all": 50.0},
        "test": {"count": 3, "missing": 1, "acc_all": 0.0},
    }
    assert score_table(splits, {}) == (
        ["split", "count", "missing", "acc_all"],
        [["dev", "2", "-", "50.0"], ["test", "3", "1", "0.0"]],
    )


@pytest.mark.parametrize(
    ("world", "split", "letter", "first"),
    [
        ("gscan", "situational_1", "D", ("situational_1", {"exact_match": 0})),
        ("gscan", "target_lengths", "I", ("target_lengths", {"exact_match": 2.1})),
        ("gscan", "test", None, None),
        ("gscan", "dev", None, None),
        ("scene", "dev", None, ("test", {"acc_final": 72.9, "acc_all": 84.9})),
        ("lamps", "test", None, None),
    ],
)
def test_published_scores_name_their_own_split(world, split, letter, first):
    assert next((found[1:] for found in published_scores(world, split, letter)), None) == first
