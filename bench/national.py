"""Datafordeleren's whole register: the first load, a day's delta, and queries on the result."""

import os
import random
import shutil
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import msgspec

from bench.dar_files import DELTA_ROWS, DELTAS, write_files
from bench.measure import file_reply, fresh, latencies, run, say, served
from daemon.common import config
from daemon.demo.loopback import Reply, Request
from daemon.status import report
from store.addresses.lookup.match import Matcher
from store.addresses.lookup.near import near
from store.addresses.lookup.search import search
from store.addresses.table.history import history
from store.log import feed
from store.open import open_store
from store.projection.derived import Store
from tests.support.respelling import WAYS, respelled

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


def _longest_wait_to_write(database: Path, is_done: Callable[[], bool]) -> float:
    """What a bill that is dropped during the load would have to wait."""
    longest = 0.0
    while time.sleep(2) or not is_done():
        with open_store(database, writable=True) as store:
            started = time.perf_counter()
            with store.write():
                longest = max(longest, time.perf_counter() - started)
    return longest


def load(data: Path, scale: float) -> None:
    os.environ["SPEJL_DATAFORDELER_API_KEY"] = "made up"
    files = write_files(data, scale)
    with served(partial(_respond, files)) as url:
        folder = fresh(data / "national", f'[datafordeler]\nurl = "{url}"')
        with ThreadPoolExecutor() as threads:
            loading = threads.submit(run, folder, "sync", "--to", 1)
            wait = _longest_wait_to_write(folder / "spejl.db", loading.done)
        first = loading.result()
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
        for ways in 1, 3:
            texts = [respelled(a, chance.sample(WAYS, ways), chance) for a in sample]
            started, matcher = time.perf_counter(), Matcher(store)
            found = list(map(matcher.match, texts))
            rate = len(texts) / (time.perf_counter() - started)
            right = [
                bool(m.address and m.address.id == id_) for m, id_ in zip(found, ids, strict=True)
            ]
            wrong = sum(m.is_sure and not ok for m, ok in zip(found, right, strict=True))
            figure = f"{rate:,.0f}/s, {statistics.mean(right):.1%} right, {wrong} wrong though sure"
            say(f"Match, each label respelled in {ways} of {len(WAYS)} ways", figure)
    for command in "--help", "status":
        seconds = statistics.median(run(folder, command).seconds for _ in range(9))
        say(f"spejl {command}", f"{seconds:.2f} s")


def _by_id(store: Store, id_: str) -> object:
    return store.execute("SELECT * FROM addresses WHERE id = ?", [id_]).fetchone()
