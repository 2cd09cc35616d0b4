"""`spejl serve` on made-up boundaries, parcels and places, with addresses spread among them."""

import asyncio
import os
import random
import statistics
import threading
import time
from collections.abc import Iterator
from http.client import HTTPConnection
from pathlib import Path

import msgspec
import shapely

from bench import geodata_files
from bench.api import CROWD, WARM_UP, cache, fetch, load, server
from bench.geodata_files import BOX, PARCELS, municipality_code, write_files
from bench.measure import file_reply, fresh, run, say, served
from daemon.demo.loopback import Reply, Request
from store.register.geometry import to_degrees
from store.tables import Row
from tests.support.datafordeler import KEY, Simulator, made_up_rows, row

ENTRANCES, SETTLEMENTS, REQUESTS = 200_000, 30_000, 5000
_SIDE = 33
POSTCODES = _SIDE**2
_BOUNDARIES = "/kommuner?format=geojson"


def _id(number: int) -> str:
    return f"{number * 2654435761 % 2**32:08x}-0000-4000-8000-{number:012x}"


def _spot(dice: random.Random) -> tuple[float, float]:
    """Away from the ragged coast."""
    west, south, east, north = BOX
    return dice.uniform(west + 5000, east - 5000), dice.uniform(south + 5000, north - 5000)


def _dar(scale: float) -> dict[str, list[Row]]:
    dice, rows = random.Random(1), made_up_rows()
    rows |= {"Adresse": [], "Husnummer": [], "Adressepunkt": []}
    rows["Postnummer"] = [
        row(f"p{n}", postnr=str(2000 + n), navn=f"By {n}") for n in range(POSTCODES)
    ]
    for n in range(int(ENTRANCES * scale)):
        (x, y), id_ = _spot(dice), _id(n)
        east, north = (x - BOX[0]) / (BOX[2] - BOX[0]), (y - BOX[1]) / (BOX[3] - BOX[1])
        town = int(north * _SIDE) * _SIDE + int(east * _SIDE)
        references = dict.fromkeys(("sogneinddeling", "afstemningsområde"), str(town))
        references |= {"navngivenVej": "v1", "postnummer": f"p{town}"}
        references |= dict.fromkeys(("adgangspunkt", "vejpunkt"), id_)
        references["kommuneinddeling"] = str(389_000 + int(municipality_code(x, y)))
        references["jordstykke"] = str(1_000_000 + dice.randrange(int(PARCELS * scale)))
        rows["Husnummer"].append(row(id_, husnummertekst=str(n % 999 + 1), **references))
        rows["Adressepunkt"].append(row(id_, status="8", position=f"POINT ({x:.2f} {y:.2f})"))
        rows["Adresse"].append(row(id_, husnummer=id_))
    return rows


def _others(scale: float) -> Iterator[tuple[str, str, list[Row]]]:
    """The layers and places that an address refers to, besides those of `geodata_files`."""
    towns = [
        (n, wkt) for n, _, _, wkt in geodata_files.tiles(POSTCODES, max(300, int(1000 * scale)))
    ]
    whole = shapely.box(*BOX).wkt
    layers = {
        "Postnummerinddeling": [
            row(n, navn=f"By {n}", postnummer=str(2000 + n), geometri=wkt) for n, wkt in towns
        ],
        "Sogneinddeling": [
            row(n, navn=f"Sogn {n}", sognekode=str(7000 + n), geometri=wkt) for n, wkt in towns
        ],
        "Afstemningsomraade": [
            row(n, navn=f"Skole {n}", afstemningsomraadenummer=str(n), geometri=wkt)
            | {"kommuneLokalid": "389101", "opstillingskredsLokalid": "1"}
            for n, wkt in towns
        ],
    }
    for entity, fields in {
        "Opstillingskreds": {"opstillingskredsnummer": "1", "storkredsLokalid": "1"},
        "Storkreds": {"storkredsnummer": "1", "valglandsdelLokalid": "1"},
        "Valglandsdel": {"valglandsdelsbogstav": "A"},
        "Politikreds": {"myndighedskode": "1460"},
        "Retskreds": {"myndighedskode": "1101"},
    }.items():
        layers[entity] = [row("1", navn=entity, geometri=whole, **fields)]
    yield from (("DAGI", entity, rows) for entity, rows in layers.items())
    places, names = [], []
    for n, _, _, wkt in geodata_files.tiles(int(SETTLEMENTS * scale), 40):
        places.append(row(_id(n), objectid=str(n), bebyggelsestype="by", geometri=wkt))
        name = {"skrivemaade": f"By {n}", "brugsprioritet": "primær", "navnestatus": "officielt"}
        names.append({"objectid": str(n), "navngivetSted_objectid": str(n), **name})
    yield from (("DS", "Bebyggelse", places), ("DS", "Stednavn", names))


def _loaded(data: Path, scale: float) -> Path:
    os.environ["SPEJL_DATAFORDELER_API_KEY"] = KEY
    simulator, paths = Simulator(), {}
    simulator.publish(1, _dar(scale), total=True)
    for register, entity, rows in _others(scale):
        simulator.add(entity, rows, 1, total=True, register=register, typeOfData="Current")
    for folder in (write_files(data, scale, register) for register in ("DAGI", "MAT")):
        for entry in msgspec.json.decode((folder / "listing.json").read_bytes()):
            simulator.listed.append(entry)
            paths[entry["fileName"]] = folder / entry["fileName"]

    def respond(request: Request) -> Reply:
        path = paths.get(request.get("Filename"))
        return file_reply(path) if path else simulator(request)

    with served(respond) as url:
        settings = f'[datafordeler]\nurl = "{url}/FileDownloads"\nregisters = ["DAGI", "MAT", "DS"]'
        run(folder := fresh(data / "api-areas", settings), "sync")
    return folder


def main(data: Path, scale: float) -> None:
    measure(_loaded(data, scale), scale)


def measure(folder: Path, scale: float) -> None:
    dice = random.Random(2)

    def reverse(name: str) -> list[str]:
        points = (to_degrees(*_spot(dice)) for _ in range(WARM_UP + REQUESTS))
        return [f"/{name}/reverse?x={x:.7f}&y={y:.7f}" for x, y in points]

    ids = (_id(dice.randrange(int(ENTRANCES * scale))) for _ in range(WARM_UP + REQUESTS))
    work = {f"/{name}/reverse": reverse(name) for name in ("kommuner", "postnumre", "jordstykker")}
    work["/adresser/ID, nested, with its areas"] = addresses = [f"/adresser/{id_}" for id_ in ids]
    cache(folder)
    with server(folder, 1) as (pid, port):
        for name, paths in work.items():
            asyncio.run(fetch(port, paths[:WARM_UP], 1))
            alone, crowded = (
                load(pid, port, paths[WARM_UP + n :: 2], c) for n, c in enumerate((1, CROWD))
            )
            say(name, f"one client: {alone}; {CROWD} at once: {crowded}")
        # Each area is read once after a batch, and there are more of them than requests so far.
        others = [f"/adresser/{_id(n)}" for n in range(int(ENTRANCES * scale))]
        dice.shuffle(others)
        asyncio.run(fetch(port, others[: len(others) // 3], CROWD))
        say("The same, once the areas are known", str(load(pid, port, others[-REQUESTS:], CROWD)))
        download = threading.Thread(target=_download, args=[port])
        download.start()
        waits = []
        while download.is_alive():
            waits += asyncio.run(fetch(port, dice.sample(addresses, 20), 1))
        figure = f"median {statistics.median(waits) * 1000:.1f} ms, most {max(waits) * 1000:.0f} ms"
        say("An address, meanwhile", figure)
        _download(port, "/regioner?format=geojson")
        status = Path(f"/proc/{pid}/status").read_text()
        say("Peak memory", f"{int(status.partition('VmHWM:')[2].split()[0]) / 1e3:.0f} MB")


def _download(port: int, path: str = _BOUNDARIES) -> None:
    connection, started = HTTPConnection("127.0.0.1", port), time.perf_counter()
    connection.request("GET", path)
    reply, first, size = connection.getresponse(), time.perf_counter() - started, 0
    while piece := reply.read(1 << 20):
        size += len(piece)
    assert reply.status == 200
    seconds = time.perf_counter() - started
    say(path, f"first byte in {first:.2f} s, and {size / 1e6:.0f} MB in {seconds:.1f} s")
