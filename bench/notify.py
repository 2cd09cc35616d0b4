"""Notification rules in the real daemon: delay, throughput, and the cost of idle ones."""

import asyncio
import os
import shutil
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import nats

from bench.measure import SPEJL, fresh, say
from store.open import open_store
from store.rules import deliveries
from store.tables import Table, typed
from store.write.batch import open_batch
from tests.support.receivers import Hook

OFFERS = Table("offers", ("id",), typed("TEXT", "id name shop url stock") | typed("REAL", "price"))
IDLE_RULES, IDLE_SECONDS = 50, 30


def main(data: Path, scale: float) -> None:
    folder, count = data / "notify", max(2000, int(500_000 * scale))
    with Hook() as hook:
        with _daemon(folder, [hook.url]):
            _delay(folder, hook)
            _throughput(folder, count, "a webhook")
        idle = []
        for urls in [], [hook.url] * IDLE_RULES:
            with _daemon(folder, urls) as daemon:
                time.sleep(3)
                before = _cpu_seconds(daemon.pid)
                time.sleep(IDLE_SECONDS)
                idle.append((_cpu_seconds(daemon.pid) - before) / IDLE_SECONDS)
        figure = f"{idle[1]:.2%} of a core, and {idle[0]:.2%} with none"
        say(f"An idle daemon with {IDLE_RULES} rules", figure)
    if server := shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin"):
        with _jetstream(server, data / "jetstream") as url, _daemon(folder, [f"{url}/offers"]):
            _throughput(folder, count, "JetStream")


def _delay(folder: Path, hook: Hook) -> None:
    delays = []
    for number in range(30):
        time.sleep(number % 7 / 30)  # so as not to fall in step with the daemon's polling
        seen = len(hook.requests)
        _publish(folder, 1, price=1000 - number)
        committed = time.perf_counter()
        _wait(lambda seen=seen: len(hook.requests) > seen)
        delays.append(time.perf_counter() - committed)
    figure = f"median {statistics.median(delays):.2f} s, longest {max(delays):.2f} s"
    say("From a commit to a webhook", figure)


def _throughput(folder: Path, count: int, receiver: str) -> None:
    """Updates, each of which is tested by a condition, and sent with its previous row."""
    with open_store(folder / "spejl.db") as store:
        for price in 500, 400:
            head, started = _publish(folder, count, price), time.perf_counter()
            _wait(
                lambda head=head: all(d.position >= head for d in deliveries.read(store).values())
            )
    rate = count / (time.perf_counter() - started)
    say(f"{count:,} events to {receiver}", f"{rate:,.0f} a second")


def _publish(folder: Path, count: int, price: float) -> int:
    """Give that many offers this price, and return the position of the last event."""
    shared = {"shop": "Spejlby Bageri", "stock": "In stock", "price": price}
    rows = (
        {"id": f"p{n}", "name": f"Loaf no. {n}", "url": f"https://shop.example/p/{n}"} | shared
        for n in range(count)
    )
    with (
        open_store(folder / "spejl.db", writable=True) as store,
        open_batch(store, "shop") as batch,
    ):
        batch.stream(OFFERS).replace(rows)
        batch.publish()
        return int(store.value("SELECT max(last_position) FROM log_batches WHERE source = 'shop'"))


@contextmanager
def _daemon(folder: Path, urls: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    rule = (
        'stream = "offers"\nwhen = "old.id IS NULL OR new.price < old.price"\nsecret = "c3Blamw="'
    )
    fresh(
        folder,
        "".join(f'[[notify]]\nname = "{n}"\nto = "{u}"\n{rule}\n' for n, u in enumerate(urls)),
    )
    with (folder / "log").open("w") as log:
        daemon = subprocess.Popen([SPEJL, "run"], cwd=folder, stderr=log)
    try:
        _wait(lambda: "running on" in (folder / "log").read_text())
        yield daemon
    finally:
        daemon.terminate()
        daemon.wait()


@contextmanager
def _jetstream(program: str, folder: Path) -> Iterator[str]:
    shutil.rmtree(folder, ignore_errors=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = [program, "-js", "-sd", str(folder), "-a", "127.0.0.1", "-p", str(port)]
    server, url = subprocess.Popen(arguments, stderr=subprocess.DEVNULL), f"nats://127.0.0.1:{port}"

    async def add_stream() -> None:
        async with await nats.connect(url) as client:
            await client.jetstream().add_stream(name="offers", subjects=["offers"])

    try:
        time.sleep(1)
        asyncio.run(add_stream())
        yield url
    finally:
        server.kill()
        server.wait()


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _wait(is_done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 300
    while not is_done():
        if time.monotonic() > deadline:
            raise SystemExit("the daemon did not deliver; see its log")
        time.sleep(0.005)
