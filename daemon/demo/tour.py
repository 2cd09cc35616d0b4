"""The demo's story: start the daemon, change the world around it, and show what it kept."""

import json
import logging
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import chdir
from datetime import datetime, timedelta
from functools import partial
from importlib.resources import files
from pathlib import Path
from urllib.request import urlopen

import click

from daemon import output
from daemon.common import config
from daemon.common.config import Config
from daemon.common.errors import Failure
from daemon.common.logs import log as daemon_log
from daemon.demo import areas, months, town
from daemon.demo.dawa_server import DawaServer
from daemon.demo.loopback import Loopback, Reply, Request
from daemon.demo.register import Json, MemoryRegister
from daemon.inbox.deposit import deposit
from daemon.service import Service
from store import log
from store.bills import queries
from store.open import open_store, query
from store.projection.derived import Store

PATIENCE = 60  # seconds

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
    areas.add_to(register)
    posted: list[Json] = []

    def receive(request: Request) -> Reply:
        posted.extend(json.loads(request.body)["events"])
        return Reply([])

    with Loopback(DawaServer(register)) as server, Loopback(receive) as webhook:
        config = prepare(folder, server.url, webhook.url)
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
            _drop_mails(config, store)
            _raise_price(config, store, posted)
    house = town.address(0, 13)["id"]
    with chdir(folder):
        _show("One address's history", f"history addresses {house} --changes")
        _ask_for_areas()
        _heading("The newest bills")
        with query(Path(config.database.name), _BILLS) as rows:
            output.table(rows)
        _show("What is to be paid, without the false invoice", "due")
        _show("This year's bills, for the bookkeeper", "export bills.zip --since 2026")
        _show("A scraped price", "history bakery Rye --changes")
        _show(
            "A job for that page, written from the values of one row",
            "pipeline new bakery.html --example loaf=Rye --example price=41",
        )
    _suggest(
        folder,
        ["query", "SELECT label, lat, lon FROM addresses LIMIT 5"],
        ["search", "gl glas 4"],
        ["search", "spejlvej 12 2"],
        ["match", "soendre soelvstrade 8 1. sal til venstre"],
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


def _drop_mails(config: Config, store: Store) -> None:
    template = files("daemon.demo").joinpath("mail.eml").read_text("utf-8")
    today = datetime.now(config.timezone).date()
    for number, account, news in (
        ("417", "0001188420", "A mail came with a printed bill, from a supplier with no template"),
        ("418", "0007654321", "A false invoice came in that supplier's name"),
    ):
        dates = {"today": today, "due": today + timedelta(days=14)}
        mail = template.format(number=number, account=account, **dates)
        deposit(config.inbox.path, f"{number}.eml", mail.encode())
        sql = "SELECT status || ': ' || ifnull(problems ->> 0, id) FROM bills WHERE bill_number = ?"
        status = partial(store.value, sql, [number])
        _await(status, news)
        click.echo(f"  {news}\n    {status()}")


def _set_up_bakery(config: Config) -> None:
    config.pipelines.path.mkdir(exist_ok=True)
    job = files("daemon.demo").joinpath("pipelines", "bakery.yml")
    (config.pipelines.path / job.name).write_bytes(job.read_bytes())
    _write_prices(config, "38.00")


def _write_prices(config: Config, rye: str) -> None:
    draft = config.folder / ".bakery.html"
    draft.write_text(f"<table><tr><th>Rye<td>{rye}<tr><th>Spelt<td>45.00</table>", encoding="utf-8")
    draft.replace(config.folder / "bakery.html")


def _raise_price(config: Config, store: Store, posted: list[Json]) -> None:
    _await(lambda: store.exists("bakery"), "the pipeline's first run")
    _write_prices(config, "41.00")
    _await(lambda: posted, "the webhook")
    click.echo("  A pipeline scraped a bakery's prices. One rose, and a rule told a webhook")
    for event in posted:
        click.echo(f"    {event['key']}: {event['previous']['price']} → {event['data']['price']}")


def _ask_for_areas() -> None:
    _heading("The areas at that address, from DAWA's API as `spejl serve` answers it")
    command = [sys.executable, "-Pc", "from daemon.cli import main; main()"]
    command += ["--config", str(config.DEFAULT_FILE), "serve", "--listen", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            started = next(server.stderr or iter(()), "").strip()
            if not (url := _LOOPBACK.search(started)):
                raise Failure(f"the API did not start: {started}")
            for route in "sogne", "kommuner", "regioner":
                path = f"/{route}/reverse?x=11.3037&y=56.9124"
                with urlopen(url[0] + path, timeout=PATIENCE) as reply:
                    click.echo(f"  GET {path:<38} {json.load(reply)['navn']}")
        finally:
            server.terminate()


def _await(done: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not done():
        if time.monotonic() > deadline:
            raise Failure(f"the daemon did not get there in {PATIENCE} s: {what}")
        time.sleep(0.05)


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _show(title: str, command: str) -> None:
    """Run one of spejl's commands in this process, on the configuration in the working folder."""
    _heading(title)
    click.echo(f"$ spejl {command}")
    spejl = click.get_current_context().find_root().command
    spejl.main(["--config", str(config.DEFAULT_FILE), *command.split()], standalone_mode=False)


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
url = "{}/replikering"
schedule = "200ms"
entities = ["adresse", "adgangsadresse", "vejstykke", "postnummer", "region", "kommune", "sogn"]

[[notify]]
name = "prices"
stream = "bakery"
when = "new.price != old.price"
to = "{}/prices"
"""
_LOOPBACK = re.compile(r"http://127\.0\.0\.1:\d+")


def prepare(folder: Path, register_url: str, webhook_url: str) -> config.Config:
    """Write the configuration. A database is replaced only if that is still an earlier demo's."""
    file = folder / config.DEFAULT_FILE
    earlier = file.exists() and _LOOPBACK.sub("{}", file.read_text("utf-8", "replace"))
    if earlier in (_CONFIG, _CONFIG.partition("entities")[0]):
        _remove_database(config.load(file).database)
    elif folder.exists() and any(folder.iterdir()):
        raise Failure(f"{folder} holds files that are not a demo's; name an empty or new folder")
    folder.mkdir(parents=True, exist_ok=True)
    file.write_text(_CONFIG.format(register_url, webhook_url), encoding="utf-8")
    return config.load(file)


def _remove_database(path: Path) -> None:
    with open_store(path, writable=True) as store, store.locks.hold("spejl run"):
        for suffix in "", "-wal", "-shm":
            Path(f"{path}{suffix}").unlink(missing_ok=True)
