"""`worldstep serve` in a process of its own, and a browser to visit it with."""

import contextlib
import os
import shutil
import subprocess
import sys

import pytest

import worldstep

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@contextlib.contextmanager
def serving(*arguments, cwd=None):
    """Yields the process, with the server's address as its `url`."""
    command = [sys.executable, "-m", "worldstep", "serve", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=cwd) as process:
        try:
            process.url = process.stdout.readline().strip().rstrip("/")
            assert process.url.startswith("http://127.0.0.1:")
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    if not CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextlib.contextmanager
def page_in(browser, **options):
    """Yields a page, and then checks that no script failed and that nothing left this machine."""
    with browser.new_context(**options) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(60_000)
        local = ("http://127.0.0.1:", "file:", "data:", "blob:")
        page.on("pageerror", faults.append)
        page.on("request", lambda asked: asked.url.startswith(local) or faults.append(asked.url))
        yield page
        assert not faults


@contextlib.contextmanager
def browser_page():
    with chromium() as browser, page_in(browser) as page:
        yield page


def downloaded(page, folder):
    """Returns the episode that the playground downloads, which is kept as played.jsonl."""
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(folder / "played.jsonl")
    (episode,) = worldstep.read(folder / "played.jsonl")
    return episode
