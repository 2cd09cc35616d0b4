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
from typing import NamedTuple
from urllib.parse import urlencode

from bench.measure import SPEJL, resident_bytes, say
from store.addresses.rows import Address
from store.open import open_store
from tests.support.respelling import WAYS, respelled

SAMPLE = 8000
WARM_UP = 1000  # of those, by when what is read once after a batch has been read
CROWD = 4
_WIDGET = {"type": "adresse", "multilinje": "true", "supplerendebynavn": "true", "fuzzy": ""}


def main(data: Path, scale: float) -> None:
    measure(data / "national")


def measure(folder: Path) -> None:
    with server(folder, 1) as (pid, port):
        for name, warm_up, paths in workloads(folder, 1):
            cache(folder)
            asyncio.run(fetch(port, warm_up, 1))
            alone, crowded = load(pid, port, paths[::2], 1), load(pid, port, paths[1::2], CROWD)
            say(name, f"one client: {alone}; {CROWD} at once: {crowded}")
        say("Memory", f"{resident_bytes(pid) / 1e6:.0f} MB")
        for path in "/postnumre", "/vejnavne?per_side=20":
            first = load(pid, port, [path], 1)
            say(f"The first {path} after a batch", f"{first.server_seconds:.2f} CPU-seconds")
    for workers in 1, 2:
        _, warm_up, paths = next(workloads(folder, 2))
        cache(folder)
        with server(folder, workers) as (pid, port):
            asyncio.run(fetch(port, warm_up * 2, 16))
            done = load(pid, port, paths, 16)
        say(
            f"Autocomplete, 16 clients, --workers {workers}",
            f"{len(paths) / done.seconds:,.0f}/s, on {done.server_seconds / done.seconds:.2f} cores"
            f" beside the clients' {done.client_seconds / done.seconds:.2f}",
        )


def cache(folder: Path) -> None:
    """Have the system cache the file, as on a server that has been up for a while."""
    with (folder / "spejl.db").open("rb") as file:
        while file.read(1 << 20):
            pass


class Load(NamedTuple):
    latencies: list[float]
    seconds: float
    server_seconds: float
    client_seconds: float

    def __str__(self) -> str:
        rate = len(self.latencies) / self.server_seconds
        p95 = statistics.quantiles(self.latencies, n=20)[-1]
        return f"{rate:,.0f} per CPU-second, p95 {p95 * 1000:.1f} ms"


def load(pid: int, port: int, paths: Sequence[str], connections: int) -> Load:
    def clocks() -> tuple[float, float, float]:
        return time.perf_counter(), cpu_seconds(pid), time.process_time()

    before = clocks()
    latencies = asyncio.run(fetch(port, paths, connections))
    return Load(latencies, *(end - start for start, end in zip(before, clocks(), strict=True)))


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
        yield name, paths[:WARM_UP], paths[WARM_UP:]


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
        reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=1 << 26)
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
