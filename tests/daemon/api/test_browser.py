"""Address fields in headless Chromium: DAWA's own widget, and our front page."""

import shutil
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from daemon.demo.loopback import Loopback, Reply

# .ci/run installs it.
WIDGET = Path(sys.prefix, "widget/node_modules/dawa-autocomplete2/dist/js/dawa-autocomplete2.js")
FLAT = "Spejlvej 4, 1. th, 9997 Spejlby"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--no-proxy-server"])


def pick_the_flat(page, suggestions):
    page.locator("input").press_sequentially("Sp")
    for text in "Spejlvej", "Spejlvej 4", "Spejlvej 4, 1. th":
        page.locator(suggestions).filter(has_text=text).first.click()
    expect(page.locator("input")).to_have_value(FLAT)


def test_the_official_widget_needs_only_its_base_url_changed(browser, town_api):
    if not WIDGET.exists():
        pytest.skip("needs npm's dawa-autocomplete2, which .ci/run installs")
    form = f"""<!DOCTYPE html><meta charset="utf-8"><div><input></div><output></output>
        <script>{WIDGET.read_text()}</script>
        <script>
        dawaAutocomplete.dawaAutocomplete(document.querySelector("input"), {{
            baseUrl: "{town_api.url}",
            select: chosen => fetch(chosen.data.href).then(reply => reply.json())
                .then(address => document.querySelector("output").value = address.adressebetegnelse)
        }})
        </script>"""
    # The form is on another origin, as a customer's would be.
    with Loopback(lambda _: Reply([form.encode()], headers={"Content-Type": "text/html"})) as site:
        page = browser.new_page()
        page.goto(site.url)
        pick_the_flat(page, ".dawa-autocomplete-suggestion")
        expect(page.locator("output")).to_have_text(FLAT)


def test_the_front_page(browser, town_api):
    page = browser.new_page()
    page.goto(town_api.url)
    expect(page.locator("footer")).to_contain_text("last updated")
    expect(page.locator("footer")).to_contain_text("Klimadatastyrelsen")
    pick_the_flat(page, "li")
    page.locator("#chosen a").click()
    expect(page.locator("body")).to_contain_text('"kvhx"')
