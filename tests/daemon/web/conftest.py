import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.command import PATIENCE

FLAGS = "--disable-background-networking --disable-component-update --disable-sync --disable-quic"


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=FLAGS.split()
        )


@pytest.fixture
def phone(browser):
    """A tab 390 px wide, in which no script may fail."""
    faults = []
    with browser.new_context(viewport={"width": 390, "height": 800}) as context:
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        yield (page := context.new_page())
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert faults == []
