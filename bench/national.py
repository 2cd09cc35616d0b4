"""Datafordeleren's whole register: the first load, a day's delta, and queries on the result."""

import os
import random
import re
import shutil
import sqlite3
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import msgspec
import requests

from bench.api import cache
from bench.dar_files import DELTA_ROWS, DELTAS, write_files
from bench.measure import (
    SPEJL,
    file_reply,
    fresh,
    latencies,
    resident_bytes,
    run,
    run_beside_a_writer,
    say,
    served,
)
from daemon.common import config
from daemon.demo.loopback import Reply, Request
from daemon.sources.datafordeler.downloads import rows_in
from daemon.status import report
from store import log
from store.addresses.search import search
from store.addresses.search.near import near
from store.addresses.table.history import history
from store.log import feed
from store.open import open_store
from store.projection.derived import Store
from tests.support.bills import drop, hess
from tests.support.command import Spejl, wait_for

SAMPLE = 2000


def _respond(files: Path, request: Request) -> Reply:
    if name := request.get("Filename"):
        return file_reply(files / name)
    listing = msgspec.json.decode((files / "listing.json").read_bytes())
    page = {
        "paginationMetadata": {"currentPage": 1, "totalPages": 1},
        "availableFileDownloads": [f for f in listing if f["register"] == request.get("Register")],
    }
    return Reply([msgspec.json.encode(page)])


@contextmanager
def _configuration(data: Path, scale: float, *, lean: bool = False) -> Iterator[str]:
    """For a server that has the generated files."""
    os.environ["SPEJL_DATAFORDELER_API_KEY"] = "made up"
    with served(partial(_respond, write_files(data, scale, lean=lean))) as url:
        yield f'[datafordeler]\nurl = "{url}"'


def load(data: Path, scale: float, *, lean: bool = False) -> None:
    with _configuration(data, scale, lean=lean) as configuration:
        folder = fresh(data / "national", configuration)
        first, wait = run_beside_a_writer(folder, "sync", "--to", 1)
        size = (folder / "spejl.db").stat().st_size
        say("Datafordeleren, until addresses and search are ready", f"{first.seconds / 60:.1f} min")
        say("Peak memory", f"{first.peak_mb:.0f} MB")
        say(
            "File size, and peak disk use",
            f"{size / 1e9:.1f} GB, {first.peak_disk_mb / 1e3:.1f} GB",
        )
        say("Longest wait for the write lock meanwhile", f"{wait:.1f} s")
        days = [run(folder, "sync", "--to", day).seconds for day in range(2, DELTAS + 2)]
    say(f"A delta of {DELTA_ROWS:,} rows, whole command", f"{statistics.median(days):.2f} s")


def floor(data: Path, scale: float) -> None:
    """The least that a load must do: unzip and decode the totals, and insert the rows that hold."""
    files, folder = write_files(data, scale), fresh(data / "work", "")
    seconds = {"reading": 0.0, "inserting": 0.0}
    with closing(sqlite3.connect(folder / "floor.db")) as connection, connection:
        for path in files.glob("DAR_*_1.zip"):
            started = time.perf_counter()
            for names, rows, _ in rows_in(path):
                end, table = names.index("virkningTil"), path.stem
                read = time.perf_counter()
                connection.execute(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(names)})")
                insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(names))})"
                connection.executemany(insert, (row for row in rows if row[end] is None))
                seconds["reading"] += read - started
                seconds["inserting"] += (started := time.perf_counter()) - read
    for work, spent in seconds.items():
        say(f"The floor on one core: {work}", f"{spent / 60:.2f} min")
    shutil.rmtree(folder)


def workbook(data: Path, scale: float) -> None:
    rows = min(int(4_000_000 * scale), 500_000)
    query = f"SELECT * FROM addresses LIMIT {rows}"
    done = run(data / "national", "query", query, "--xlsx", data / "addresses.xlsx")
    say("query --xlsx", f"{rows / done.seconds:,.0f} addresses a second, {done.peak_mb:.0f} MB")
    (data / "addresses.xlsx").unlink()


def disturbed(data: Path, scale: float) -> None:
    """The daemon's first load, with a bill every five seconds, and a SIGTERM near its end."""
    with (
        _configuration(data, scale) as configuration,
        Spejl(fresh(data / "work", configuration)) as spejl,
    ):
        spejl.environment |= os.environ
        daemon, waits = spejl.daemon(), []
        while "addresses: indexing" not in spejl.log() and not spejl.count("addresses"):
            started = time.perf_counter()
            drop(spejl, f"{len(waits)}.json", hess(len(waits)))
            wait_for(lambda: spejl.count("bills") > len(waits))
            waits.append(time.perf_counter() - started)
            time.sleep(5)
        figure = f"median {statistics.median(waits):.1f} s, most {max(waits):.1f} s"
        say(f"From a bill's rename to its row, {len(waits)} times", figure)
        started = time.perf_counter()
        daemon.terminate()
        say(f"From SIGTERM to exit {daemon.wait()}", f"{time.perf_counter() - started:.1f} s")
    shutil.rmtree(data / "work")


def reconcile(data: Path, scale: float) -> None:
    with _configuration(data, scale) as configuration:
        (data / "national" / "spejl.toml").write_text(configuration)
        done = run(data / "national", "sync", "--reconcile")
    say("sync --reconcile", f"{done.seconds / 60:.1f} min, {done.peak_mb:.0f} MB")


def rebuild(data: Path, scale: float) -> None:
    done = run(data / "national", "rebuild")
    say("Rebuild", f"{done.seconds / 60:.1f} min, {done.peak_mb:.0f} MB")
    shutil.rmtree(data / "national")


def queries(data: Path, scale: float) -> None:
    folder, chance = data / "national", random.Random(3)
    settings = config.load(folder / "spejl.toml")
    with open_store(settings.database) as store:
        table, count = store.db.table("addresses"), store.value("SELECT max(rowid) FROM addresses")
        sample = [
            row
            for rowid in chance.sample(range(1, count), SAMPLE)
            for row in table.rows_where("rowid = ?", [rowid])
        ]
        ids = [address["id"] for address in sample]
        say(f"An address by id, of {count:,}", latencies(partial(_by_id, store), ids))
        say(
            "A row's history", latencies(lambda id_: feed.history(store, "dar_adresse", [id_]), ids)
        )
        say("An address's history, from its inputs", latencies(partial(history, store), ids[:50]))
        say("Status", latencies(lambda _: report(settings, datetime.now(UTC)), range(100)))

        typed = [a["label"][: chance.randint(1, len(a["label"]))] for a in sample]
        say(
            "Search, a label typed to a random length",
            latencies(lambda t: search(store, t, 20), typed),
        )
        points = [(chance.gauss(a["lat"], 0.002), chance.gauss(a["lon"], 0.004)) for a in sample]
        say("Near, some 200 m from an address", latencies(lambda p: near(store, *p, 10), points))
        anywhere = [(chance.uniform(54.7, 57.5), chance.uniform(8.2, 12.5)) for _ in range(500)]
        say("Near, anywhere in the country", latencies(lambda p: near(store, *p, 10), anywhere))
        loaded = str(log.end_of(store, 1))
    for command in (
        ["--help"],
        ["status"],
        ["search", typed[0]],
        ["near", "55.4", "10.4"],
        ["history", "addresses", ids[0]],
        ["events", "--stream", "dar_postnummer"],
        ["events", "--stream", "addresses"],
        ["as-of", "addresses", loaded],
    ):
        seconds = statistics.median(_to_first_line(folder, command) for _ in range(5))
        say(f"spejl {' '.join(command):.40}, to its first line", f"{seconds:.2f} s")


def _to_first_line(folder: Path, command: list[str]) -> float:
    started = time.perf_counter()
    with subprocess.Popen([SPEJL, *command], cwd=folder, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        seconds = time.perf_counter() - started
        process.kill()
    return seconds


def area(data: Path, scale: float) -> None:
    """Three of the 98 municipalities, which have 3% of the addresses."""
    with _configuration(data, scale) as configuration:
        folder = fresh(data / "area", f"{configuration}\nmunicipalities = [101, 102, 103]")
        first, day = run(folder, "sync", "--to", 1), run(folder, "sync", "--to", 2)
    with open_store(folder / "spejl.db") as store:
        count = store.value("SELECT count(*) FROM addresses")
    size = (folder / "spejl.db").stat().st_size
    say(
        f"A first load of {count:,} addresses",
        f"{first.seconds / 60:.1f} min, {first.peak_mb:.0f} MB",
    )
    say("File size, and a day's delta", f"{size / 1e9:.2f} GB, {day.seconds:.1f} s")
    shutil.rmtree(folder)


def replication(data: Path, scale: float) -> None:
    """Each entity's whole extract over HTTP, at the first txid, so that the deltas are undone."""
    cache(data / "national")
    command = [SPEJL, "serve", "--listen", "127.0.0.1:0"]
    options = {"cwd": data / "national", "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as server, ExitStack() as ending:
        ending.callback(server.terminate)
        url = re.search(r"http://[\d.:]+", server.stderr.readline())[0] + "/replikering"
        txid = requests.get(f"{url}/transaktioner?per_side=1").json()[0]["txid"]
        all_rows, all_started, peak = 0, time.perf_counter(), 0
        for entity in requests.get(f"{url}/datamodel").json():
            rows, started = 1, time.perf_counter()
            query = {"entitet": entity, "txid": txid, "ndjson": ""}
            plain = {"Accept-Encoding": "identity"}
            for piece in requests.get(
                f"{url}/udtraek", query, headers=plain, stream=True
            ).iter_content(1 << 20):
                rows += piece.count(b"\n")
                peak = max(peak, resident_bytes(server.pid)) if rows % 50 == 0 else peak
            say(f"{entity}, {rows:,} rows", f"{rows / (time.perf_counter() - started):,.0f}/s")
            all_rows, peak = all_rows + rows, max(peak, resident_bytes(server.pid))
        rate = all_rows / (time.perf_counter() - all_started)
        say("All four, and the server's peak memory", f"{rate:,.0f}/s, {peak / 1e6:.0f} MB")


def upkeep(data: Path, scale: float) -> None:
    folder = data / "national"
    for command in ["verify"], ["backup", "copy.db"]:
        done = run(folder, *command)
        say(f"spejl {command[0]}", f"{done.seconds / 60:.1f} min, {done.peak_mb:.0f} MB")
    (folder / "copy.db").unlink()


def _by_id(store: Store, id_: str) -> object:
    return store.execute("SELECT * FROM addresses WHERE id = ?", [id_]).fetchone()
