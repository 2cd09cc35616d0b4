"""What a run may do to a job's table and file: held runs, moved rows, dead links and secrets."""

import json
import sqlite3
import threading
from contextlib import closing

import pytest

from daemon.common import config
from daemon.demo.loopback import Loopback, Reply
from daemon.pipeline_jobs import runner
from pipelines.loading.load import load_job
from store.migrations.pipelines import hide_url_secrets
from store.open import open_store
from store.tables import Table
from store.write.batch import open_batch
from tests.support.bills import hess

FORCE = {"run.acceptLosses": "true"}
ALLOW_EMPTY = {"parser.allowEmptyPages": "true"}
LINKS = {"jsoupDefault": {"to": {"class": "LocatorCreator", "previous": "parser", "next": "x"}}}
KINDS = pytest.mark.parametrize("top", [{}, {"key": "name"}, {"table": False}], ids=str)


def listing(names, then=None, price="1"):
    rows = "".join(f"<li><b>{n}</b><i>{price}</i><a href=/item/{n}></a></li>" for n in names)
    return f"<ul>{rows}</ul>" + (f"<a rel=next href='{then}'></a>" if then else "")


class Shop:
    """A job over a paged list, run in this process on a real database."""

    def __init__(self, spejl, url, pages):
        self.spejl, self.url, self.pages = spejl, url, pages
        self.file = spejl.folder / "shop.yml"

    def define(self, *paths, fact="i", details=False, **top):
        block = "li:nth-child(%{item.index})"
        query = {"block": block} | ({"selector": fact} if fact else {})

        def data_def(query, **item):
            return {"query": query, "items": [{"item": {"name": "name", **item}}]}

        entries = {"indexRange": "1-12"}
        first = {"dataDef": "links", "steps": LINKS} if details else {"dataDef": "rows"}
        locators = [{"name": "n", "url": self.url + path} for path in paths or ["/1"]]
        job = {
            "locatorGroups": {"list": {"locators": locators}},
            "taskGroups": {
                "list": {"read": first, "next": {"dataDef": "next", "steps": LINKS}},
                "item": {"read": {"dataDef": "item"}},
            },
            "dataDefs": {
                "rows": data_def(query, selector="b", **entries),
                "links": data_def(query, selector="a attribute: href", linkGroup="item", **entries),
                "next": data_def(
                    {"block": "body"}, selector="[rel=next] attribute: href", linkGroup="list"
                ),
                "item": data_def({"block": "body", "selector": "i"}, selector="b"),
            },
        }
        self.file.write_text(json.dumps(job | top))

    def run(self, settings=None):
        """The run's error, if it has one."""
        settings = {"loader.fetch.delay": "0", "webClient.retries": "0", **(settings or {})}
        job = load_job(self.file, self.spejl.folder, settings)
        with open_store(self.spejl.database, writable=True) as store:
            settings = config.load(self.spejl.folder / "spejl.toml")
            return runner.run(job, settings, store, threading.Event()).error

    def state(self):
        rows = self.spejl.rows("shop") if self.spejl.count("shop") else []
        return rows, (self.spejl.folder / "output/data.txt").read_text()

    def names(self):
        return "".join(sorted(row["item"] for row in self.spejl.rows("shop")))

    def assert_held(self, cause):
        """Held for as long as it takes, and then accepted for good."""
        before = self.state()
        for _ in range(2):
            assert cause in (self.run() or "not held")
            assert self.state() == before
        assert self.run(FORCE) is None
        assert self.state()[1] != before[1]
        assert self.run() is None

    def forget_summaries(self):
        self.spejl.sql("DELETE FROM spejl_pages")

    def database_bytes(self):
        return b"".join(f.read_bytes() for f in self.spejl.folder.glob("spejl.db*") if f.is_file())


@pytest.fixture
def shop(spejl):
    pages = {}

    def respond(request):
        page = pages.get(request.path, 404)
        return (
            Reply([], page) if isinstance(page, int) else Reply([page.encode()], 200, {"ETag": "1"})
        )

    spejl.configure()
    with Loopback(respond) as server:
        yield Shop(spejl, server.url, pages)


@KINDS
@pytest.mark.parametrize("fact", ["i", None])
def test_a_page_that_turns_blank_is_held(shop, top, fact):
    shop.pages |= {"/1": listing("abcdef"), "/2": listing("g")}
    shop.define("/1", "/2", fact=fact, **top)
    assert shop.run() is None
    shop.pages["/2"] = "<p>Back soon"
    shop.assert_held("/2, task read: found nothing where earlier runs found rows")


@KINDS
def test_allow_empty_pages_lets_any_number_of_rows_go_with_their_page(shop, top):
    shop.pages |= {"/1": listing("a"), "/2": listing("bcdefg")}
    shop.define("/1", "/2", **top)
    shop.run()
    shop.pages["/2"] = listing("")
    assert shop.run(ALLOW_EMPTY) is None
    assert "|b|" not in shop.state()[1]


def test_only_force_accepts_a_job_that_finds_nothing_at_all(shop):
    shop.pages["/1"] = listing("ab")
    shop.define(key="name")
    shop.run()
    shop.pages["/1"] = listing("")
    assert "found nothing" in shop.run(ALLOW_EMPTY)
    assert (shop.names(), shop.run(FORCE), shop.names()) == ("ab", None, "")


@KINDS
@pytest.mark.parametrize(
    ("pages", "cause"),
    [
        (
            {"/1": listing("abcdefgh", "/2", "<u>1</u>"), "/2": listing("i", None, "<u>1</u>")},
            "the column `fact` of `name` in task read was filled, and would be blank in 9 of 9",
        ),
        ({"/1": listing("abcdefgh", "/2", "<u>1</u>")}, "would be blank on this page"),
        ({"/1": listing("abcdefgh")}, "/1 has lost its next-page link, and 1 row from"),
        ({"/1": listing("abcde", "/2")}, "it would leave 6 of 9 rows"),
    ],
    ids=["column", "column on one page", "next link", "a third"],
)
def test_a_damaged_run_is_held(shop, top, pages, cause):
    shop.pages |= {"/1": listing("abcdefgh", "/2"), "/2": listing("i")}
    shop.define(**top)
    assert shop.run() is None
    shop.pages |= pages
    shop.assert_held(cause)


@KINDS
@pytest.mark.parametrize(
    "pages",
    [
        {"/1": listing("abcdef", "/2")},
        {"/1": listing("bcdefghi")},
        {"/1": listing("abcdefgh", "/other"), "/other": listing("i")},
        {"/1": listing("abcdefgh", "/2").replace("<i>1", "<i>", 2)},
        {"/1": listing("abcdefgh", "/2").replace("<i>1</i>", "", 4)},
    ],
    ids=["two rows", "a page fewer", "new cursor", "two blanks", "sold out"],
)
def test_ordinary_changes_are_not_held(shop, top, pages):
    shop.pages |= {"/1": listing("abcdefgh", "/2"), "/2": listing("i")}
    shop.define(**top)
    shop.run()
    before = shop.state()
    shop.pages |= pages
    assert shop.run() is None
    assert shop.state() != before or "/other" in pages


def test_a_list_that_repeats_its_first_page_is_held(shop):
    shop.pages |= {"/1": listing("abc", "/2"), "/2": listing("def")}
    shop.define(key="name")
    shop.run()
    shop.pages["/2"] = listing("abc")
    shop.assert_held("3 of 6 rows")


def test_a_partial_run_updates_but_blanks_nothing(shop):
    shop.pages |= {"/1": listing("abcd"), "/2": listing("e")}
    shop.define("/1", "/2", key="name")
    shop.run()
    shop.pages |= {"/1": listing("abcd", price="2").replace("<i>2", "<i>", 1), "/2": 500}
    assert "HTTP 500" in shop.run()
    assert (
        "".join(fact for (fact,) in shop.spejl.sql("SELECT fact FROM shop ORDER BY item"))
        == "12221"
    )
    assert shop.spejl.sql("SELECT rows FROM pipeline_runs WHERE status = 'failed'") == [(3,)]


def test_sql_results_are_exempt(shop):
    loader = {"class": "SqlLoader", "previous": "start", "next": "appender"}
    for sql in "SELECT value, 1 AS v FROM json_each('[1,2,3,4,5]')", "SELECT 1 AS value, NULL AS v":
        steps = {"sqlDefault": {"loader": loader | {"sql": sql}}}
        shop.file.write_text(json.dumps({"taskGroups": {"g": {"t": {"steps": steps}}}}))
        assert shop.run() is None
    assert shop.spejl.count("shop") == 1


def test_a_blob_is_stored_as_a_blob(shop, spejl):
    loader = {"class": "SqlLoader", "previous": "start", "next": "appender"}
    for content in "ff00", "ff00", "01":
        steps = {"sqlDefault": {"loader": loader | {"sql": f"SELECT 1 AS id, x'{content}' AS raw"}}}
        shop.file.write_text(
            json.dumps({"key": "id", "taskGroups": {"g": {"t": {"steps": steps}}}})
        )
        assert shop.run() is None
        assert spejl.sql("SELECT raw FROM shop") == [(bytes.fromhex(content),)]
    assert spejl.count("events", "stream = 'shop'") == 2
    spejl("rebuild")
    spejl("verify")
    assert spejl.sql("SELECT raw FROM shop") == [(b"\x01",)]


def test_pages_that_a_query_no_longer_names_are_exempt(shop):
    shop.pages |= {"/1": listing("a"), "/2": listing("bcdefg")}
    for paths in [1, 2], [1]:
        sql = f"SELECT '{shop.url}/' || value AS url FROM json_each('{paths}')"
        seeder = {"class": "SqlSeeder", "previous": "start", "next": "loader", "sql": sql}
        steps = {"jsoupDefault": {"seeder": seeder | {"reach": "private"}}}
        tasks = {"list": {"read": {"dataDef": "rows", "steps": steps}}}
        shop.define(key="name", locatorGroups={}, taskGroups=tasks)
        assert shop.run() is None
    assert shop.names() == "a"


@pytest.mark.parametrize("top", [{}, {"key": "name"}], ids=str)
@pytest.mark.parametrize(
    ("pages", "cause"),
    [
        ({}, None),
        ({"/1": listing("bcdefghi")}, None),
        ({"/2": ""}, "found nothing"),
        ({"/1": listing("abcdefgh")}, "next-page link"),
        ({"/1": listing("abcdefgh", "/2", "")}, "blank"),
        ({"/1": listing("abc", "/2")}, "4 of 9"),
    ],
)
def test_a_table_without_a_summary_is_its_own_measure(shop, top, pages, cause):
    shop.pages |= {"/1": listing("abcdefgh", "/2"), "/2": listing("i")}
    shop.define(**top)
    shop.run()
    shop.forget_summaries()
    shop.pages |= pages
    if cause:
        shop.assert_held(cause)
    assert shop.run() is None


def with_details(shop, names):
    shop.pages |= {f"/item/{name}": f"<b>{name}</b><i>1</i>" for name in names}
    shop.pages |= {"/1": listing(names[:-1], "/2"), "/2": listing(names[-1])}
    shop.define(details=True, key="name")
    assert shop.run() is None


@pytest.mark.parametrize("status", [404, 410])
def test_a_dead_detail_link_takes_only_its_own_rows(shop, caplog, status):
    with_details(shop, "abcdefg")
    shop.pages["/item/a"] = status
    assert (shop.run(), shop.names()) == (None, "bcdefg")
    assert "/item/a is gone" in caplog.text
    shop.pages |= dict.fromkeys(["/item/b", "/item/c", "/item/d"], status)
    shop.assert_held("3 of 6 rows")


@pytest.mark.parametrize(
    ("pages", "cause"),
    [
        ({"/2": 404}, "/2: HTTP 404"),
        ({"/1": 404}, "/1: HTTP 404"),
        ({"/item/a": 403}, "HTTP 403"),
        ({"/2": "Back soon"}, "/2, task read: found nothing"),
        ({"/1": listing("abcdef")}, "next-page link"),
    ],
)
def test_other_losses_on_the_way_to_detail_pages_fail(shop, pages, cause):
    with_details(shop, "abcdefg")
    shop.pages |= pages
    assert cause in shop.run()
    assert shop.names() == "abcdefg"


def test_a_row_that_moves_or_is_on_two_pages_is_one_unchanged_row(shop):
    shop.define("/1", "/2", key="name")
    for first, second in ("a", "b"), ("b", "a"), ("ab", "b"):
        shop.pages |= {"/1": listing(first), "/2": listing(second)}
        assert shop.run() is None
    assert shop.spejl.count("events", "stream = 'shop'") == 2
    assert shop.spejl.sql("SELECT DISTINCT rows FROM pipeline_runs") == [(2,)]


@pytest.mark.parametrize(
    "name", ["apikey", "api_key", "accessToken", "X-Amz-Signature", "PASSWORD", "user%5Bpwd%5D"]
)
def test_a_secret_in_a_url_is_stored_nowhere(shop, name):
    shop.pages["/1"] = listing("a")
    shop.define(*(f"/1?keyword=rye&{name}=made-up-{n}" for n in (1, 2)), f"/x?{name}=made-up-3")
    errors = [shop.run(), shop.run()]
    assert errors[0] == errors[1] and f"/x?{name}=hidden-" in errors[0]
    urls = shop.spejl.sql("SELECT url FROM shop WHERE item = 'a'")
    assert len(urls) == 2 and all(f"keyword=rye&{name}=hidden-" in url for (url,) in urls)
    assert b"made-up" not in shop.database_bytes()


def test_a_scraped_secret_stays_as_it_is(shop):
    shop.pages["/1"] = "<li><b>a</b><a href='/bill?token=printed'></a>"
    shop.define("/1?token=made-up", fact="a attribute: abs:href", key="name")
    shop.run()
    assert shop.spejl.sql("SELECT fact FROM shop") == [(f"{shop.url}/bill?token=printed",)]


@pytest.mark.parametrize("key", [("item",), ("url", "item")])
def test_secrets_that_were_stored_before_leave_the_table_and_the_cache(shop, key):
    url = f"{shop.url}/1?key=made-up"
    row = {"locator": "n", "locator_group": "list", "task": "read", "url": url}
    row |= {"item_name": "name", "item": "a", "fact": "1", "run_id": "old"}
    table = Table("shop", key, {name: "TEXT" if name in key else "" for name in row})
    with (
        open_store(shop.spejl.database, writable=True) as db,
        open_batch(db, "pipeline:shop") as batch,
    ):
        batch.stream(table).replace([row])
        batch.publish()
    shop.spejl.sql("INSERT INTO spejl_pages VALUES (?, '9999', '{}', x'00')", json.dumps([url]))
    with open_store(shop.spejl.database, writable=True) as db:
        hide_url_secrets(db)
    shop.pages["/1"] = listing("a")
    shop.define("/1?key=made-up", key=key)
    assert shop.run() is None
    [stored] = shop.spejl.rows("shop")
    assert stored["run_id"] == "old"
    assert "made-up" not in str([stored, shop.spejl.rows("spejl_pages")])


def test_a_forgotten_bill_that_is_fetched_again_is_not_cached(shop, spejl):
    shop.pages["/bill.json"] = hess(1).decode()
    shop.define("/bill.json", taskGroups={"list": {"fetch": {"steps": "inboxDefault"}}})
    shop.run()
    spejl("run", "--once")
    spejl("forget", spejl.rows("documents")[0]["id"])
    # An open connection keeps the WAL in place, as a running daemon does.
    with closing(sqlite3.connect(spejl.database)) as reader:
        reader.execute("SELECT count(*) FROM documents").fetchall()
        assert shop.run() is None
        assert b"INVOICE INFORMATION" not in shop.database_bytes()


@pytest.mark.parametrize("details", [False, True])
def test_a_list_that_outgrows_its_range_is_held_and_deletes_nothing(shop, details):
    shop.pages.update({f"/item/{name}": listing(name) for name in "abcdefghijklxy"})
    shop.pages["/1"] = listing("abcdefghijkl")
    shop.define(details=details, key="name")
    assert shop.run() is None
    shop.pages["/1"] = listing("xabcdefghijkl")
    for _ in range(2):
        assert "has outgrown its `indexRange`" in shop.run()
    assert shop.spejl.count("events", "operation = 'delete'") == 0
    # Once accepted, the range means the first twelve.
    assert shop.run(FORCE) is None
    shop.pages["/1"] = listing("yxabcdefghijkl")
    assert (shop.run(), shop.names()) == (None, "abcdefghijxy")
