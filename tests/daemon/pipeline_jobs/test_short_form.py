"""The manual's example jobs against loopback sites, and what the short form does to its table."""

import json
import os
import re
import threading
from datetime import date, datetime, timedelta
from pathlib import Path

import pytest

from daemon.common import config
from daemon.pipeline_jobs import runner
from pipelines.loading.load import load_job
from store.open import open_store
from tests.support.bills import hess
from tests.support.command import is_running, wait_for
from tests.support.site import serving

EXAMPLES = Path(__file__).parents[3] / "docs" / "guides" / "pipelines.md"
SECRET = "made-up-secret"


class Jobs:
    """Runs one job in this process, on a real database."""

    def __init__(self, spejl, site):
        self.spejl, self.site, self.file = spejl, site, spejl.folder / "job.yml"
        spejl.configure()

    def example(self, name):
        [job] = re.findall(rf"# pipelines/{name}.yml\n(.*?)```", EXAMPLES.read_text("utf-8"), re.S)
        assert len(job.splitlines()) <= 15
        self.write(job)

    def write(self, job):
        job = re.sub(r"https://\w+\.example", self.site.url, job)
        self.file.write_text(f"{job}\nsettings: {{ loader.fetch.delay: 0 }}", "utf-8")

    def run(self, **settings):
        """The run's error, if it has one."""
        job = load_job(self.file, self.spejl.folder, settings)
        settings = config.load(self.spejl.folder / "spejl.toml")
        with open_store(self.spejl.database, writable=True) as store:
            return runner.run(job, settings, store, threading.Event()).error

    def select(self, columns):
        return self.spejl.sql(f"SELECT {columns} FROM job ORDER BY 1")

    def events(self):
        query = "SELECT operation FROM events WHERE stream = 'job' ORDER BY position"
        return "".join(operation[0] for (operation,) in self.spejl.sql(query))

    def has_stored(self, text):
        files = [file for file in self.spejl.folder.rglob("*") if file.is_file()]
        return any(text.encode() in file.read_bytes() for file in files)


@pytest.fixture
def jobs(spejl):
    with serving() as site:
        yield Jobs(spejl, site)


def test_a_paged_shop_with_detail_pages(jobs):
    def product(name, price):
        price = f"<p class=price>{price}</p>" if price else ""
        return f"<article class=product><h3><a href=item/{name}>{name}</a></h3>{price}</article>"

    jobs.example("shop")
    jobs.site.pages |= {
        "/products": product("Oven", "1.234,56 kr.")
        + product("Pan", None)
        + "<li class=next><a href=?p=2>",
        "/products?p=2": product("Stove", "<em>12.</em>499,-"),
        **{f"/item/{n}": f"<p id=stock>{len(n)} på lager" for n in ("Oven", "Pan", "Stove")},
    }
    assert (jobs.run(), jobs.run(), jobs.events()) == (None, None, "iii")
    assert jobs.select("name, price, stock") == [
        ("Oven", 1234.56, 4),
        ("Pan", None, 3),
        ("Stove", 12499, 5),
    ]
    assert jobs.select("sum(price), sum(price > 5000)") == [(13733.56, 1)]
    assert list(jobs.spejl.rows("job")[0]) == ["name", "price", "link", "stock", "url", "run_id"]


def test_some_of_the_rows_with_odd_values(jobs):
    jobs.example("flats")
    prices = ["price>2,5 mio. kr.", "price>4 mio.", "price>Solgt", "price>Ring", "offer>900.000"]
    flats = (f"<div class=flat><h2>{n}</h2><p class={p}</div>" for n, p in enumerate(prices))
    jobs.site.pages["/flats"] = "".join(flats)
    assert jobs.run() is None
    assert jobs.select("street, price, agent") == [("0", 2.5e6, "Homes"), ("4", 9e5, "Homes")]


def test_a_wide_table(jobs):
    jobs.example("accounts")
    jobs.site.pages["/accounts"] = """<table id=results><thead><tr><th>Post<th>2024<th>2025
        <tbody><tr><th>Salg<td>1.200<td>1.350,5<tr><th>Skat<td>-<td>-80</table>"""
    assert jobs.run() is None
    assert jobs.select("account, year, amount") == [
        *(("Salg", 2024, 1200), ("Salg", 2025, 1350.5), ("Skat", 2024, None), ("Skat", 2025, -80))
    ]


def test_a_paged_api_with_a_token_from_systemd(jobs, monkeypatch, tmp_path_factory):
    def orders(request):
        if request.headers["Authorization"] != f"Bearer {SECRET}":
            return 401, {}, ""
        order = {"customer": {"name": "A"}, "total": "9.50", "created_at": "2026-03-04T10:00+01:00"}
        ids = range(250)[int(request.query.get("offset", 0)) :][: int(request.query["limit"])]
        return json.dumps({"orders": [order | {"id": id_} for id_ in ids]})

    jobs.example("orders")
    jobs.site.pages["/orders?*"] = orders
    assert "SPEJL_SECRET_API" in jobs.run()
    credentials = tmp_path_factory.mktemp("credentials")
    (credentials / "api").write_text(f"{SECRET}\n")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(credentials))
    assert jobs.run() is None
    assert jobs.select("count(*), sum(total), max(id), max(placed), max(customer)") == [
        (250, 2375, 249, "2026-03-04T09:00:00Z", "A")
    ]
    assert not jobs.has_stored(SECRET)


def feed(*numbers):
    items = "".join(
        f"<item><guid>{n}</guid><title>T</title><dc:creator>Red.</dc:creator>"
        f"<pubDate>{n} Mar 2026 10:00:00 GMT</pubDate></item>"
        for n in numbers
    )
    return f'<rss xmlns:dc="http://purl.org/dc/elements/1.1/"><channel>{items}</channel></rss>'


@pytest.mark.parametrize("key", ["key: guid", ""])
def test_a_feed_keeps_what_has_left_it(jobs, key):
    jobs.example("news")
    jobs.file.write_text(jobs.file.read_text().replace("key: guid", key))
    for window in (1, 2, 3, 4, 5), (5, 6), (1, 6):
        jobs.site.pages["/feed.rss"] = feed(*window)
        assert jobs.run() is None
    assert jobs.events() == "iiiiii"
    assert jobs.select("published, author")[-1] == ("2026-03-06T10:00:00Z", "Red.")
    jobs.site.pages["/feed.rss"] = feed()
    assert "found nothing" in jobs.run()
    assert (jobs.run(**{"parser.allowEmptyPages": "true"}), jobs.events()) == (None, "iiiiii")


def test_kept_rows_survive_a_new_key(jobs):
    jobs.example("news")
    job = jobs.file.read_text()
    jobs.site.pages["/feed.rss"] = feed(1, 2)
    assert jobs.run() is None
    jobs.site.pages["/feed.rss"] = feed(3)
    jobs.file.write_text(job.replace("key: guid", "key: title"))
    assert "cannot be told apart by title" in jobs.run()
    jobs.file.write_text(job.replace("key: guid", "key: published"))
    assert (jobs.run(), jobs.select("guid")) == (None, [("1",), ("2",), ("3",)])


def test_a_csv_download(jobs):
    jobs.example("readings")
    for rows in "01-03-2026;1.204,5\n02-03-2026;3", "02-03-2026;3,5\n03-03-2026;4":
        jobs.site.pages["/export.csv?*"] = f"Dato;Forbrug (kWh)\n{rows}"
        assert jobs.run() is None
    assert jobs.select("day, kwh") == [
        ("2026-03-01", 1204.5),
        ("2026-03-02", 3.5),
        ("2026-03-03", 4),
    ]
    first, last = map(date.fromisoformat, re.findall(r"=([\d-]+)", jobs.site.paths[0]))
    assert last - first == timedelta(7)
    assert abs(last - datetime.now().astimezone().date()) <= timedelta(1)


def test_a_portals_bills_land_in_bills(jobs):
    def private(page):
        return lambda r: page if r.headers["Cookie"] == "s=1" else (302, {"Location": "/login"}, "")

    def login(request):
        if request.command == "POST" and request.body == f"t=1&user=me&password={SECRET}":
            return 302, {"Location": "/bills", "Set-Cookie": "s=1"}, ""
        return """<form><input type=hidden name=t value=1>
            <input name=user><input type=password name=password>"""

    jobs.example("portal")
    jobs.site.pages |= {
        "/login": login,
        "/bills": private("<a class=bill href=/get?id=1></a><a rel=next href=/older></a>"),
        "/older": private("<a class=bill href=/get?id=2></a>"),
        **{f"/get?id={n}": private(hess(n)) for n in (1, 2)},
    }
    spejl = jobs.spejl
    spejl.environment["SPEJL_SECRET_PORTAL"] = "wrong"
    assert "the login failed" in spejl.fails("pipeline", "run", jobs.file)
    spejl.environment["SPEJL_SECRET_PORTAL"] = SECRET
    spejl("pipeline", "run", jobs.file)
    spejl("run", "--once")
    spejl("pipeline", "run", jobs.file)
    assert (spejl.count("bills"), list((spejl.folder / "inbox").iterdir())) == (2, [])
    assert not jobs.has_stored(SECRET)


CATALOGUE = """<main></main><script>
let page = 0
const more = () => fetch('/cards?page=' + page++).then(answer => answer.text())
    .then(cards => document.querySelector('main').insertAdjacentHTML('beforeend', cards))
onscroll = more
more()</script>"""


def test_a_page_that_is_built_by_javascript(jobs):
    jobs.example("catalogue")
    with jobs.file.open("a") as file:
        file.write("\nrequest: { headers: { X-Key: '${secret:app}' } }")
    card = "<div class=card style='height: 2000px'><h2>{0}</h2><p class=price>${0}.50</div>"
    jobs.site.pages |= {
        "/catalogue": CATALOGUE,
        **{f"/cards?page={n}": card.format(n) for n in range(3)},
    }
    jobs.spejl.environment["SPEJL_SECRET_APP"] = SECRET
    jobs.spejl("pipeline", "run", jobs.file)
    assert jobs.select("name, price") == [("0", 0.5), ("1", 1.5), ("2", 2.5)]
    assert jobs.site.requests[-1][1]["X-Key"] == SECRET


def descendants(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for file in lists for child in file.read_text().split()]
    return children + [each for child in children for each in descendants(child)]


def test_the_browser_dies_with_its_run(jobs):
    jobs.example("catalogue")
    jobs.site.pages["/catalogue"] = (
        "<script>fetch('/started').then(() => { while (true); })</script>"
    )
    process = jobs.spejl.start("pipeline", "run", jobs.file)
    wait_for(lambda: "/started" in jobs.site.paths)
    started = descendants(process.pid)
    assert any(b"chromium" in Path(f"/proc/{pid}/cmdline").read_bytes() for pid in started)
    process.kill()
    wait_for(lambda: not any(map(is_running, started)))


LIST = """url: https://shop.example/
each: li
columns: { name: b, price: { select: i, type: number }, seen: { select: u, compare: false } }
"""


def show(jobs, names, price="<i>1</i>", seen="today"):
    def page(request):
        some = names[(int(request.query.get("page", 1)) - 1) * 4 :][:4]
        more = f"<a href=?page={int(request.query.get('page', 1)) + 1}></a>" * (
            names[-1:] not in some
        )
        return (
            "<ul>" + "".join(f"<li><b>{n}</b>{price}<u>{seen}</u>" for n in some) + "</ul>" + more
        )

    jobs.site.pages["/?*"] = page


@pytest.mark.parametrize("key", ["key: name", ""])
@pytest.mark.parametrize("following", ["a", "{ param: page }"])
def test_only_real_changes_are_events_and_losses_are_held(jobs, following, key):
    jobs.write(f"{LIST}next: {following}\n{key}")
    show(jobs, "abcdefghi")
    assert jobs.run() is None
    show(jobs, "bcdefghi", seen="later")  # The last page goes, and all rows move.
    assert (jobs.run(), jobs.events()) == (None, "i" * 9 + "d")

    for damage, cause in [
        ({"names": "bcde"}, "has lost its next-page link"),
        ({"names": "bcdefghi", "price": ""}, "`price` in task pages was filled"),
        ({"names": ""}, "found nothing where earlier runs found rows"),
    ]:
        show(jobs, **damage)
        assert cause in jobs.run()
        assert jobs.events() == "i" * 9 + "d"

    jobs.spejl.sql("DELETE FROM spejl_pages")  # The table itself is then the measure.
    show(jobs, "bc")
    assert "the run was held" in jobs.run()
    assert (jobs.run(**{"run.acceptLosses": "true"}), jobs.select("name")) == (
        None,
        [("b",), ("c",)],
    )


def test_what_a_job_writes_is_no_more_readable_than_the_database(jobs):
    def mode(name):
        return next(jobs.spejl.folder.glob(name)).stat().st_mode & 0o777

    jobs.site.pages |= {"/": "<a href=bill.json>Bill</a>", "/bill.json": hess(1)}
    jobs.write("url: https://a.example/\ncolumns: { name: a }\ndownload: a")
    umask = os.umask(0o022)
    try:
        assert jobs.run() is None
    finally:
        os.umask(umask)
    assert [mode(name) for name in ("spejl.db", "output", "output/*")] == [0o640, 0o750, 0o640]
    assert mode("inbox/*") & ~0o640 == 0
    (jobs.spejl.folder / "output/data.txt").chmod(0o644)
    jobs.spejl.database.chmod(0o600)
    assert (jobs.run(), mode("output/*")) == (None, 0o600)
