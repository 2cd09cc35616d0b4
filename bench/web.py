"""How quickly each page of `spejl web` answers, beside the register and 100,000 made-up bills."""

import calendar
import os
import random
import re
import shutil
import statistics
import time
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from pathlib import Path

import requests

from bench.measure import fresh, resident_bytes, say
from daemon.inbox.results import as_row
from parsers.result import Bill, LineItem
from store.bills.documents import Arrival, open_documents
from store.open import open_store
from store.times import stamp
from tests.support.command import Spejl

SUPPLIERS, ACCOUNTS, MONTHS = 10, 2000, 50
ROWS, ROUNDS = 10_000, 9

_JOB = "url: prices.csv\nkey: name\ncolumns: {name: name, price: {select: price, type: number}}\n"


def main(data: Path, scale: float) -> None:
    folder = fresh(data / "web", "")
    shutil.copy(data / "national" / "spejl.db", folder)
    fill(folder)
    measure(folder)
    shutil.rmtree(folder)


def fill(folder: Path) -> None:
    chance = random.Random(1)
    with open_store(folder / "spejl.db", writable=True) as store:
        query = "SELECT label FROM addresses WHERE label IS NOT NULL LIMIT ?"
        labels = [label for (label,) in store.execute(query, [ACCOUNTS])]
        for month in range(MONTHS):
            with open_documents(store) as documents:
                for account in range(ACCOUNTS):
                    bill = _bill(account, month, labels[account % len(labels)], chance)
                    name, text = f"{bill.bill_number}.txt", repr(bill).encode()
                    row = documents.arrive(Arrival(name, stamp(), len(text), text))
                    row |= {"status": bill.status, "supplier_code": bill.supplier_code}
                    documents.record(row, [as_row(bill)])
        with open_documents(store) as documents:
            documents.arrive(Arrival("empty.pdf", stamp(), 0, b"", "the file is empty"))
    (folder / "pipelines").mkdir(exist_ok=True)
    (folder / "pipelines" / "prices.yml").write_text(_JOB)
    with Spejl(folder) as spejl:
        for run in range(3):
            rows = (f"item {n},{n + run * (n % 10 == 0)}\n" for n in range(ROWS))
            (folder / "prices.csv").write_text("name,price\n" + "".join(rows))
            spejl("pipeline", "run", "pipelines/prices.yml")


def _bill(account: int, number: int, address: str, chance: random.Random) -> Bill:
    """One in a hundred is under review, and as many are spikes or leave a gap."""
    year, month, oddity = 2022 + number // 12, number % 12 + 1, chance.randrange(100)
    end = date(year, month, calendar.monthrange(year, month)[1])
    usage = Decimal(chance.randrange(300, 400) * (3 if oddity == 0 else 1))
    return Bill(
        supplier_code=f"S{account % SUPPLIERS}",
        supplier_name=f"Made-up Strøm {account % SUPPLIERS}",
        status="review" if oddity == 1 else "parsed",
        problems=["made up"] * (oddity == 1),
        account_number=f"55{account:06}",
        bill_number=f"{account}-{number}",
        service_address=address,
        bill_date=end,
        period_start=end.replace(day=15 if oddity == 2 else 1),
        period_end=end,
        currency="DKK",
        current_charges=usage * 2,
        usage=usage,
        usage_unit="kWh",
        line_items=[LineItem("Power", usage), LineItem("Transport", usage)],
    )


def measure(folder: Path) -> None:
    with Spejl(folder) as spejl, requests.Session() as session:
        started, server = time.perf_counter(), spejl.start("web", "--listen", "0")
        root = session.get(server.stdout.readline().strip()).url
        say("From the start to the first page", f"{time.perf_counter() - started:.1f} s")
        query = "SELECT address_id, label FROM bills JOIN addresses a ON a.id = address_id LIMIT 1"
        [(address, label)] = spejl.sql(query)

        def get(page: str) -> requests.Response:
            reply = session.get(root + page)
            reply.raise_for_status()
            return reply

        def decide(number: int) -> requests.Response:
            page = f"bill?id=S0/{number * SUPPLIERS}-5"
            form = dict(re.findall(r'name="(csrf|token)" value="(.*?)"', get(page).text))
            reply = session.post(root + page, form | {"action": "approve"}, allow_redirects=False)
            assert reply.status_code == 303
            return reply

        for page in (
            *("", "bills", "bills?supplier=S3", "bills?account=55000123", "bills?status=review"),
            *("bills?status=dismissed", "bills?since=2023&until=2024", "bills?page=1000"),
            *("bills?q=1234-17", "bills?q=STRØM+nothing", "bill?id=S3/123-20", "documents"),
            *("documents?status=failed", "documents?q=123-20", "pipelines"),
            *("pipeline?name=prices", "row?name=prices&key=item+10", "addresses", "addresses?q=s"),
            *(f"addresses?q={label[:-3]}", f"address?id={address}"),
        ):
            _time(server.pid, f"/{page}"[:56], lambda _, page=page: get(page))
        _time(server.pid, "Approving a bill", decide)
        after = "/bills after a decision (the processor's time is for both)"
        _time(server.pid, after, lambda n: decide(n + ROUNDS) and get("bills"))
        say("The server's memory", f"{resident_bytes(server.pid) / 1e6:.0f} MB")


def _time(pid: int, name: str, ask: Callable[[int], requests.Response]) -> None:
    before = _processor_ms(pid)
    times = [ask(number).elapsed.total_seconds() * 1000 for number in range(ROUNDS)]
    used = (_processor_ms(pid) - before) / ROUNDS
    median, most = statistics.median(times), max(times)
    say(name, f"median {median:.0f} ms, most {most:.0f} ms; {used:.0f} ms of a processor")


def _processor_ms(pid: int) -> float:
    """Unlike the time on the clock, it changes little on a machine that is busy."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) * 1000 / os.sysconf("SC_CLK_TCK")
