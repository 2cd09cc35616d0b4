"""A DAWA load against a floor: the same rows from a local file into plain tables, with no log."""

import shutil
import sqlite3
import statistics
import time
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from bench import dawa_rows
from bench.dawa_rows import ENTITIES, write_array, write_extracts
from bench.measure import Run, file_reply, fresh, run, run_beside_a_writer, say, served
from daemon.demo.loopback import Reply, Request

ROUNDS = 3
REWRITTEN = 1_000_000


def floor(rows: Path, folder: Path) -> tuple[float, int, int]:
    """Seconds, file size and rows."""
    database, count, model = fresh(folder, "") / "floor.db", 0, dawa_rows.model()
    started = time.perf_counter()
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("BEGIN")
        for entity in ENTITIES:
            names = [attribute["name"] for attribute in model[entity]["attributes"]]
            decode = msgspec.json.Decoder(msgspec.defstruct(entity, names, gc=False)).decode
            connection.execute(f"CREATE TABLE {entity} ({', '.join(names)}, PRIMARY KEY (id))")
            with (rows / f"{entity}.ndjson").open("rb") as lines:
                insert = f"INSERT INTO {entity} VALUES ({', '.join('?' * len(names))})"
                values = map(msgspec.structs.astuple, map(decode, lines))
                count += connection.executemany(insert, values).rowcount
        connection.commit()
    return time.perf_counter() - started, database.stat().st_size, count


def _respond(rows: Path, request: Request) -> Reply:
    latest = 2 if (rows / "events.json").exists() else 1
    endpoint, entity = request.path.rpartition("/")[2], request.get("entitet")
    if endpoint == "udtraek":
        return file_reply(rows / f"{entity}.json")
    if endpoint == "haendelser" and entity == "adresse":
        return file_reply(rows / "events.json")
    small: dict[str, Any] = {
        "senestetransaktion": {"txid": latest},
        "transaktioner": [{"txid": txid} for txid in range(1, latest + 1)],
        "haendelser": [],
    }
    return Reply([msgspec.json.encode(small[endpoint] if endpoint in small else dawa_rows.model())])


def _load(rows: Path, folder: Path, url: str) -> Run:
    (rows / "events.json").unlink(missing_ok=True)
    return run(fresh(folder, f'[dawa]\nurl = "{url}"\nentities = {list(ENTITIES)}'), "sync")


def _rewrite(rows: Path, folder: Path) -> None:
    with (rows / "adresse.ndjson").open("rb") as lines:
        changed = [line.replace(b'"status":1', b'"status":3') for line in islice(lines, REWRITTEN)]
    head = b'{"txid":2,"operation":"update","tidspunkt":"2026-01-01T00:00:00.000Z","sekvensnummer":'
    events = (b'%b%d,"data":%b}' % (head, n, line) for n, line in enumerate(changed, 1))
    write_array(rows / "events.json", events)
    sync, wait = run_beside_a_writer(folder, "sync")
    rate = f"{len(changed) / sync.seconds:,.0f} events/s, {sync.peak_mb:.0f} MB"
    say(f"One transaction that rewrites {len(changed):,} rows", rate)
    say("Longest wait for the write lock meanwhile", f"{wait:.1f} s")


def main(data: Path, scale: float) -> None:
    """`scale` is that of the larger loads. The comparison with the floor uses a tenth of it."""
    folder, rows = data / "work", write_extracts(data, scale / 10, in_order=True)
    with served(partial(_respond, rows)) as url:
        rounds = [(floor(rows, folder), _load(rows, folder, url)) for _ in range(ROUNDS)]
    _, floor_size, count = rounds[0][0]
    floor_seconds = statistics.median(each[0] for each, _ in rounds)
    seconds = statistics.median(load.seconds for _, load in rounds)
    size = (folder / "spejl.db").stat().st_size
    say(f"Floor, {count:,} rows", f"{floor_seconds:.1f} s, {floor_size / 1e6:.0f} MB")
    say(
        "First load",
        f"{seconds:.1f} s = {seconds / floor_seconds:.2f} x floor, {count / seconds:,.0f} rows/s",
    )
    say("File size", f"{size / 1e6:.0f} MB = {size / floor_size:.2f} x floor")
    say("Peak memory", f"{max(load.peak_mb for _, load in rounds):.0f} MB")
    say("Rebuild", f"{run(folder, 'rebuild').seconds / seconds:.2f} x first load")

    for in_order in True, False:
        rows = write_extracts(data, scale, in_order=in_order)
        with served(partial(_respond, rows)) as url:
            load = _load(rows, folder, url)
            figure = f"{load.seconds / 10 / seconds:.2f} x time per row, {load.peak_mb:.0f} MB"
            say(f"Ten times the rows, keys in {'' if in_order else 'random '}order", figure)
            if not in_order:
                _rewrite(rows, folder)
    shutil.rmtree(folder)
