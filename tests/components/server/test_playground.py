"""The playground in Chromium."""

import re

import pytest
from command import cli
from playwright.sync_api import expect
from served import downloaded, page_in, serving

import worldstep
from worldstep.models.saved.card import ModelCard
from worldstep.models.saved.shipped import shipped_models

START = "1:_ 2:g 3:ppp 4:oo 5:r 6:_ 7:yy"
HOSTILE = "<img src=x>"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """The shipped models, served as on a new machine with no network."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        for name in ("HF_HUB_CACHE", "WORLDSTEP_CACHE"):
            patch.setenv(name, str(tmp_path_factory.mktemp("empty")))
        patch.delenv("WORLDSTEP_ENCODER", raising=False)
        with serving() as server:
            patch.undo()
            yield server.url


@pytest.fixture
def page(browser):
    with page_in(browser, reduced_motion="reduce") as opened:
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
    for name, folder in shipped_models().items():
        if ModelCard.load(folder).world == "form":  # Its encoder is on the Hub.
            continue
        expect(page).to_have_url(re.compile("#"))
        page.select_option("#model", name)
        expect(page).to_have_url(re.compile(f"model%22%3A%22{name}%22"))
        expect(page.locator("#hint")).to_contain_text("Name ")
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
    expect(state).to_have_text(START)
    say(page, "pour the green one into the last beaker, then mix it")
    expect(state).to_have_text("1:_ 2:_ 3:ppp 4:oo 5:r 6:_ 7:bbb")
    page.locator("#timeline").press("ArrowLeft")
    expect(state).to_have_text("1:_ 2:_ 3:ppp 4:oo 5:r 6:_ 7:yyg")
    expect(say(page, HOSTILE)).to_contain_text(re.compile(f"{HOSTILE}Nothing was done.*'img'"))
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
    episode = downloaded(page, tmp_path)
    assert (episode.actions, episode.states[-1]) == ([["pour 2 7", "mix 7"], ["pour 5 1"]], fixed)
    assert page.evaluate("document.images.length") == 0


def test_a_refusal_gives_its_reason_and_a_forced_turn_stays_done(url, page):
    page.goto(url)
    expect(refused := say(page, "drain the first beaker")).to_contain_text("Nothing was done")
    expect(page.locator("#threshold")).to_have_value("")
    expect(page.locator("#state")).to_have_text(START)
    refused.locator(".anyway").click()
    expect(page.locator("#status")).to_contain_text("Done")
    forced = page.text_content("#state")
    assert forced != START
    say(page, "pour the last beaker into the sixth")
    expect(page.locator("#state")).to_have_text(forced.replace("6:_ 7:yy", "6:yy 7:_"))


def test_an_instruction_can_be_given_twice(url, page):
    page.goto(url)
    for _ in range(2):
        say(page, "throw out one unit of the purple chemical")
    expect(page.locator("#state")).to_have_text("1:_ 2:g 3:p 4:oo 5:r 6:_ 7:yy")


def test_errors_give_an_example_and_lose_nothing(url, page):
    page.goto(url)
    say(page, "empty the red beaker")
    page.click("summary")
    page.fill("#pasted", "1:purple")
    page.click("#paste button")
    expect(page.locator("#error")).to_contain_text(re.compile(f"not number its places.*{START}"))
    page.fill("#threshold", "50")
    page.fill("#instruction", "mix it")
    page.keyboard.press("Enter")
    expect(page.locator("#error")).to_contain_text("from 0 to 1, such as 0.5")
    page.fill("#threshold", "")
    expect(page.locator("#instruction")).to_have_value("mix it")
    page.route("**/follow", lambda route: route.abort())
    page.locator("#instruction").press("Enter")
    expect(page.locator("#error")).to_contain_text("does not answer")
    expect(page.locator("#instruction")).to_have_value("mix it")
    expect(page.locator("#turns li")).to_have_count(1)


@pytest.mark.parametrize("failing", ["models", "start", "follow"])
def test_a_link_outlives_a_failure_and_keeps_its_threshold(url, page, failing):
    page.goto(url)
    say(page, "empty the red beaker")
    page.click("summary")
    page.fill("#threshold", "0.25")
    page.click("#link")
    expect(page.locator("#status")).to_contain_text("link")
    link = page.url
    page.goto("about:blank")
    page.route(f"**/{failing}", lambda route: route.abort(), times=1)
    page.goto(link)
    expect(page.locator("#error")).to_contain_text("does not answer")
    expect(page.locator("#retry")).to_be_visible()
    assert page.url == link
    page.click("#retry")
    expect(page.locator("#state")).to_have_text(START.replace("5:r", "5:_"))
    expect(page.locator("#threshold")).to_have_value("0.25")


def test_a_damaged_link_stays_in_the_history(url, page):
    page.goto(link := f"{url}/#%7B%22model")
    expect(page.locator("#error")).to_contain_text("link is damaged")
    page.click("#afresh")
    say(page, "empty the red beaker")
    page.go_back()
    assert page.url == link


def test_changing_the_model_asks_first_and_undo_does_not_go_back_to_it(url, page):
    page.goto(url)
    say(page, "empty the red beaker")
    page.once("dialog", lambda asked: asked.dismiss())
    page.select_option("#model", "tangrams")
    expect(page.locator("#model")).to_have_value("alchemy")
    expect(page.locator("#turns li")).to_have_count(1)
    page.once("dialog", lambda asked: asked.accept())
    page.select_option("#model", "tangrams")
    expect(page.locator("#hint")).to_contain_text("by its place")
    page.locator("#undo").press("Enter")
    expect(page.locator("#status")).to_have_text("There is nothing to undo.")
    expect(page.locator("#model")).to_have_value("tangrams")
    page.go_back()
    expect(page.locator("#turns")).to_contain_text("empty the red beaker")


def test_a_correction_is_possible_and_changes_something(url, page, tmp_path):
    page.goto(url)
    turn = say(page, "empty the red beaker")
    fix(page, 0, "#fix-state", START.replace("1:_", "1:bbbb"))
    expect(page.locator("#fix-error")).to_contain_text("no single action")
    page.keyboard.press("Escape")
    for field, same in [
        ("#fix-state", START.replace(" 5:r", "  5:_")),
        ("#fix-actions", "Drain 5 1"),
    ]:
        fix(page, 0, field, same)
        expect(page.locator("#fixing")).to_be_hidden()
        expect(page.locator("#status")).to_contain_text("not marked as corrected")
        assert downloaded(page, tmp_path).tags["labels"] == "model"

    fix(page, 0, "#fix-state", START.replace("ppp", "p"))
    expect(turn).to_contain_text(re.compile("drain 3 2.*Corrected by you"))
    fix(page, 0, "#fix-actions", "pour 5 2, mix 2")
    expect(turn).to_contain_text("pour 5 2, mix 2")
    assert downloaded(page, tmp_path).actions == [["pour 5 2", "mix 2"]]
    inspected = cli("inspect", tmp_path / "played.jsonl")
    assert inspected.returncode == 0
    assert "no action explains" not in inspected.stdout + inspected.stderr
    fix(page, 0, "#fix-actions", "drain 5 1")
    expect(turn).not_to_contain_text("Corrected")


def test_the_status_is_of_the_last_thing_done_and_a_hung_request_is_cancelled(url, page):
    page.goto(url)
    status = page.locator("#status")
    say(page, "empty the red beaker")
    expect(status).to_contain_text("Done")
    page.keyboard.press("Enter")
    expect(status).to_contain_text("Type something first")
    page.click("#undo")
    expect(status).to_have_text("Undone.")
    held = []
    page.route("**/follow", lambda route: held.append(route), times=1)
    page.fill("#instruction", "empty the green beaker")
    page.keyboard.press("Enter")
    page.click("#cancel")
    expect(status).to_have_text("Cancelled.")
    expect(page.locator("#instruction")).to_have_value("empty the green beaker")
    page.keyboard.press("Enter")
    expect(page.locator("#state")).to_have_text(START.replace("2:g", "2:_"))


def test_on_a_phone_tapping_a_turn_shows_its_picture(url, page):
    page.set_viewport_size({"width": 390, "height": 500})
    page.goto(url)
    for colour in ("red", "green", "orange"):
        say(page, f"empty the {colour} beaker")
    page.locator("#options").scroll_into_view_if_needed()
    expect(page.locator("#picture")).not_to_be_in_viewport()
    page.locator("#turns .said").nth(1).click()
    expect(page.locator("#picture")).to_be_in_viewport(ratio=1)


def test_offline_a_shipped_tracker_says_what_is_missing_and_the_others_go_on(url, page):
    page.goto(url)
    expect(page.locator("#state")).to_have_text(START)
    page.select_option("#model", "woz")
    expect(page.locator("#error")).to_contain_text("woz needs the encoder")
    assert page.request.post(f"{url}/v1/track/woz", data={"messages": []}).status == 503
    expect(page.locator("#model")).to_have_value("alchemy")
    expect(say(page, "empty the red beaker")).to_contain_text("drain 5 1")


def test_the_api_page_needs_no_network(url, page):
    page.goto(f"{url}/docs")
    expect(page.locator(".opblock-summary-path").first).to_contain_text(":predict")


def test_a_users_own_world(lamps, page):
    with serving(lamps[0] / "runs/lamps") as server:
        page.goto(server.url)
        expect(page.locator("#picture")).to_contain_text("1:")
        expect(page.locator("#examples button")).to_have_count(0)  # Its data may be private.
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
        assert page.evaluate("document.images.length") == 0
