"""The demo's story: start the daemon, change the world around it, and show what it kept."""

import logging
import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path

import click

from daemon import output
from daemon.common import config
from daemon.common.config import Config
from daemon.common.errors import Failure
from daemon.common.logs import log as daemon_log
from daemon.demo import months, town
from daemon.demo.dawa_server import DawaServer
from daemon.demo.loopback import Loopback
from daemon.demo.register import MemoryRegister
from daemon.output import as_changes
from daemon.service import Service
from store import log
from store.addresses.table.history import history
from store.bills import queries
from store.log import feed
from store.open import open_store, query
from store.projection.derived import Store

PATIENCE = 60  # seconds

_EVENT_COUNTS = "SELECT source, count(*) AS events FROM events GROUP BY source"
_BILLS = """
    SELECT supplier_code, period_end, usage, usage_unit,
        printf('%.2f', amount_due_cents / 100.0) AS due, b.status, label AS linked_address
    FROM bills AS b LEFT JOIN addresses AS a ON a.id = address_id
    WHERE period_end >= '2026-03' ORDER BY supplier_code
"""


def tour(folder: Path) -> None:
    """Run the real daemon on made-up data in a folder, and print what happens."""
    os.environ["no_proxy"] = "127.0.0.1"
    daemon_log.setLevel(logging.WARNING)
    register = town.founded()
    with Loopback(DawaServer(register)) as server:
        config = prepare(folder, server.url)
        _set_up_bakery(config)
        _heading("Starting the daemon against a loopback server. All data is made up.")
        with Service(config) as service, open_store(config.database) as store:
            service.start()
            _await_register(store, register, "First load")
            loaded = log.head(store)
            for news, changes in town.later_changes().items():
                register.commit(changes)
                _await_register(store, register, news)
            _drop_bills(config, store)
            _raise_price(config, store)
    house = town.address(0, 13)["id"]
    _heading("One address's history")
    with open_store(config.database) as store:
        output.table(as_changes(history(store, house)))
    _heading("A scraped price")
    with open_store(config.database) as store:
        output.table(as_changes(feed.history(store, "bakery", ["Rye"])))
    _show(config, "The newest bills", _BILLS)
    _show(config, "The log", _EVENT_COUNTS)
    _suggest(
        folder,
        ["query", "SELECT label, lat, lon FROM addresses LIMIT 5"],
        ["search", "gl glas 4"],
        ["match", "soendre soelvstrade 8 1. sal til venstre"],
        ["history", "addresses", house],
        ["query", "SELECT description, amount_cents FROM bill_lines LIMIT 5"],
        ["report"],
        ["as-of", "vejstykke", str(loaded)],
        ["events", "--after", str(loaded)],
        ["verify"],
    )
    configured = [_program(), "--config", str(folder / config.file.name)]
    _heading("Answer DAWA's API from it:")
    click.echo(f"  {shlex.join([*configured, 'serve'])}")
    _heading("See it all in a browser:")
    click.echo(f"  {shlex.join([*configured, 'web'])}")


def _await_register(store: Store, register: MemoryRegister, news: str) -> None:
    _await(lambda: (log.cursor(store, "dawa") or {}).get("version") == register.latest, news)
    click.echo(f"  txid {register.latest}: {news} ({log.head(store)} events in the log)")


def _drop_bills(config: Config, store: Store) -> None:
    bills = list(files("daemon.demo").joinpath("bills").iterdir())
    config.inbox.path.mkdir(exist_ok=True)
    for bill in bills:
        (config.inbox.path / bill.name).write_bytes(bill.read_bytes())
    _await(lambda: queries.document_counts(store) == {"parsed": len(bills)}, "bills")
    click.echo(f"  {len(bills)} bills were dropped in the inbox, and parsed. One is an e-invoice")
    (config.inbox.path / "earlier-months.zip").write_bytes(months.zipped())
    _await(
        lambda: "review" in (n := queries.document_counts(store)) and "pending" not in n, "a zip"
    )
    click.echo("  Two years of e-invoices came in a zip. One does not add up, and awaits review")


def _set_up_bakery(config: Config) -> None:
    config.pipelines.path.mkdir(exist_ok=True)
    job = files("daemon.demo").joinpath("pipelines", "bakery.yml")
    (config.pipelines.path / job.name).write_bytes(job.read_bytes())
    _write_prices(config, "38.00")


def _write_prices(config: Config, rye: str) -> None:
    draft = config.folder / ".bakery.html"
    draft.write_text(f"<table><tr><th>Rye<td>{rye}<tr><th>Spelt<td>45.00</table>", encoding="utf-8")
    draft.replace(config.folder / "bakery.html")


def _raise_price(config: Config, store: Store) -> None:
    _await(lambda: store.exists("bakery"), "the pipeline's first run")
    for price in "39.50", "41.00":
        _write_prices(config, price)
        _await(partial(_rye_costs, store, price), "the new price")
    click.echo("  A pipeline scraped a bakery's prices, and then one of them rose twice")


def _rye_costs(store: Store, price: str) -> bool:
    return bool(store.value("SELECT price = ? FROM bakery WHERE loaf = 'Rye'", [float(price)]))


def _await(done: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not done():
        if time.monotonic() > deadline:
            raise Failure(f"the daemon did not get there in {PATIENCE} s: {what}")
        time.sleep(0.05)


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _show(config: Config, title: str, sql: str) -> None:
    _heading(title)
    with query(config.database, sql) as rows:
        output.table(rows)


def _program() -> str:
    """Under `make demo`, spejl is not on the PATH."""
    return "spejl" if shutil.which("spejl") else os.path.relpath(sys.argv[0])


def _suggest(folder: Path, *commands: list[str]) -> None:
    _heading("The daemon has stopped. Try:")
    click.echo(f"  export SPEJL_CONFIG={shlex.quote(str(folder / 'spejl.toml'))}")
    for command in commands:
        click.echo(f"  {shlex.join([_program(), *command])}")


_CONFIG = """\
# Written by `spejl demo`. All data here is made up, and the server ran only during the demo.

[dawa]
url = "{url}/replikering"
schedule = "200ms"
"""
_LOOPBACK = re.compile(r"http://127\.0\.0\.1:\d+")


def prepare(folder: Path, url: str) -> config.Config:
    file = folder / config.DEFAULT_FILE
    if file.exists() and _LOOPBACK.sub("{url}", file.read_text("utf-8", "replace")) == _CONFIG:
        _remove_database(config.load(file).database)
    elif folder.exists() and any(folder.iterdir()):
        raise Failure(f"{folder} holds files that are not a demo's; name an empty or new folder")
    folder.mkdir(parents=True, exist_ok=True)
    file.write_text(_CONFIG.format(url=url), encoding="utf-8")
    return config.load(file)


def _remove_database(path: Path) -> None:
    with open_store(path, writable=True) as store, store.locks.hold("spejl run"):
        for suffix in "", "-wal", "-shm":
            Path(f"{path}{suffix}").unlink(missing_ok=True)
