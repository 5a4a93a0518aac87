from xml.etree import ElementTree

import pytest

from worldstep import Episode, Prediction, get_world

HOSTILE = '</svg><img src=x onerror="a">&\x01'


def texts(markup):
    return [text for text in ElementTree.fromstring(markup).itertext() if text.strip()]


@pytest.mark.parametrize(
    ("name", "state", "labels"),
    [
        ("alchemy", "1:gr 2:_ 3:_ 4:_ 5:_ 6:_ 7:b", ["G", "R", "B"]),
        ("scene", "1:ry 2:b_ " + " ".join(f"{n}:__" for n in range(3, 11)), ["R", "Y", "B"]),
        ("reascan", "grid:2 agent:0,0,east 0,0:blue,box,2 1,1:red,circle,4+", ["B2", "R4+"]),
        ("toy:Lamps", "1:on 2:off 3:on", ["1:on", "2:off", "3:on"]),
        ("form", '{"food": "thai", "when": {"day": "friday"}}', ["food: thai", "when.day: friday"]),
        ("text", "b: 2; a: 1", ["a: 1", "b: 2"]),
    ],
)
def test_colour_is_never_the_only_cue(name, state, labels):
    world = get_world(name)
    assert [text for text in texts(world.svg(state)) if not text.isdigit()] == labels


def test_tangrams_numbers_its_places_and_not_its_figures():
    picture = ElementTree.fromstring(get_world("tangrams").svg("1:3 2:0"))
    assert [text.text for text in picture.findall(".//{*}text")] == list("12345")


def test_a_notebook_shows_both_speakers_and_the_form():
    episode = Episode("0", "form", {}, ["north"], [{"area": "north"}], assistant=["<Where?>"])
    shown = texts(episode._repr_html_())
    assert shown == ["Start", "(empty)", "<Where?>", "north", "area: north"]


def test_a_grid_shows_sizes_headings_and_the_path():
    world = get_world("gscan")
    states = world.play(world.parse("grid:3 agent:0,0,east"), ["walk", "turn right", "walk"])
    assert len(world.illustrate(states[-1], states[:-1]).backdrop) == 3  # the grid, and two steps
    assert world.illustrate(states[1]).places != world.illustrate(states[2]).places
    circles = (world.svg(f"grid:1 agent:0,0,east 0,0:red,circle,{n}") for n in "1234")
    radii = [float(ElementTree.fromstring(each).find(".//{*}circle").get("r")) for each in circles]
    assert radii == sorted(set(radii))


def test_notebooks_draw_each_turn_and_users_text_stays_text():
    episode = Episode("0", "text", HOSTILE, [HOSTILE[:-1], "b"], ["a: 1", None])
    page = ElementTree.fromstring(episode._repr_html_())
    assert [figure[0].text for figure in page] == ["Start", HOSTILE[:-1], "b"]
    assert (len(page.findall(".//{*}svg")), page.find(".//{*}img")) == (2, None)
    prediction = Prediction("0", ["a: 2", "a: 3"], None, [0.5, 1.0])
    assert "b (confidence 1.00)" in prediction.answering(episode)._repr_html_()
    assert prediction.to_json().keys() == {"id", "states", "confidence"}
    assert "<code>&lt;x</code>" in Episode("0", "elsewhere", "<x", [])._repr_html_()
