"""Stored pages: catching up after a mend, replaying, what is kept, and a broken job's error."""

import json
import random

import pytest

from store.errors import StoreError
from store.open import open_store
from store.state.stored_pages import StoredPages, StoredRun, erase
from store.times import stamp
from tests.support.bills import hess
from tests.support.site import serving

JOB = """url: {url}/list?page=1
each: .card
columns:
  name: h2
  price: {{ select: .price, type: number }}
key: name
next: {{ param: page }}
settings: {{ loader.fetch.delay: 0, webClient.retries: 0 }}
"""


class Shop:
    """A list of two pages, and a job that reads it."""

    def __init__(self, spejl, site):
        self.spejl, self.site, self.file = spejl, site, spejl.folder / "job.yml"
        spejl.configure()
        self.file.write_text(JOB.format(url=site.url))

    def day(self, first, second, *options, card="card", price="price", status=0):
        def page(prices):
            cards = (
                f"<div class={card}><h2>{name}</h2><i class=stock>{len(name) * 90}</i>"
                f"<b class={price}>{value}</b></div>"
                for name, value in prices.items()
            )
            return "".join(cards)

        pages = {"1": page(first), "2": second if isinstance(second, tuple) else page(second)}
        self.site.pages["/list?*"] = lambda request: pages.get(request.query["page"], "<p>")
        return self.spejl("pipeline", "run", "job.yml", *options, status=status).stderr

    def edit(self, old, new):
        self.file.write_text(self.file.read_text().replace(old, new))

    def history(self, table="job", column="price"):
        events = self.spejl.lines("events", "--stream", table)
        return [f"{e['operation'][0]} {e['data']['name']} {e['data'].get(column)}" for e in events]


@pytest.fixture
def shop(spejl):
    with serving() as site:
        yield Shop(spejl, site)


@pytest.mark.parametrize(
    ("change", "old", "new", "advice"),
    [
        ({"price": "now"}, ".price", ".now", "`.price` (job.yml:5) finds no value; try `.now`"),
        ({"card": "tile"}, ".card", ".tile", "(job.yml:2) finds nothing; try `each: .tile`"),
    ],
)
def test_a_mended_job_catches_up_in_order(shop, change, old, new, advice):
    shop.day({"Rye": 38, "Bun": 8}, {"Tart": 20})
    error = shop.day({"Rye": 39, "Bun": 8}, {"Tart": 21}, **change, status=1)
    assert advice in error.partition("--force")[0]
    shop.day({"Rye": 1, "Bun": 1}, (500, {}, ""), **change, status=1)
    shop.day({"Rye": 40, "Roll": 5}, {"Tart": 21}, **change, status=1)
    shop.edit(old, new)
    assert "caught up on 2 runs" in shop.day({"Rye": 41, "Roll": 5}, {"Tart": 21}, **change)
    assert "caught up" not in shop.day({"Rye": 41, "Roll": 5}, {"Tart": 21}, **change)
    changes = ["u Rye 39.0", "u Tart 21.0", "u Rye 40.0", "i Roll 5.0", "d Bun 8.0", "u Rye 41.0"]
    assert shop.history()[3:] == changes
    started = [at for (at,) in shop.spejl.sql("SELECT started_at FROM pipeline_runs ORDER BY 1")]
    times = [e["occurred_at"] for e in shop.spejl.lines("events", "--stream", "job")][3:]
    assert times == [started[1]] * 2 + [started[3]] * 3 + [None]
    shop.spejl("verify")


def test_a_selector_that_now_finds_two_prices_is_told_the_one_to_take(shop):
    shop.day({"Rye": 38}, {"Tart": 20})
    error = shop.day({"Rye": "<s>38</s> <u class=sale>35</u>"}, {"Tart": 20}, status=1)
    assert "parts of several elements" in error and "try `.sale`" in error


def test_the_advice_is_the_price_itself_and_not_a_row_that_has_no_other_number(shop):
    card = "<div class=card><h2>Rye</h2> <b class={}>38</b></div>"
    for name, status in ("price", 0), ("now", 1):
        shop.site.pages["/list?*"] = card.format(name) + card.format(name).replace("Rye", "Bun")
        error = shop.spejl("pipeline", "run", "job.yml", status=status).stderr
    assert "try `.now`" in error


def test_rows_that_a_partial_run_has_stored_do_not_go_back_in_time(shop):
    shop.day({"Rye": 38}, {"Tart": 20})
    shop.day({"Rye": "Ask", "Bun": 8}, {"Tart": 21}, status=1)
    shop.day({"Rye": "Ask", "Bun": 9}, {"Tart": 22}, status=1)
    shop.edit("number", "number, missing: Ask")
    shop.day({"Rye": 38, "Bun": 9}, {"Tart": 22})
    assert shop.history()[2:] == [
        *("u Tart 21.0", "u Tart 22.0"),
        *("u Rye None", "i Bun 8.0", "u Bun 9.0", "u Rye 38.0"),
    ]


def test_force_accepts_only_the_run_that_it_is_given_to(shop):
    shop.day(dict.fromkeys("abcd", 1), {"e": 1})
    shop.day({"a": 2}, {"e": 1}, status=1)
    shop.edit("h2", "div h2")
    assert "left out the run" in shop.day({"b": 1}, {"e": 1}, "--force")
    assert "u a 2.0" not in shop.history()


def test_replay_gives_a_new_column_its_past_and_fetches_nothing(shop):
    for price in 38, 38, 39:
        shop.day({"Rye": price}, {"Tart": 20})
    shop.edit("key:", "  stock: .stock\nkey:")
    shop.site.requests.clear()
    shop.spejl("pipeline", "replay", "job.yml", "--into", "past")
    assert shop.site.requests == []
    assert shop.history("past", "stock") == ["i Rye 270", "i Tart 360", "u Rye 270"]
    assert "stock" not in shop.spejl.rows("job")[0]
    for table in "past", "bills":
        assert (
            table
            in shop.spejl(
                "pipeline", "replay", "job.yml", "--into", table, status=1 + (table == "bills")
            ).stderr
        )
    shop.edit("key:", "table: past\nkey:")
    shop.day({"Rye": 40}, {"Tart": 20})
    assert shop.history("past")[3:] == ["u Rye 40.0"]
    shop.spejl("verify")


@pytest.mark.parametrize(
    "private",
    [
        "request: { headers: { X-Api-Key: made-up } }",
        'request: { headers: { A: "${secret:a}" } }',
        "",
    ],
)
def test_pages_behind_a_secret_are_kept_only_on_request(shop, private):
    shop.spejl.environment["SPEJL_SECRET_A"] = "made-up-secret"
    shop.edit(*(("key:", f"{private}\nkey:") if private else ("page=1", "token=made-up&page=1")))
    shop.day({"Rye": 38}, {"made-up-secret": 1})
    assert shop.spejl.count("spejl_page_contents") == 0
    shop.day({"Rye": 39}, {"made-up-secret": 1}, "--set", "pages.keepPrivate=true")
    del shop.spejl.environment["SPEJL_SECRET_A"]
    shop.spejl("pipeline", "replay", "job.yml", "--into", "past")
    assert shop.history("past")[0] == "i Rye 39.0"
    assert ("made-up-secret" in shop.history("past")[1]) == ("secret:" not in private)


def test_documents_for_the_inbox_are_never_kept(shop):
    shop.site.pages |= {
        "/": "<h1>Bills</h1><a href=bill.json>a</a>",
        "/bill.json": hess(1).decode(),
    }
    job = {"url": shop.site.url, "download": "a", "columns": {"name": "h1"}}
    shop.file.write_text(json.dumps(job | {"settings": {"loader.fetch.delay": 0}}))
    shop.spejl("pipeline", "run", "job.yml")
    assert shop.spejl.count("spejl_page_contents") == 2  # The page, and the list of pages.
    shop.spejl("pipeline", "replay", "job.yml", "--into", "past")
    assert shop.history("past") == ["i Bills None"]


def test_a_lost_next_link_and_a_renamed_field_are_found_anew(shop):
    pages = shop.site.pages
    shop.edit("{ param: page }", "a.more")
    for link, status in ("class=more", 0), ("rel=next", 1):
        pages["/list?page=1"] = f"<div class=card><h2>a</h2></div><a {link} href=/2>2</a>"
        pages["/2"] = "<div class=card><h2>b</h2></div>"
        error = shop.spejl("pipeline", "run", "job.yml", status=status).stderr
    assert "`next: a.more` (job.yml:7) finds no link; try `next: '[rel=next]'`" in error
    for file, before, after, advice in [
        (
            "a.json",
            '[{"n": "a", "price": 5}]',
            '[{"n": "a", "id": 900, "offer": {"net": 6}}]',
            "offer.net",
        ),
        ("a.csv", "n;price\na;5", "n;id;cost\na;900;5", "cost"),
    ]:
        name = f"{file[2:]}.yml"
        (shop.spejl.folder / name).write_text(f"url: {file}\ncolumns:\n  n: n\n  price: price")
        for content, status in (before, 0), (after, 1):
            (shop.spejl.folder / file).write_text(content)
            error = shop.spejl("pipeline", "run", name, status=status).stderr
        assert f"`price` ({name}:4) finds no value; try `{advice}`" in error


def test_each_content_is_kept_once_within_the_limits_and_every_kept_run_is_whole(tmp_path):
    rng = random.Random(1)
    contents = [rng.randbytes(1000) for _ in range(30)]
    with open_store(tmp_path / "a.db", writable=True) as store:
        jobs, had = [StoredPages(store, name) for name in "ab"], {}
        for _ in range(60):
            pages, at = rng.choice(jobs), stamp()
            had[at] = {pages.add(at, content): content for content in rng.sample(contents, 3)}
            pages.add_run(StoredRun(at, "", b"", True, None), 90)
            pages.prune(90, 12_000)
            for run in (run for each in jobs for run in each.runs()):
                assert {digest: pages.content(digest) for digest in had[run.fetched_at]} == had[
                    run.fetched_at
                ]
            assert pages.runs()[-1].fetched_at == at
            assert store.value("SELECT sum(length(content)) FROM spejl_page_contents") <= 24_000
        digest, content = had[at].popitem()
        erase(store, content)
        with pytest.raises(StoreError, match="erased"):
            pages.content(digest)
        store.execute("UPDATE spejl_page_runs SET days = 0")
        jobs[0].prune(0, 12_000)
        assert store.value("SELECT count(*) FROM spejl_page_contents") == 0
