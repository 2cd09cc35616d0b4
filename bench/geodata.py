"""DAGI's and MAT's shares of a first load, each beside a DAR of four addresses."""

import os
import random
import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from bench.geodata_files import BOX, write_files
from bench.measure import file_reply, fresh, run, say, served
from daemon.demo.loopback import Reply, Request
from store.geodata.shapes import containing
from store.open import open_store
from tests.support.datafordeler import KEY, Simulator, made_up_rows

LOOK_UPS = 3000


@contextmanager
def service(data: Path, scale: float, *registers: str) -> Iterator[str]:
    """The URL of a server with these registers' generated files, and a DAR of four addresses."""
    os.environ["SPEJL_DATAFORDELER_API_KEY"] = KEY
    simulator, paths = Simulator(), {}
    simulator.publish(1, made_up_rows(), total=True)
    for folder in (write_files(data, scale, register) for register in registers):
        listing = msgspec.json.decode((folder / "listing.json").read_bytes())
        simulator.listed += listing
        paths |= {entry["fileName"]: folder / entry["fileName"] for entry in listing}

    def respond(request: Request) -> Reply:
        path = paths.get(request.get("Filename"))
        return file_reply(path) if path else simulator(request)

    with served(respond) as url:
        yield f"{url}/FileDownloads"


def load(data: Path, scale: float, *, register: str, layer: str) -> None:
    with service(data, scale, register) as url:
        settings = f'[datafordeler]\nurl = "{url}"\nregisters = ["{register}"]'
        folder = fresh(data / register.lower(), settings)
        before = _processor_seconds()
        first = run(folder, "sync")
        spent = _processor_seconds() - before
    say(f"{register}'s first load", f"{first.seconds:.0f} s, and {spent:.0f} s of processor time")
    say("Peak memory", f"{first.peak_mb:.0f} MB")
    size = (folder / "spejl.db").stat().st_size
    say("File size, and peak disk use", f"{size / 1e9:.2f} GB, {first.peak_disk_mb / 1e3:.2f} GB")
    dice = random.Random(1)
    points = [(dice.uniform(*BOX[::2]), dice.uniform(*BOX[1::2])) for _ in range(LOOK_UPS)]
    with open_store(folder / "spejl.db") as store:
        started = time.process_time()
        found = sum(len(containing(store, layer, x, y)) for x, y in points)
        rate = LOOK_UPS / (time.process_time() - started)
    if not 0.95 * LOOK_UPS < found <= LOOK_UPS:
        raise SystemExit(f"{found} of {LOOK_UPS} points were found in {layer}")
    say(f"Points looked up in {layer}", f"{rate:,.0f} per CPU-second")


def _processor_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
