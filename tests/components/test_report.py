from worldstep import get_world
from worldstep.components.report.page import render_report
from worldstep.components.report.tables import frames, score_table
from worldstep.pipeline.config import load_config


def pictured(name, state):
    world = get_world(name)
    rows = world.draw(world.parse(state))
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
    assert pictured("tangrams", "1:4 2:0") == [["▼4", "▲0"], ["1", "2"]]
    grid = pictured("gscan", "grid:2 agent:1,0,north 0,1:red,circle,3")
    assert grid == [["·", "r●3"], ["↑", "·"]]


def test_frames_tell_what_was_done():
    state = "grid:1 agent:0,0,east"
    prediction = {"states": [state, None], "actions": [["stay"] * 2 + ["walk"] * 9, []]}
    story = frames(get_world("gscan"), state, ["go", "rest"], prediction)
    assert [frame.actions for frame in story] == ["", "stay, stay, walk 9 times", "no action"]
    assert story[2].drawing == []


def test_only_gscan_splits_have_letters():
    assert score_table({"test": {"count": 1200, "exact_match": 12.34}})[1] == [
        ["test (A)", "1,200", "12.3"]
    ]
    assert score_table({"test": {"count": 1, "acc_all": None}})[1] == [["test", "1", "-"]]


def test_the_page_escapes_users_text_and_labels_synthetic_data():
    point = [{"step": 1, "loss": 1.0, "exact": 0.0}]
    metrics = {
        "parameters": 1,
        "train": {"steps": 1, "seconds": 1.0, "best_step": 1},
        "splits": {"dev": {"count": 1, "acc_all": 100.0}},
        "data": {"synthetic": True, "generated": False, "episodes": {"train": 1}, "warnings": []},
        "serving": {"reason": "Pushed."},
        "curve": {"train": point, "dev": point},
        "example": {
            "episode": {"state": "1:0", "instructions": ["<script>drop it</script>"]},
            "prediction": {"states": [""]},
        },
    }
    page = render_report(load_config("tangrams-t5"), get_world("tangrams"), metrics)
    assert "&lt;script&gt;drop it" in page
    assert "<script" not in page
    assert "Synthetic, templated episodes" in page
