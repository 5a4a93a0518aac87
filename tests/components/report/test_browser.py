"""The report in headless Chromium."""

import re

import pytest
from command import cli
from served import browser_page
from toy import write_lines

from worldstep.data.datasets.registry import generated
from worldstep.data.generators.options import GeneratorOptions

HOSTILE = '</script><img src=x onerror="window.struck=1"><!-- & {{ 7*7 }}'


@pytest.fixture(scope="module")
def page():
    with browser_page() as opened:
        yield opened


def browse(page, folder, gold, *systems, name="dev.jsonl"):
    names = [f"system{number}.jsonl" for number in range(len(systems))]
    for path, lines in zip([name, *names], [gold, *systems], strict=True):
        write_lines(folder / path, lines)
    result = cli("score", name, *names, "--report", "report.html", cwd=folder)
    assert result.returncode == 0, result.stderr
    page.goto((folder / "report.html").as_uri())
    return lambda *ids: [page.text_content(f"#{each}") for each in ids]


def test_stepping_through_a_grid_and_filtering(page, tmp_path):
    start = "grid:6 agent:0,0,east 0,2:red,circle,1"
    gold = [
        {
            "id": name,
            "state": start,
            "instructions": ["walk to a circle"],
            "actions": [["walk"] * 2],
        }
        for name in "ab"
    ]
    predictions = [
        {"id": "a", "actions": [["walk"] * 2]},
        {"id": "b", "actions": [["walk", "stay", "stay"]]},
    ]
    look = browse(page, tmp_path, gold, predictions, name="situational_1.jsonl")
    page.select_option("#outcome", "right")
    assert look("example", "predicted-action") == ["✓ a: walk to a circle", "start"]
    page.select_option("#outcome", "wrong")
    assert look("example", "predicted-action", "predicted-state", "gold-action", "gold-state") == [
        "✗ b: walk to a circle",
        "stay (2 of 3)",
        start.replace("0,0", "0,1"),
        "walk (2 of 2)",
        start.replace("0,0", "0,2"),
    ]
    assert page.locator("#predicted-picture .differs").count() == 2
    page.click("#forward")
    assert look("gold-action") == ["(has ended)"]
    page.click("#back")
    page.click("#back")
    assert page.locator(".differs").count() == 0
    assert "Setzler" not in page.inner_text("body")  # It has split D's name, but not its examples.


def test_systems_are_named_and_a_wrong_episode_opens_at_its_first_error(page, tmp_path):
    gold = {"id": "a", "state": "1:0 2:1 3:2", "instructions": list("xyz")}
    gold["states"] = ["1:1 2:2", "1:2 2:1", "1:2"]
    wrong = {"id": "a", "states": ["1:1 2:2", "1:2 2:0", "1:0"]}
    chat = {"id": "a", "states": [None] * 3, "replies": [["no idea"]] * 3, "prompt_version": "v1"}
    look = browse(page, tmp_path, [gold], [wrong], [gold], [chat | {"outcomes": []}])
    assert look("predicted-state", "gold-state", "written") == ["1:2 2:0", "1:2 2:1", ""]
    assert page.locator("#predicted-picture .differs").count() == 1
    page.select_option("#split", "system2.jsonl")
    assert look("written") == ["no idea"]
    text = page.text_content("body")
    for part in (
        "system1.jsonl against system2.jsonl",
        "Accuracy by step",
        "last state is exactly",
    ):
        assert part in text


def test_another_system_shows_the_same_episode_with_the_raw_text_of_its_answer(page, tmp_path):
    episode = {"state": "1:0 2:1", "instructions": ["x", "y"], "states": ["1:1 2:0", "1:1"]}
    gold = [episode | {"id": number} for number in range(40)]
    first = [{"id": n, "states": ["1:1 2:0", "1:0" if n == 39 else "1:1"]} for n in range(40)]
    second = [{"id": n, "states": ["1:1 2:0", "Answer: **1:1**"]} for n in range(40)]
    look = browse(page, tmp_path, gold, first, second)
    page.select_option("#outcome", "wrong")
    page.select_option("#split", "system1.jsonl")
    assert page.input_value("#example") == "✓ 39: x"
    assert look("predicted-state", "written") == ["1:1", "Answer: **1:1**"]
    assert "40 answers were cleaned" in page.locator(".note").last.inner_text()


def test_a_conversation_has_its_copied_words_marked_and_fits_a_phone(page, tmp_path):
    forms = [{"food": "thai"}, {"food": "thai", "area": "north"}]
    gold = {"id": "a", "world": "form", "state": {}, "states": forms}
    gold |= {"assistant": ["", f"South? {HOSTILE}"], "instructions": ["🍜 Thai food", "no"]}

    def change(field, *place):
        evidence = dict(zip(("turn", "speaker", "start", "end"), place, strict=True))
        return [{"field": field, "confidence": 0.75, "evidence": evidence}]

    mine = {"id": "a", "states": [forms[0], forms[1] | {"area": "South"}], "confidence": [0.9, 0.5]}
    mine["changes"] = [change("food", 0, "user", 2, 6), change("area", 1, "assistant", 0, 5)]
    browse(page, tmp_path, [gold], [mine], [mine | {"changes": "any"}])
    assert page.locator("mark").all_inner_texts() == ["Thai", "South"]
    assert page.locator("#form .differs td").all_inner_texts() == ["area", "South 0.75", "north"]
    assert HOSTILE in page.inner_text("#said")
    assert re.search(r"area\s+north\s+South\s+1", page.inner_text("body"))  # the confusion

    size = page.viewport_size
    page.set_viewport_size({"width": 390, "height": 800})
    accuracy = page.locator("td[data-name=acc_all]").first.bounding_box()
    widths = [plot.bounding_box()["width"] for plot in page.locator(".plots svg").all()]
    drawn = float(page.locator(".plots svg").first.get_attribute("viewBox").split()[2])
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.set_viewport_size(size)
    assert accuracy["x"] + accuracy["width"] <= 390
    assert len(widths) == 2
    assert 10 * min(widths) / drawn > 11  # Labels are drawn 10 units high.


def test_published_scores_stand_beside_the_split_that_they_are_of(page, tmp_path):
    source = generated("gscan", GeneratorOptions(train_limit=1, eval_limit=3))
    gold = [episode.to_json() for episode in source.episodes("situational_1", 0, 3)]
    browse(page, tmp_path, gold, gold, name="situational_1.jsonl")
    assert re.search(r"split D.*Setzler et al., 2022\)\s+3\.1", page.inner_text("body"), re.DOTALL)


def test_users_text_stays_text_and_synthetic_scores_stand_alone(page, tmp_path):
    episode = {"id": HOSTILE, "state": "1:0 2:1", "instructions": [HOSTILE], "states": ["1:0"]}
    gold = [
        episode | {"tags": {"source": "synthetic", HOSTILE: HOSTILE}},
        episode | {"id": "b", "tags": {HOSTILE: 1}},
    ]
    look = browse(page, tmp_path, gold, [{"id": HOSTILE, "states": [HOSTILE]}])
    assert look("said", "written", "predicted-state", "gold-state", "fault") == [
        *(HOSTILE, HOSTILE, "No valid state."),
        *("1:0", "Prediction: unparsable."),
    ]
    page.select_option("#outcome", "right")
    assert (page.is_visible("#viewer"), page.is_visible("#nothing")) == (False, True)
    assert page.evaluate("['struck' in window, document.images.length]") == [False, 0]
    text = page.inner_text("body")
    assert f"tag {HOSTILE}" in text
    assert "Synthetic, templated episodes" in text
    assert "Zhou" not in text
