"""Bills from the folder to the table: through local processes, and through remote workers."""

import os
import shutil
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

from bench.measure import fresh, say
from daemon.inbox.results import as_row
from parsers.result import Bill, LineItem, total_of
from store.bills.documents import Arrival, open_documents
from store.bills.reports import report
from store.open import open_store
from tests.parsers.made_up import as_pdf
from tests.support.accuracy import LAYOUTS, score
from tests.support.bills import (
    E_INVOICE,
    drop,
    e_invoice,
    hess,
    hess_text,
    install_scripted_parser,
    scripted,
)
from tests.support.broker import Broker
from tests.support.command import Spejl

DOCUMENTS = 5000
PDFS = 500
SLOW_SECONDS = 0.1


def _until(spejl: Spejl, bills: int, poll: float) -> float:
    started = time.perf_counter()
    while spejl.count("bills") < bills:
        time.sleep(poll)
    return time.perf_counter() - started


def inbox(data: Path, scale: float) -> None:
    with Spejl(fresh(data / "work", "")) as spejl:
        daemon = spejl.daemon()
        waits = []
        for number in range(20):
            drop(spejl, f"{number}.json", hess(number))
            waits.append(_until(spejl, number + 1, 0.002))
            time.sleep(number % 2)
        say(
            "From the rename to the row",
            f"median {statistics.median(waits):.2f} s, most {max(waits):.2f} s",
        )
        _burst(spejl, daemon.pid, "text bills", "json", DOCUMENTS, lambda n: hess(n + 20))
        _reparse(spejl)
        _burst(spejl, daemon.pid, "e-invoices", "xml", DOCUMENTS, _e_invoice)
        _burst(spejl, daemon.pid, "PDF pages", "pdf", PDFS, _pdf, hess_text(0).count("\f") + 1)
    shutil.rmtree(data / "work")


def reader(data: Path, scale: float) -> None:
    """How well and how fast the reader that needs no template reads the made-up layouts."""
    for measure, results in score(LAYOUTS).items():
        say(measure, f"{sum(results.values())} of {len(results)}")
    texts = [file.read_text() for file in sorted(LAYOUTS.glob("*.txt"))]
    texts = [text.encode("cp1252", "replace").decode("cp1252") for text in texts]
    with Spejl(fresh(data / "work", "")) as spejl:
        spejl.daemon()
        (staged := spejl.folder / "staged").mkdir()
        for number in range(2 * PDFS):
            pdf = as_pdf(texts[number % len(texts)], trailer=f"/Copy {number}")
            (staged / f"{number}.pdf").write_bytes(pdf)
        started = time.perf_counter()
        staged.rename(spejl.folder / "inbox" / "staged")
        while spejl.count("documents", "status != 'pending'") < 2 * PDFS:
            time.sleep(0.1)
        say("Text PDFs, folder to table", f"{2 * PDFS / (time.perf_counter() - started):.0f}/s")
    shutil.rmtree(data / "work")


def _e_invoice(number: int) -> bytes:
    """With twelve lines, and an account of its own."""
    lines = E_INVOICE[E_INVOICE.index("<cac:InvoiceLine>") : E_INVOICE.index("</Invoice>")]
    sums = (lines, lines * 6), (">800.00<", ">4000.00<")
    return e_invoice(("EL-2041", f"EL-{number}"), ("700456", str(number)), *sums)


def _pdf(number: int) -> bytes:
    return as_pdf(hess_text(number + 2 * DOCUMENTS))


def _burst(
    spejl: Spejl,
    pid: int,
    what: str,
    suffix: str,
    count: int,
    make: Callable[[int], bytes],
    each: int = 1,
) -> None:
    (staged := spejl.folder / "staged").mkdir()
    for number in range(count):
        (staged / f"{number}.{suffix}").write_bytes(make(number))
    bills, before = spejl.count("bills"), _cpu_seconds(pid)
    staged.rename(spejl.folder / "inbox" / suffix)
    total = count * each
    rate = total / _until(spejl, bills + count, 0.1)
    own, parsers = (1000 * (b - a) / total for a, b in zip(before, _cpu_seconds(pid), strict=True))
    assert spejl.count("bills", "status = 'parsed'") == bills + count
    cpu = f"CPU for each: {own:.2f} ms in the daemon, {parsers:.2f} ms in parsers"
    say(f"{total:,} {what}, folder to table", f"{rate:,.0f}/s; {cpu}")


def _reparse(spejl: Spejl) -> None:
    """Through the command, and with parsers that say what they said before."""
    count, before = spejl.count("documents"), os.times()
    assert spejl("reparse").stdout.endswith("; 0 events logged.\n")
    after = os.times()
    cpu = sum(after[2:4]) - sum(before[2:4])
    rate = count / (after.elapsed - before.elapsed)
    say(
        f"`reparse` of {count:,} text bills",
        f"{rate:,.0f}/s; {1000 * cpu / count:.2f} ms of CPU each",
    )


def _cpu_seconds(pid: int) -> tuple[float, float]:
    """Of a process, and of its children."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    own, ended = (
        (int(fields[n]) + int(fields[n + 1])) / os.sysconf("SC_CLK_TCK") for n in (11, 13)
    )
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    running = (
        sum(_cpu_seconds(int(child))) for file in lists for child in file.read_text().split()
    )
    return own, ended + sum(running)


def workers(data: Path, scale: float) -> None:
    with Spejl(fresh(data / "work", "")) as spejl, closing(Broker(spejl.folder)) as broker:
        install_scripted_parser(spejl)
        broker.start()
        spejl.configure(workers={"url": broker.url, "suppliers": ["TEST"]})
        spejl.daemon()
        running = bills = 0
        for count in 1, 2, 4, 8:
            for _ in range(count - running):
                spejl.start("worker", "--url", broker.url, "--supplier", "TEST").stderr.readline()
            running = count
            while not spejl.count("spejl_health", f"count = {count}"):
                time.sleep(0.1)
            for number in range(bills, bills := bills + 100 * count):
                drop(spejl, f"{number}.json", scripted(number=str(number), sleep=SLOW_SECONDS))
            rate = 100 * count / _until(spejl, bills, 0.05)
            say(f"{count} workers whose parser sleeps {SLOW_SECONDS} s", f"{rate:.0f} documents/s")
    shutil.rmtree(data / "work")


def spending(data: Path, scale: float) -> None:
    """100,000 bills of ten lines: 1,000 accounts for 100 months, with a settlement each year."""
    folder = fresh(data / "work", "")
    with open_store(folder / "spejl.db", writable=True) as store:
        for month in range(100):
            with open_documents(store) as documents:
                row = documents.arrive(Arrival(f"{month}.json", "", 1, bytes([month])))
                documents.record(row, [as_row(_monthly(n, month)) for n in range(1000)])
        total = "SELECT currency, sum(cost_cents) FROM spending GROUP BY 1"
        for name, work in {
            "Sum of spending, 100,000 bills": lambda: store.execute(total).fetchall(),
            "The report's months": lambda: report.months(store),
            "The whole report": lambda: report.report(store),
            "One account's report": lambda: report.report(store, report.Selection(account="7")),
        }.items():
            started = time.process_time()
            work()
            say(name, f"{1000 * (time.process_time() - started):,.0f} ms of CPU")
    shutil.rmtree(folder)


def _monthly(account: int, month: int) -> Bill:
    start = date(2018 + month // 12, month % 12 + 1, 1)
    end = (start + timedelta(days=31)).replace(day=1) - timedelta(days=1)
    lines = [LineItem(f"Charge {n}", Decimal(10 + (account + month * n) % 7)) for n in range(10)]
    settles = start.month == 12
    return Bill(
        supplier_code=f"S{account % 20}",
        bill_number=f"{account}-{month}",
        account_number=str(account + 1),
        bill_date=end,
        period_start=start.replace(month=1) if settles else start,
        period_end=end,
        currency="DKK",
        current_charges=total_of(lines),
        prepaid=Decimal(50) if settles else None,
        line_items=lines,
    )
