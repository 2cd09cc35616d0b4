"""What the pages say of work that is under way, and of their own freshness, in Chromium."""

import re
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from daemon.demo.loopback import Loopback, Reply
from daemon.web import series
from store.log.feed import Event
from tests.support.command import wait_for
from tests.support.registers import publish_all
from tests.support.web import Web


class Shop:
    """A list of prices, whose answer can be held up."""

    def __init__(self):
        self.prices = {f"item {n:02}": f"{n}.299 kr." for n in range(1, 81)}
        self.is_open = threading.Event()
        self.is_open.set()

    def __call__(self, request):
        if request.path != "/prices.csv":
            return Reply([], 404)
        self.is_open.wait()
        lines = ["name;price", *(f"{name};{price}" for name, price in self.prices.items())]
        return Reply(["\n".join(lines).encode()], headers={"Content-Type": "text/csv"})


@pytest.fixture
def shop(spejl):
    with Loopback(shop := Shop()) as server:

        def write_job(settings="key: name", path="prices.csv"):
            columns = "columns: {name: name, price: price}"
            job = f"url: {server.url}/{path}\n{settings}\n{columns}\n"
            (spejl.folder / "pipelines" / "shop.yml").write_text(job)

        spejl.configure()
        (spejl.folder / "pipelines").mkdir()
        shop.write_job = write_job
        write_job()
        yield shop
        shop.is_open.set()


def visit(page, web, path=""):
    page.goto(web.url)
    if path:
        page.goto(web.root + path)


def job_status(spejl, status=0):
    return spejl.json("status", "--json", status=status)["jobs"][-1]


def test_first_steps_become_the_overview_which_stays_true_while_it_is_in_use(spejl, phone):
    assert "1. Run `spejl init`" in spejl("status", status=1).stdout
    visit(phone, web := Web(spejl))
    expect(phone.locator(".steps li").first).to_contain_text("spejl init")
    expect(phone.locator(".steps li").nth(1)).to_contain_text("SPEJL_DATAFORDELER_API_KEY")
    assert not phone.locator(".bad").count()
    spejl.configure()
    daemon = spejl.daemon()
    expect(phone.get_by_text("The daemon is running")).to_be_visible()
    phone.get_by_role("link", name="upload them").focus()
    phone.evaluate("getSelection().selectAllChildren(document.querySelector('h1'))")
    daemon.kill()
    expect(phone.get_by_text("The daemon is not running")).to_be_visible()
    expect(phone.get_by_role("link", name="upload them")).to_be_focused()
    assert phone.evaluate("String(getSelection())") == "Overview"

    with Loopback(lambda _: Reply([], 404)) as server:
        spejl.configure(dawa={"url": server.url, "retries": 0})
        spejl("sync", status=1)
    assert "dawa is failing" in web.get("").text()
    (spejl.folder / "spejl.toml").write_text("[dawa")
    needs = [each.text() for each in web.get("").css(".needs strong")]
    assert {"The configuration cannot be used", "dawa is failing"} <= {*needs}


def test_every_page_says_that_the_server_is_down_or_has_restarted(spejl, dawa, phone):
    spejl("sync")
    visit(phone, web := Web(spejl), "bills")
    search = phone.context.new_page()
    search.goto(web.root + "addresses?q=ekko")
    web.process.kill()
    expect(phone.get_by_role("alert")).to_contain_text("spejl web does not answer")
    search.get_by_label("Address").fill("glas")
    expect(search.locator("#found")).to_have_text(re.compile("^Nothing was searched for.*answer"))
    spejl.start("web", "--listen", web.url.split("/")[2]).stdout.readline()
    expect(phone.get_by_role("alert")).to_contain_text("has been restarted")


def test_a_first_load_shows_its_bytes_its_tables_and_the_time_left(spejl, datafordeler, phone):
    files, may_go_on = publish_all(datafordeler.respond), threading.Event()

    def slowly(content):
        for piece in content[:10], content[10:20]:
            yield piece
            time.sleep(0.6)
        may_go_on.wait()
        yield content[20:]

    def respond(request):
        name = request.get("Filename")
        return Reply(slowly(files.contents[name])) if "_Husnummer_" in name else files(request)

    datafordeler.respond = respond
    sync = spejl.start("sync")
    try:
        visit(phone, Web(spejl))
        summary = r"[\d.]+ of [\d.]+ kB downloaded, 4 of 14 tables done, about \d+ s left"
        expect(phone.get_by_role("row", name="dar_husnummer")).to_contain_text("downloading")
        expect(phone.locator("p.lead")).to_have_text(re.compile(summary))
        expect(phone.get_by_role("row", name="addresses")).to_contain_text("waiting")
        expect(phone.get_by_role("row", name="datafordeler register")).to_contain_text("Running")
        assert re.search(summary, spejl("status").stdout)
    finally:
        may_go_on.set()
    assert "kB downloaded, 14 tables done" in sync.communicate()[1]


def test_a_mended_job_runs_at_once_and_monitors_see_no_change_until_it_ends(spejl, shop, phone):
    shop.write_job("key: name\nschedule: 1d", "wrong.csv")
    spejl.daemon()
    visit(phone, Web(spejl), "pipeline?name=shop")
    expect(phone.locator("h1 .badge")).to_have_text("Failing")
    shop.is_open.clear()
    shop.write_job("key: name\nschedule: 1d")
    expect(phone.locator("h1 .badge")).to_have_text("Running")
    job = job_status(spejl, status=1)
    assert (job["state"], job["running"]) == ("failing", True)
    assert re.search(r"pipeline:shop +running .*Before this run", spejl("status", status=1).stdout)
    shop.is_open.set()
    expect(phone.locator("h1 .badge")).to_have_text("OK")
    assert spejl.count("pipeline_runs") == 2


def test_a_run_that_outlasts_its_turns_is_not_stale(spejl, shop):
    shop.write_job("key: name\nschedule: 1m")
    spejl("run", "--once")
    spejl.sql("UPDATE spejl_health SET attempted_at = '2020-01-01T00:00:00Z'")
    assert job_status(spejl, status=1)["state"] == "stale"
    shop.is_open.clear()
    run = spejl.start("run", "--once")
    wait_for(lambda: spejl.count("log_batches", "cursor LIKE '%started_at%'") == 2)
    assert job_status(spejl)["running"]
    shop.is_open.set()
    assert run.wait() == 0
    for table, column in ("spejl_health", "attempted_at"), ("pipeline_runs", "started_at"):
        spejl.sql(f"UPDATE {table} SET {column} = '2020-01-01T00:00:00Z'")
    assert job_status(spejl)["state"] == "ok"


@pytest.mark.parametrize("has_daemon", [True, False])
def test_a_job_is_run_and_its_held_run_accepted_from_its_page(spejl, shop, phone, has_daemon):
    if has_daemon:
        spejl.daemon()
    visit(phone, web := Web(spejl), "pipeline?name=shop")
    expect(phone.locator(".head")).to_contain_text("has no schedule")
    expect(phone.locator(".command")).to_contain_text(f"run {spejl.folder}/pipelines/shop.yml")
    phone.get_by_role("button", name="Run now").click()
    expect(phone.locator("#rows h2")).to_contain_text("80 rows")
    shop.prices = dict(list(shop.prices.items())[:3])
    phone.get_by_role("button", name="Run now").click()
    expect(phone.locator("#error")).to_contain_text("the run was held")
    unseen = web.form("pipeline?name=shop") | {"accept": "another cause"}
    assert web.request("pipeline?name=shop", "POST", data=unseen).status_code == 409
    assert spejl.count("shop") == 80
    phone.get_by_role("button", name="Accept").click()
    expect(phone.locator("#rows h2")).to_contain_text("3 rows")
    expect(phone.locator("h1 .badge")).to_have_text("OK")
    assert spejl.count("pipeline_runs") == 3


def test_all_changes_are_listed_and_a_plot_has_gaps(spejl, shop, phone):
    first = dict(shop.prices)
    without = {name: price for name, price in first.items() if name != "item 01"}
    sold_out = first | {"item 01": "Udsolgt"}
    for shop.prices in first, without, first, sold_out, dict.fromkeys(first, "999 kr."):
        spejl("pipeline", "run", "pipelines/shop.yml")
    visit(phone, Web(spejl), "pipeline?name=shop")
    expect(phone.locator("#changes strong")).to_have_text(["80 changes"])
    expect(phone.locator("#changes .pager span")).to_have_text("1\N{EN DASH}50 of 163")
    phone.locator("#changes").get_by_role("link", name="Next").click()
    expect(phone.locator("#changes ins:text-is('999 kr.')")).to_have_count(30)
    phone.get_by_role("link", name="item 01").first.click()
    values = [": 1,299 (1.299 kr.)", ": 1,299 (1.299 kr.)", ": 999 (999 kr.)"]
    expect(phone.locator("circle title")).to_contain_text(values)
    assert (phone.locator("svg .gap").count(), phone.locator(".step").count()) == (2, 4)


def test_a_job_with_no_key_shows_its_values(spejl, shop):
    shop.write_job("")
    for shop.prices in {"Rye": "38", "Bun": "9"}, {"Rye": "41", "Bun": "9"}:
        spejl("pipeline", "run", "pipelines/shop.yml")
    page = (web := Web(spejl)).get("pipeline?name=shop")
    changes = sorted(" ".join(each.text().split()[:4]) for each in page.css(".changed")[:2])
    assert changes == ["Rye Added price 41", "Rye Removed price 38"]
    row = web.get(page.css_first(".changed a").attributes["href"])
    assert not re.search("[0-9a-f]{24}", page.body.text() + row.text())


@pytest.mark.parametrize(
    ("own", "others", "locale", "numbers"),
    [
        (["1.299 kr.", "849 kr."], [], None, [1299, 849]),
        (["DKK 1.299"], [], None, [1299]),
        (["1.299", "1.349,50"], [], None, [1299, 1349.5]),
        (["1.299"], ["12,50"], None, [1299]),
        (["1.299"], [], "da-DK", [1299]),
        (["2,345 kr."], [], "da_DK", [2.345]),
        (["$1,299"], [], None, [1299]),
        (["1.299"], [], None, [1.299]),
        (["1.299 €"], ["1.35 €"], None, [1.299]),
        ([None, 5, "", 5, 5], [], None, [5, None, 5]),
        (["soon", None], [], None, []),
    ],
)
def test_numbers_in_text_are_read_as_their_site_means_them(own, others, locale, numbers):
    times = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=n) for n in range(len(own)))
    events = [
        Event(1, 1, "", at.isoformat(), "", 1, "update", {"p": value}, None, None, None, "")
        for at, value in zip(times, own, strict=True)
    ]
    points = series.read(events, "p", [{"p": value} for value in others], locale)
    assert [point.value for point in points] == numbers
