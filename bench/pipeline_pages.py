"""Pages a second for a whole pipeline run, beside parsel making the same lines.

The pages are made up and read from disk. Each figure is the median CPU time of rounds in which
the contestants take turns, after their lines have been found equal.

    spejl         loads the job and makes the lines, quoted as CSV
    with table    the same, and gives the rows their columns and key, as a job does by default
    parsel        asks the job's own queries, each block and each answer once per page
    by hand       parsel in a loop that is written for the page, with no indexes

Then the cost of a stored run as its history grows, which must be flat.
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

import parsel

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


def catalogue(rng: random.Random) -> str:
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
        for n in rng.sample(range(10**6), PRODUCTS)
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


def measure(case: Case, folder: Path, pages: int, rounds: int) -> list[float]:
    """Pages a second for each contestant."""
    files = [folder / f"{number}.html" for number in range(pages)]
    for number, file in enumerate(files):
        file.write_text(case.make_page(random.Random(number)), encoding="utf-8")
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
    times = [[cpu_time(contestant) for contestant in contestants] for _ in range(rounds)]
    return [pages / median(column) for column in zip(*times, strict=True)]


def cpu_time(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def cost_by_history(folder: Path, *, is_changing: bool) -> list[float]:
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
    (folder / "prices.yml").write_text(json.dumps(job))
    (folder / "spejl.toml").touch()
    settings, times = config.load(folder / "spejl.toml"), []
    with open_store(settings.database, writable=True) as store:
        run = partial(runner.run, load_job(folder / "prices.yml", folder), settings, store)
        for number in range(RUNS[-1]):
            rows = (f"<li><b>{n}</b><i>{number * is_changing}</i>" for n in range(200))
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
    line = "{:<18}" + "{:>12}" * len(RUNS)
    print(line.format("ms a run, at run", *RUNS))
    for title, is_changing in ("200 rows change", True), ("nothing changes", False):
        with TemporaryDirectory() as folder:
            costs = cost_by_history(Path(folder), is_changing=is_changing)
        print(line.format(title, *(f"{cost:.1f}" for cost in costs)))
