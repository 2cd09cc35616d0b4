"""Bills from the folder to the table: through local processes, and through remote workers."""

import shutil
import statistics
import time
from contextlib import closing
from pathlib import Path

from bench.measure import fresh, say
from tests.support.bills import drop, hess, install_scripted_parser, scripted
from tests.support.broker import Broker
from tests.support.command import Spejl

DOCUMENTS = 5000
SLOW_SECONDS = 0.1


def _until(spejl: Spejl, bills: int, poll: float) -> float:
    started = time.perf_counter()
    while spejl.count("bills") < bills:
        time.sleep(poll)
    return time.perf_counter() - started


def inbox(data: Path, scale: float) -> None:
    with Spejl(fresh(data / "work", "")) as spejl:
        spejl.daemon()
        waits = []
        for number in range(20):
            drop(spejl, f"{number}.json", hess(number))
            waits.append(_until(spejl, number + 1, 0.002))
            time.sleep(number % 2)
        say(
            "From the rename to the row",
            f"median {statistics.median(waits):.2f} s, most {max(waits):.2f} s",
        )
        (staged := spejl.folder / "staged").mkdir()
        for number in range(20, 20 + DOCUMENTS):
            (staged / f"{number}.json").write_bytes(hess(number))
        staged.rename(spejl.folder / "inbox" / "staged")
        rate = DOCUMENTS / _until(spejl, 20 + DOCUMENTS, 0.1)
        say(f"{DOCUMENTS:,} text bills, folder to table", f"{rate:,.0f} documents/s")
    shutil.rmtree(data / "work")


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
