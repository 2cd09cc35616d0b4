"""`match` on the national file: in one process, as one command, and on a large CSV file."""

import csv
import random
import resource
import statistics
import time
from pathlib import Path
from typing import Any

from bench.measure import fresh, run, say
from store.addresses.match.matcher import Matcher
from store.addresses.rows import Address
from store.open import open_store
from tests.support.respelling import WAYS, respelled

ROWS, IN_PROCESS = 1_000_000, 10_000
FORMS = (
    "{postcode} {city} {street} {number} {unit}",
    "Demo Prøve {street} {number} {unit} {postcode} {city}",
    "{number} {street}, {unit}, {city}, {postcode}, Denmark",
    "{street} {number} (bagdøren), {postcode} {city}, {unit}, tlf. 20304050",
)


def main(data: Path, scale: float) -> None:
    database, chance = data / "national" / "spejl.db", random.Random(3)
    with open_store(database) as store, store.read():
        count = store.value("SELECT max(rowid) FROM addresses")
        sample = [
            Address._make(row)._asdict()
            for rowid in chance.choices(range(1, count), k=int(ROWS * scale))
            for row in store.execute("SELECT * FROM addresses WHERE rowid = ?", [rowid])
        ]
        few = sample[:IN_PROCESS]
        for name, texts in {
            "labels": [address["label"] for address in few],
            "respelled in one way": [_respelled(address, 1, chance) for address in few],
            "respelled in three ways": [_respelled(address, 3, chance) for address in few],
            "reordered, with names and remarks": [_reordered(address, chance) for address in few],
        }.items():
            _measure(name, Matcher(store), texts, few)

    folder = fresh(data / "matching", f'database = "{database}"')
    texts = [_respelled(address, 1, chance) for address in sample]
    with (folder / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([text] for text in ["Adresse", *texts])
    before = _children_seconds()
    done = run(folder, "match", "--csv", "rows.csv", "--column", "Adresse")
    say(
        f"match --csv, {len(texts):,} rows respelled in one way",
        f"{len(texts) / done.seconds:,.0f}/s, {len(texts) / (_children_seconds() - before):,.0f}"
        f" a CPU second, {done.peak_mb:.0f} MB",
    )
    seconds = [run(folder, "match", text).seconds for text in texts[:30]]
    say("One match command", f"median {statistics.median(seconds):.2f} s, most {max(seconds):.2f}")


def _measure(name: str, matcher: Matcher, texts: list[str], meant: list[dict[str, Any]]) -> None:
    started = time.process_time()
    found = [matcher.match(text) for text in texts]
    rate = len(texts) / (time.process_time() - started)
    graded = [
        (match.is_sure, bool(match.address and match.address.id == address["id"]))
        for match, address in zip(found, meant, strict=True)
    ]
    say(
        f"Match, {name}",
        f"{rate:,.0f}/s, {statistics.mean(is_right for _, is_right in graded):.1%} right,"
        f" {graded.count((True, True)) / len(graded):.1%} also sure,"
        f" {graded.count((True, False))} wrong though sure",
    )


def _respelled(address: dict[str, Any], ways: int, chance: random.Random) -> str:
    return str(respelled(address, chance.sample(WAYS, ways), chance))


def _reordered(address: dict[str, Any], chance: random.Random) -> str:
    unit = f"{address['floor']}. {address['door'] or ''}" if address["floor"] else ""
    return chance.choice(FORMS).format(**address, unit=unit)


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
