"""The playground in Chromium."""

import re

import pytest
from playwright.sync_api import expect
from served import browser_page, serving

import worldstep
from worldstep.models.saved.shipped import shipped_models

HOSTILE = '<img src=x onerror="window.struck=1">'

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def url():
    with serving() as server:
        yield server.url


@pytest.fixture
def page():
    with browser_page() as opened:
        yield opened


def say(page, text):
    turns = page.locator("#turns li").count()
    page.fill("#instruction", text)
    page.keyboard.press("Enter")
    expect(page.locator("#turns li")).to_have_count(turns + 1)
    return page.locator("#turns li").last


def fix(page, turn, field, text):
    page.locator("#turns .fix").nth(turn).press("Enter")
    page.fill(field, text)
    page.locator("#fix .primary").press("Enter")


def test_every_shipped_model_follows_its_examples_at_phone_width(url, page):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(url)
    for name in shipped_models():
        expect(page).to_have_url(re.compile("#"))
        page.select_option("#model", name)
        expect(page).to_have_url(re.compile(f"model%22%3A%22{name}%22"))
        for example in page.locator("#examples button").all_inner_texts():
            expect(say(page, example)).to_contain_text(re.compile(r"confidence (0\.[5-9]|1)"))
        assert page.locator("#turns li:not(.refused)").count() > 1
        expect(page.locator("#turns")).not_to_contain_text("Unknown words")
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
        page.click("#random")
        expect(page.locator("#turns li")).to_have_count(0)


def test_a_conversation_is_played_undone_fixed_linked_and_downloaded(url, page, tmp_path):
    page.goto(url)
    state = page.locator("#state")
    expect(state).to_have_text("1:_ 2:g 3:ppp 4:oo 5:r 6:_ 7:yy")
    say(page, "pour the green one into the last beaker, then mix it")
    expect(state).to_have_text("1:_ 2:_ 3:ppp 4:oo 5:r 6:_ 7:bbb")
    page.locator("#timeline").press("ArrowLeft")
    expect(state).to_have_text("1:_ 2:_ 3:ppp 4:oo 5:r 6:_ 7:yyg")
    expect(say(page, HOSTILE)).to_contain_text(re.compile("<img src=x.*Nothing was done.*onerror"))
    say(page, "empty the red beaker")
    say(page, "empty the orange beaker")
    page.click("#undo")
    expect(state).to_have_text("1:_ 2:_ 3:ppp 4:oo 5:_ 6:_ 7:bbb")

    fix(page, 2, "#fix-actions", "drain 1 1")
    expect(page.locator("#fix-error")).to_contain_text("'drain 1 1' is not legal")
    page.fill("#fix-actions", "pour 5 1")
    page.keyboard.press("Enter")
    expect(state).to_have_text(fixed := "1:r 2:_ 3:ppp 4:oo 5:_ 6:_ 7:bbb")

    link = page.url
    page.goto("about:blank")
    page.goto(link)
    expect(state).to_have_text(fixed)
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(tmp_path / "played.jsonl")
    (episode,) = worldstep.read(tmp_path / "played.jsonl")
    assert (episode.actions, episode.states[-1]) == ([None, ["pour 5 1"]], fixed)
    assert not page.evaluate("'struck' in window")


def test_an_instruction_can_be_given_twice(url, page):
    page.goto(url)
    for _ in range(2):
        say(page, "throw out one unit of the purple chemical")
    expect(page.locator("#state")).to_have_text("1:_ 2:g 3:p 4:oo 5:r 6:_ 7:yy")


def test_errors_are_shown_and_lose_nothing(url, page):
    page.goto(f"{url}/#%7B%22model")
    expect(page.locator("#error")).to_contain_text("link is damaged")
    say(page, "empty the red beaker")
    page.click("summary")
    page.fill("#pasted", "1:purple")
    page.click("#paste button")
    expect(page.locator("#error")).to_contain_text("does not number its places")
    page.route("**/follow", lambda route: route.abort())
    page.fill("#instruction", "mix it")
    page.click("#go")
    expect(page.locator("#error")).to_contain_text("does not answer")
    expect(page.locator("#instruction")).to_have_value("mix it")
    expect(page.locator("#turns li")).to_have_count(1)


def test_the_api_page_needs_no_network(url, page):
    page.goto(f"{url}/docs")
    expect(page.locator(".opblock-summary-path").first).to_contain_text(":predict")


def test_a_users_own_world(lamps, page):
    with serving(lamps[0] / "runs/lamps") as server:
        page.goto(server.url)
        expect(page.locator("#examples button").first).to_contain_text("flip the")
        page.click("summary")
        page.fill("#pasted", "1:off 2:off 3:off")
        page.click("#paste button")
        say(page, "flip the right lamp")
        expect(page.locator("#picture")).to_have_text("1:off2:off3:on")


def test_states_that_are_only_text(tmp_path, page):
    small = {"train.steps": 2, "data.train_limit": 30, "data.eval_limit": 2}
    worldstep.run("text", out=tmp_path / "cart", settings=small, tfx=False)
    with serving(tmp_path / "cart") as server:
        page.goto(server.url)
        expect(page.locator("#random")).to_be_visible()
        expect(page).to_have_url(re.compile("#"))
        say(page, "add a fig")
        fix(page, 0, "#fix-state", f"figs: {HOSTILE}")
        expect(page.locator("#picture")).to_have_text(f"figs: {HOSTILE}")
        assert not page.evaluate("'struck' in window")
