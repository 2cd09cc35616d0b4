"""Pages a second for a whole pipeline run, beside parsel making the same lines.

The pages are made up and read from disk. Each figure is the median CPU time of rounds in which
the contestants take turns, after their lines have been found equal.

    spejl         loads the job and makes the lines, quoted as CSV
    with table    the same, and gives the rows their columns and key, as a job does by default
    parsel        asks the job's own queries, each block and each answer once per page
    by hand       parsel in a loop that is written for the page, with no indexes

Then the short form beside such a loop. Both give rows with absolute links and typed numbers, and
spejl also makes the lines of its file, the table's keys, and the summary that holds are judged by.

Then whole runs into a database, of pages that all change, with and without storing the pages.

Last, the cost of a stored run as its history or its kept rows grow, which must be flat.
"""

import json
import random
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urljoin

import parsel
from msgspec.structs import replace

from daemon.common import config
from daemon.pipeline_jobs import runner
from pipelines.loading.load import load_job
from pipelines.run import run_job
from pipelines.runtime.context import Host
from store.open import open_store

PRODUCTS, ACCOUNTS, YEARS = 20, 34, 5
RUNS = (100, 500, 1500)
PRODUCT_CSS = [
    *("h3 > a::attr(href)", "img::attr(src)", "p.price::text", "p.stock::text"),
    "h3 > a::attr(title)",
]
PRODUCT_XPATH = [
    *("h3/a/@href", "div[1]/a/img/@src", "div[2]/p[1]/text()", "div[2]/p[2]/text()"),
    "h3/a/@title",
]
Extraction = Callable[[parsel.Selector], Iterator[list[Any]]]


def catalogue(rng: random.Random, count: int = PRODUCTS) -> str:
    menu = "".join(f'<li>\n <a href="/kind/{n}">\n Kind {n}\n </a>\n</li>\n' for n in range(50))
    stars = '<i class="icon-star"></i>\n' * 5
    products = "".join(
        f"""<li class="col-xs-6 col-sm-4"><article class="product">
        <div class="image"><a href="/p/{n}"><img src="/img/{n}.jpg" alt="Product {n}"></a></div>
        <p class="rating">{stars}</p>
        <h3><a href="/p/{n}" title="Product {n}">Product…</a></h3>
        <div class="offer"><p class="price">{rng.uniform(5, 500):.2f} kr.</p>
        <p class="stock">{rng.randrange(99)} in stock</p>
        <form><button type="submit" class="btn btn-primary">Add to basket</button></form></div>
        </article></li>\n"""
        for n in rng.sample(range(10**6), count)
    )
    body = f"<aside><ul>{menu}</ul></aside><section><ol>{products}</ol></section>"
    return f"<!DOCTYPE html><html><head><title>Shop</title></head><body>{body}</body></html>"


def ledger(rng: random.Random) -> str:
    rows = [["", *range(2020, 2020 + YEARS)]]
    rows += [[f"Account {n}", *rng.sample(range(10**6), YEARS)] for n in range(ACCOUNTS)]
    cells = ("".join(f"<td>{cell}</td>\n" for cell in row) for row in rows)
    return f"<!DOCTYPE html><table><tbody>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"


def catalogue_by_css(page: parsel.Selector) -> Iterator[list[Any]]:
    for product in page.css("section ol > li > article"):
        yield ["product", *(product.css(query).get() for query in PRODUCT_CSS)]


def catalogue_by_xpath(page: parsel.Selector) -> Iterator[list[Any]]:
    for product in page.xpath("//section/ol/li/article"):
        yield ["product", *(product.xpath(query).get() for query in PRODUCT_XPATH)]


def catalogue_by_css_index(page: parsel.Selector) -> Iterator[list[Any]]:
    for n in range(1, PRODUCTS + 1):
        product = page.css(f"section ol > li:nth-child({n}) > article")[0]
        yield ["product", *(product.css(query).get() for query in PRODUCT_CSS)]


def catalogue_by_xpath_index(page: parsel.Selector) -> Iterator[list[Any]]:
    for n in range(1, PRODUCTS + 1):
        product = page.xpath(f"//section/ol/li[{n}]/article")[0]
        yield ["product", *(product.xpath(query).get() for query in PRODUCT_XPATH)]


def ledger_by_index(page: parsel.Selector) -> Iterator[list[Any]]:
    table = page.css("table")[0]

    def cell(row: int, column: int) -> str | None:
        return table.css(f"tr:nth-child({row}) > td:nth-child({column})::text").get()

    years = {column: cell(1, column) for column in range(2, YEARS + 2)}
    for row in range(2, ACCOUNTS + 2):
        account = cell(row, 1)
        yield from ([account, year, cell(row, column)] for column, year in years.items())


def ledger_by_row(page: parsel.Selector) -> Iterator[list[Any]]:
    years, *rows = (row.css("td::text").getall() for row in page.css("table tr"))
    for account, *amounts in rows:
        yield from ([account, *pair] for pair in zip(years, amounts, strict=True))


def data_def(block: str, fact: str, item: dict[str, str], *dims: dict[str, str]) -> dict[str, Any]:
    return {
        "query": {"block": block, "selector": fact},
        "items": [{"item": item}],
        "dims": [{"item": {"name": f"dim{n}", **dim}} for n, dim in enumerate(dims)],
    }


def catalogue_def(block: str, title: str, *others: str) -> dict[str, Any]:
    item = {"name": "product", "value": "product", "indexRange": f"1-{PRODUCTS}"}
    return data_def(block, title, item, *({"selector": selector} for selector in others))


CATALOGUE_CSS = catalogue_def(
    "section ol > li:nth-child(%{item.index}) > article",
    *("h3 > a attribute: title", "h3 > a attribute: href", "img attribute: src"),
    *("p.price", "p.stock"),
)
CATALOGUE_XPATH = catalogue_def(
    "//section/ol/li[%{item.index}]/article",
    *("h3/a/@title", "h3/a/@href", "div[1]/a/img/@src", "div[2]/p[1]", "div[2]/p[2]"),
)
LEDGER = data_def(
    "table",
    "tr:nth-child(%{item.index}) > td:nth-child(%{dim.index})",
    {
        "name": "account",
        "selector": "tr:nth-child(%{index}) > td:nth-child(1)",
        "indexRange": f"2-{ACCOUNTS + 1}",
    },
    {"selector": "tr:nth-child(1) > td:nth-child(%{index})", "indexRange": f"2-{YEARS + 1}"},
)


@dataclass
class Case:
    title: str
    make_page: Callable[[random.Random], str]
    steps: str
    data_def: dict[str, Any]
    same_queries: Extraction
    by_hand: Extraction


CASES = [
    Case(
        "catalogue, CSS",
        catalogue,
        "jsoupDefault",
        CATALOGUE_CSS,
        catalogue_by_css_index,
        catalogue_by_css,
    ),
    Case(
        "catalogue, XPath",
        catalogue,
        "htmlUnitDefault",
        CATALOGUE_XPATH,
        catalogue_by_xpath_index,
        catalogue_by_xpath,
    ),
    Case("table, CSS", ledger, "jsoupDefault", LEDGER, ledger_by_index, ledger_by_row),
]


def long_catalogue(rng: random.Random) -> str:
    """As large as the pages of real shops, and so checked against the limits before it is read."""
    return catalogue(rng, 100)


def feed(rng: random.Random) -> str:
    items = (
        f"<item><guid>{n}</guid><title>Item {n}</title><link>https://news.example/{n}</link>"
        f"<description>{'Some words. ' * 20}The end.</description></item>\n"
        for n in rng.sample(range(10**9), PRODUCTS)
    )
    return f'<?xml version="1.0"?><rss version="2.0"><channel>{"".join(items)}</channel></rss>'


def products(rows: list[Any], query: str, queries: list[str], url: str) -> Iterator[list[Any]]:
    for row in rows:
        link, image, price, stock, name = (getattr(row, query)(each).get() for each in queries)
        numbers = float(price.split()[0]), int(stock.split()[0])
        yield [urljoin(url, link), urljoin(url, image), *numbers, name]


def products_by_css(body: bytes, url: str) -> Iterator[list[Any]]:
    rows = parsel.Selector(body=body).css("section ol > li > article")
    return products(rows, "css", PRODUCT_CSS, url)


def products_by_xpath(body: bytes, url: str) -> Iterator[list[Any]]:
    rows = parsel.Selector(body=body).xpath("//section/ol/li/article")
    return products(rows, "xpath", PRODUCT_XPATH, url)


def accounts(body: bytes, url: str) -> Iterator[list[Any]]:
    for row in parsel.Selector(body=body).css("table tr:not(:first-child)"):
        account, *amounts = row.css("td::text").getall()
        yield [account, *map(int, amounts)]


def amounts(body: bytes, url: str) -> Iterator[list[Any]]:
    for account, year, amount in ledger_by_row(parsel.Selector(body=body)):
        yield [account, int(year), int(amount)]


def feed_items(body: bytes, url: str) -> Iterator[list[Any]]:
    for item in parsel.Selector(body=body, type="xml").xpath("//item"):
        yield [item.xpath(f"{name}/text()").get() for name in FEED_COLUMNS]


def product_job(each: str, link: Any, image: Any, price: str, stock: str, name: Any) -> Any:
    numbers = {
        "price": {"select": price, "type": "number"},
        "stock": {"select": stock, "type": "integer"},
    }
    return {"each": each, "columns": {"link": link, "image": image, **numbers, "name": name}}


FEED_COLUMNS = ["guid", "title", "link", "description"]
BY_CSS = product_job("section ol > li > article", *PRODUCT_CSS)
BY_XPATH = product_job(
    "//section/ol/li/article", *(query.removesuffix("/text()") for query in PRODUCT_XPATH)
)
BY_YEAR = {f"y{n}": {"select": f"td:nth-child({n + 2})", "type": "integer"} for n in range(YEARS)}
ACROSS = {
    "year": {"across": "heading", "type": "integer"},
    "amount": {"across": "cell", "type": "integer"},
}
SHORT_CASES = {
    "catalogue, CSS": (catalogue, BY_CSS, products_by_css),
    "catalogue, XPath": (catalogue, BY_XPATH, products_by_xpath),
    "long catalogue": (long_catalogue, BY_CSS, products_by_css),
    "table, by row": (
        ledger,
        {"each": "table tr:not(:first-child)", "columns": {"account": "td", **BY_YEAR}},
        accounts,
    ),
    "table, by cell": (ledger, {"format": "table", "columns": {"account": "1", **ACROSS}}, amounts),
    "feed": (feed, {"each": "item", "columns": FEED_COLUMNS}, feed_items),
}


def write_pages(make_page: Callable[[random.Random], str], folder: Path, pages: int) -> list[Path]:
    files = [folder / f"{number}.html" for number in range(pages)]
    for number, file in enumerate(files):
        file.write_text(make_page(random.Random(number)), encoding="utf-8")
    return files


def speeds_of(contestants: list[Any], pages: int, rounds: int) -> list[float]:
    times = [[cpu_time(contestant) for contestant in contestants] for _ in range(rounds)]
    return [pages / median(column) for column in zip(*times, strict=True)]


def measure_short(title: str, folder: Path, pages: int, rounds: int) -> list[float]:
    make_page, job, by_hand = SHORT_CASES[title]
    files = write_pages(make_page, folder, pages)
    (folder / "short.yml").write_text(json.dumps(job | {"url": [file.name for file in files]}))

    def with_spejl() -> list[dict[str, Any]]:
        return list(run_job(load_job(folder / "short.yml", folder), Host(dry_run=True)).table)

    def with_parsel() -> list[list[Any]]:
        return [row for file in files for row in by_hand(file.read_bytes(), file.as_uri())]

    if [[row[name] for name in job["columns"]] for row in with_spejl()] != with_parsel():
        raise SystemExit(f"{title}: spejl and parsel give different rows")
    return speeds_of([with_spejl, with_parsel], pages, rounds)


def measure(case: Case, folder: Path, pages: int, rounds: int) -> list[float]:
    """Pages a second for each contestant."""
    files = write_pages(case.make_page, folder, pages)
    job = {
        "locatorGroups": {"g": {"locators": [{"name": "n", "url": f.name} for f in files]}},
        "taskGroups": {"g": {"read": {"dataDef": "d", "steps": case.steps}}},
        "dataDefs": {"d": case.data_def},
        "settings": {"loader.maxPages": pages},
    }
    (folder / "lines.yml").write_text(json.dumps(job | {"table": False}))
    (folder / "table.yml").write_text(json.dumps(job))

    def with_spejl(file: str) -> list[str]:
        return list(run_job(load_job(folder / file, folder), Host(dry_run=True)).lines())

    def with_parsel(extract: Extraction) -> list[str]:
        documents = (parsel.Selector(body=file.read_bytes()) for file in files)
        return ["|".join(["n", "g", *row]) for page in documents for row in extract(page)]

    contestants = [
        partial(with_spejl, "lines.yml"),
        partial(with_spejl, "table.yml"),
        partial(with_parsel, case.same_queries),
        partial(with_parsel, case.by_hand),
    ]
    if len({tuple(contestant()) for contestant in contestants}) != 1:
        raise SystemExit(f"{case.title}: spejl and parsel give different lines")
    return speeds_of(contestants, pages, rounds)


def cpu_time(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def measure_storing(title: str, folder: Path, pages: int, rounds: int) -> list[float]:
    """Pages a second with and without storing them. Each page is new each time, but no row is."""
    make_page, job, _ = SHORT_CASES[title]
    files = write_pages(make_page, folder, pages)
    (folder / "job.yml").write_text(json.dumps(job | {"url": [file.name for file in files]}))
    (folder / "spejl.toml").touch()
    settings = config.load(folder / "spejl.toml")

    def timed(days: str) -> float:
        for file in files:
            with file.open("a") as page:
                page.write("\n")
        loaded = load_job(folder / "job.yml", folder, {"pages.keepDays": days})
        with open_store(folder / f"{days}.db", writable=True) as store:
            run = partial(runner.run, loaded, replace(settings, database=store.path), store)
            seconds = cpu_time(partial(run, threading.Event()))
            if store.value("SELECT count(*) FROM pipeline_runs WHERE status != 'ok'"):
                raise SystemExit(f"{title}: a run failed")
        return seconds

    times = [[timed("90"), timed("0")] for _ in range(rounds)]
    return [pages / median(column) for column in zip(*times, strict=True)]


def compare(measure: Callable[..., list[float]], *headings: str) -> None:
    """Prints two speeds and their ratio, for each job in the short form."""
    line = "{:<18}" + "{:>12}" * 3
    print(line.format("pages a second", *headings, "ratio"))
    for title in SHORT_CASES:
        with TemporaryDirectory() as folder:
            one, other = measure(title, Path(folder), pages=200, rounds=7)
        print(line.format(title, round(one), round(other), f"{one / other:.2f}"))


def cost_by_history(folder: Path, *, is_changing: bool, keeps_all: bool = False) -> list[float]:
    """The median CPU milliseconds of the 20 runs up to each of RUNS, for a page of 200 rows."""
    item = {"name": "name", "selector": "b", "indexRange": "1-200"}
    job = {
        "key": "name",
        "locatorGroups": {"g": {"locators": [{"name": "n", "url": "page.html"}]}},
        "taskGroups": {"g": {"read": {"dataDef": "d"}}},
        "dataDefs": {
            "d": {
                "query": {"block": "li:nth-child(%{item.index})", "selector": "i"},
                "items": [{"item": item}],
            }
        },
    }
    if keeps_all:
        columns = {"name": "b", "price": "i"}
        job = {"url": "page.html", "each": "li", "columns": columns, "key": "name", "keep": "all"}
    (folder / "prices.yml").write_text(json.dumps(job))
    (folder / "spejl.toml").touch()
    settings, times = config.load(folder / "spejl.toml"), []
    with open_store(settings.database, writable=True) as store:
        run = partial(runner.run, load_job(folder / "prices.yml", folder), settings, store)
        for number in range(RUNS[-1]):
            first = number * 100 * keeps_all
            rows = (f"<li><b>{first + n}</b><i>{number * is_changing}</i>" for n in range(200))
            (folder / "page.html").write_text("".join(rows))
            times.append(cpu_time(partial(run, threading.Event())))
        if store.value("SELECT count(*) FROM pipeline_runs WHERE status = 'ok'") != RUNS[-1]:
            raise SystemExit("a run failed")
    return [median(times[end - 20 : end]) * 1000 for end in RUNS]


def main() -> None:
    print(f"parsel {parsel.__version__}")
    line = "{:<18}" + "{:>12}" * 4
    print(line.format("pages a second", "spejl", "with table", "parsel", "by hand"))
    for case in CASES:
        with TemporaryDirectory() as folder:
            speeds = measure(case, Path(folder), pages=200, rounds=9)
        print(line.format(case.title, *map(round, speeds)))
    compare(measure_short, "short form", "by hand")
    compare(measure_storing, "stored", "not stored")
    line = "{:<18}" + "{:>12}" * len(RUNS)
    print(line.format("ms a run, at run", *RUNS))
    for title, is_changing, keeps_all in [
        ("200 rows change", True, False),
        ("nothing changes", False, False),
        ("100 more are kept", False, True),
    ]:
        with TemporaryDirectory() as folder:
            costs = cost_by_history(Path(folder), is_changing=is_changing, keeps_all=keeps_all)
        print(line.format(title, *(f"{cost:.1f}" for cost in costs)))
