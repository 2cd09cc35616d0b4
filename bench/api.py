"""`spejl serve` over HTTP, on the file that `load` leaves, with a different request each time."""

import asyncio
import os
import random
import re
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

from bench.measure import SPEJL, resident_bytes, say
from store.addresses.rows import Address
from store.open import open_store
from tests.support.respelling import WAYS, respelled

SAMPLE = 4000
CONNECTIONS = 4
_WIDGET = {"type": "adresse", "multilinje": "true", "supplerendebynavn": "true", "fuzzy": ""}


def main(data: Path, scale: float) -> None:
    measure(data / "national")


def measure(folder: Path) -> None:
    with server(folder, 1) as (pid, port):
        for name, warm_up, paths in workloads(folder, 1):
            asyncio.run(fetch(port, warm_up, 1))
            before = cpu_seconds(pid)
            times = asyncio.run(fetch(port, paths, 1))
            rate, p95 = (
                len(paths) / (cpu_seconds(pid) - before),
                statistics.quantiles(times, n=20)[-1],
            )
            say(name, f"{rate:,.0f} per CPU-second, 95th percentile {p95 * 1000:.1f} ms")
        say("Memory", f"{resident_bytes(pid) / 1e6:.0f} MB")
    for workers in 1, 2:
        _, warm_up, paths = next(workloads(folder, 2))
        with server(folder, workers) as (pid, port):
            asyncio.run(fetch(port, warm_up * 4, CONNECTIONS * 4))
            before, started = cpu_seconds(pid), time.perf_counter()
            asyncio.run(fetch(port, paths, CONNECTIONS * 4))
            rates = (
                len(paths) / (time.perf_counter() - started),
                len(paths) / (cpu_seconds(pid) - before),
            )
        say(
            f"Autocomplete, --workers {workers}", "{:,.0f}/s, {:,.0f} per CPU-second".format(*rates)
        )


def workloads(folder: Path, seed: int) -> Iterator[tuple[str, list[str], list[str]]]:
    chance = random.Random(seed)
    with open_store(folder / "spejl.db") as store:
        count, query = (
            store.value("SELECT max(rowid) FROM addresses"),
            "SELECT * FROM addresses WHERE rowid = ?",
        )
        rows = (store.execute(query, [chance.randint(1, count)]).fetchone() for _ in range(SAMPLE))
        sample = [a for row in rows if row and (a := Address._make(row)).label and a.x]

    def typed(a: Address) -> str:
        """Up to the door, where a user has long since picked; one in ten has a typo."""
        text = ",".join(str(a.label).split(",")[: 2 if a.floor else 1])
        if chance.random() < 0.1:
            place = chance.randrange(len(str(a.street)))
            text = text[:place] + text[place + 1 :]
        return text[: chance.randint(2, max(len(text), 2))]

    def keystroke(a: Address) -> str:
        return "/autocomplete?" + urlencode(
            {"q": (text := typed(a)), "caretpos": len(text), **_WIDGET}
        )

    def wash(a: Address) -> str:
        text = respelled(a._asdict(), chance.sample(WAYS, chance.randint(0, 2)), chance)
        return "/datavask/adresser?" + urlencode({"betegnelse": text[:100]})

    def reverse(a: Address) -> str:
        x, y = chance.gauss(a.lon or 0, 0.004), chance.gauss(a.lat or 0, 0.002)
        return f"/adgangsadresser/reverse?x={x:.6f}&y={y:.6f}"

    for name, path in {
        "/autocomplete, as the widget asks": keystroke,
        "/adresser/autocomplete": lambda a: "/adresser/autocomplete?" + urlencode({"q": typed(a)}),
        "/adresser?q, a whole label": lambda a: "/adresser?" + urlencode({"q": a.label}),
        "/datavask/adresser, respelled": wash,
        "/adgangsadresser/reverse, some 200 m off": reverse,
        "/adresser/ID, nested": lambda a: f"/adresser/{a.id}",
    }.items():
        chance.shuffle(sample)
        paths = list(map(path, sample))
        yield name, paths[:300], paths[300:]


@contextmanager
def server(folder: Path, workers: int) -> Iterator[tuple[int, int]]:
    """Its process id and port."""
    command = [SPEJL, "serve", "--listen", "127.0.0.1:0", "--workers", str(workers)]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            yield process.pid, int(process.stderr.readline().rpartition(":")[2])
        finally:
            process.terminate()


async def fetch(port: int, paths: Sequence[str], connections: int) -> list[float]:
    """Each request's seconds."""
    waiting, times = iter(paths), []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for path in waiting:
            started = time.perf_counter()
            writer.write(f"GET {path} HTTP/1.1\r\nHost: bench\r\n\r\n".encode())
            head = await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"content-length: (\d+)", head)
            await (
                reader.readexactly(int(length[1])) if length else reader.readuntil(b"\r\n0\r\n\r\n")
            )
            if not head.startswith(b"HTTP/1.1 200"):
                raise SystemExit(f"{path}: {head.decode()}")
            times.append(time.perf_counter() - started)
        writer.close()

    await asyncio.gather(*(client() for _ in range(connections)))
    return times


def cpu_seconds(pid: int) -> float:
    """Of a process and its children."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    own = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return own + sum(cpu_seconds(int(child)) for child in children)
