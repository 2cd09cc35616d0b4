"""The made-up country as Datafordeleren's Temporal totals, and days of deltas."""

import hashlib
import random
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from bench.country import Country, Entrance, made_up_id, made_up_time
from daemon.sources.datafordeler.model import DAGI, DAR
from store.register.periods import EARLIER
from store.tables import Row

DELTAS = 5
DELTA_ROWS = 5000
_FORMER = {
    "Adresse": ("dørbetegnelse", "1"),
    "Husnummer": ("husnummertekst", "1X"),
    "NavngivenVej": ("vejnavn", "Forrige Vej"),
}
_TABLES = {entity.name: entity.table for entity in (*DAR.entities, DAGI.entities[0])}


def _row(entity: str, id_: str, number: int, **fields: Any) -> Row:
    time = f"{made_up_time(number)}+01:00"
    return dict.fromkeys(name for name in _TABLES[entity].columns if name != EARLIER) | {
        "id_lokalId": id_,
        "status": "3",
        "id_namespace": f"http://data.gov.dk/dar/{entity.lower()}",
        "registreringsaktør": "DAR",
        "virkningsaktør": "Kommune",
        "forretningshændelse": "2",
        "forretningsområde": "54.15.10.06",
        "forretningsproces": "0",
        **dict.fromkeys(("datafordelerOpdateringstid", "registreringFra", "virkningFra"), time),
        **fields,
    }


def _entrance_rows(country: Country, entity: str, entrance: Entrance) -> Iterator[Row]:
    number, road, text, x, y, flats = entrance
    town = country.towns[road.town]
    label = f"{road.name} {text}, {town.postcode} {town.name}"
    # In the samples, 98% of the entrances have the same id as their point.
    point = made_up_id("husnummer" if country.is_lifelike and number % 50 else "punkt", number)
    if entity == "Adresse":
        for floor, door in flats:
            id_, house = (
                made_up_id("adresse", (number, floor, door)),
                made_up_id("husnummer", number),
            )
            fields = {"etagebetegnelse": floor, "dørbetegnelse": door, "adressebetegnelse": label}
            yield _row(entity, id_, number, husnummer=house, **fields)
    elif entity == "Adressepunkt":
        for id_, shift in (point, 0), (made_up_id("vejpunkt", number), 7):
            yield _row(
                entity,
                id_,
                number,
                status="8",
                position=f"POINT ({x + shift:.2f} {y:.2f})",
                oprindelse_kilde="Adressemyn",
                oprindelse_nøjagtighedsklasse="A",
                oprindelse_registrering=f"{made_up_time(number + 1)}Z",
                oprindelse_tekniskStandard="TD",
            )
    else:
        districts = "sogneinddeling", "afstemningsområde", "menighedsrådsafstemningsområde"
        yield _row(
            entity,
            made_up_id("husnummer", number),
            number,
            husnummertekst=text,
            adgangsadressebetegnelse=label,
            navngivenVej=made_up_id("vej", road.number),
            postnummer=made_up_id("post", road.town),
            supplerendeBynavn=None if road.locality is None else made_up_id("by", road.locality),
            adgangspunkt=point,
            vejpunkt=made_up_id("vejpunkt", number),
            kommuneinddeling=f"38{road.municipality}",
            vejmidte=f"{road.municipality}-{road.code}",
            husnummerretning=f"POINT ({number % 997 / 997} {number % 991 / 991})",
            jordstykke=str(1_000_000 + number),
            geoDanmarkBygning=str(1_000_000_000 + number),
            adgangTilBygning=made_up_id("bygning", number),
            **dict.fromkeys(districts, str(700_000 + road.town)),
        )


def _current(country: Country, entity: str) -> Iterator[Row]:
    if entity in ("Adresse", "Adressepunkt", "Husnummer"):
        for entrance in country.entrances():
            yield from _entrance_rows(country, entity, entrance)
    elif entity == "Postnummer":
        for n, town in enumerate(country.towns):
            yield _row(entity, made_up_id("post", n), n, postnr=town.postcode, navn=town.name)
    elif entity == "SupplerendeBynavn":
        for n, name in enumerate(country.localities):
            yield _row(entity, made_up_id("by", n), n, navn=name)
    elif entity == "Kommuneinddeling":
        for n in range(101, 199):
            yield _row(entity, f"38{n:04}", n, kommunekode=f"{n:04}", navn=f"Kommune {n}")
    else:
        yield from _road_rows(country, entity)


def _road_rows(country: Country, entity: str) -> Iterator[Row]:
    for road in country.roads:
        n, id_ = road.number, made_up_id("vej", road.number)
        if entity == "NavngivenVej":
            line = ", ".join(f"{road.x + 7.3 * i:.2f} {road.y + i:.2f}" for i in range(n % 200 + 2))
            names = {"vejnavn": road.name, "vejadresseringsnavn": road.name[:20]}
            yield _row(
                entity, id_, n, vejnavnebeliggenhed_vejnavnelinje=f"LINESTRING ({line})", **names
            )
            continue
        fields = {
            "NavngivenVejKommunedel": {"kommune": road.municipality, "vejkode": road.code},
            "NavngivenVejPostnummer": {"postnummer": made_up_id("post", road.town)},
            "NavngivenVejSupplerendeBynavn": {"supplerendeBynavn": made_up_id("by", road.locality)},
        }
        yield _row(entity, made_up_id(entity, n), n, navngivenVej=id_, **fields[entity])


def _lifelike_total(country: Country, entity: str) -> Iterator[Row]:
    """3.3 periods for each object. Most differ in what is not kept, and a few in the name."""
    chance, (renamed, former) = random.Random(entity), _FORMER.get(entity, ("status", "2"))
    for row in _current(country, entity):
        yield row
        end = row["virkningFra"]
        for age in range(chance.choices(range(6), (12, 20, 26, 20, 14, 8))[0]):
            start = f"{1999 - age}{made_up_time(chance.getrandbits(20))[4:]}000Z"
            period = {"registreringFra": end, "virkningFra": start, "virkningTil": end}
            other = {renamed: former} if chance.random() < 0.02 else {"forretningsproces": "5"}
            yield row | period | other
            end = start


def _with_row_ids(rows: Iterable[Row]) -> Iterator[Row]:
    for number, row in enumerate(rows):
        yield row | {
            "datafordelerRowId": made_up_id("row", number),
            "datafordelerRowVersion": 1,
            "datafordelerRegisterImportSequenceNumber": number // 1000,
        }


def _lean_total(country: Country, entity: str) -> Iterator[Row]:
    """Every other object also has a period that has ended."""
    for number, row in enumerate(_current(country, entity)):
        yield row
        if number % 2:
            yield row | {"virkningFra": "1990-01-01T00:00:00Z", "virkningTil": row["virkningFra"]}


def _delta(country: Country, entity: str, day: int) -> Iterator[Row]:
    """Three rows for each edit: of addresses, house numbers and points, and of a few roads."""
    changes = {
        "Adresse": {"dørbetegnelse": str(day)},
        "Husnummer": {"husnummertekst": f"{day}Z"},
        "Adressepunkt": {"position": f"POINT (600000 {6_200_000 + day})"},
        "NavngivenVej": {"vejnavn": f"Omdøbt Vej {day}"},
    }
    if entity in changes:
        count, now = (
            6 if entity == "NavngivenVej" else DELTA_ROWS // 9 - 1,
            f"2026-01-{day:02}T00:00:00Z",
        )
        edited = list(islice(_current(country, entity), (day - 1) * count * 5, day * count * 5, 5))
        random.Random(day).shuffle(edited)
        for row in edited:
            yield row | {"registreringTil": now}
            yield row | {"registreringFra": now, "virkningTil": now}
            yield row | {"registreringFra": now, "virkningFra": now} | changes[entity]


def _write(folder: Path, entity: str, generation: int, rows: Iterable[Row], lean: bool) -> Row:
    register = "DAGI" if entity == "Kommuneinddeling" else "DAR"
    return write_file(folder, register, entity, generation, rows, lean)


def write_file(
    folder: Path,
    register: str,
    entity: str,
    generation: int,
    rows: Iterable[Row],
    lean: bool = False,
) -> Row:
    """Zip a total, which is generation 1, or a delta. Returns its entry in the listing."""
    total, path = generation == 1, folder / f"{register}_V4_{entity}_{generation}.zip"
    rows = iter(rows if lean else _with_row_ids(rows))
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
        archive.open(f"{path.stem}.json", "w", force_zip64=True) as member,
    ):
        opening = b"["
        while piece := list(islice(rows, 1000)):
            text = msgspec.json.encode(piece)
            member.write(opening + (text if lean else msgspec.json.format(text))[1:-1])
            opening = b","
        member.write(b"]" if opening == b"," else b"[]")
    with path.open("rb") as file:
        md5 = hashlib.file_digest(file, "md5").hexdigest()
    return {
        "fileName": path.name,
        "register": register,
        "entityName": entity,
        "typeOfDownload": "TotalDownload" if total else "DeltaDownload",
        "typeOfData": "Temporal" if total else "Bitemporal",
        "version": "4",
        "generationNumber": generation,
        "containedFileFormat": "json",
        "md5Hash": md5,
        "fileSizeInBytes": path.stat().st_size,
    }


def write_files(folder: Path, scale: float, *, lean: bool = False) -> Path:
    """Generation 1 is the totals. The files and their listing are kept for the next run.

    Lean files have fewer periods, no indents, no row ids, only made-up street names, and points
    whose ids are all their own.
    """
    folder = folder / f"dar-{scale:g}{'-lean' if lean else ''}"
    if not (folder / "listing.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        country = Country(scale, is_lifelike=not lean)
        total = _lean_total if lean else _lifelike_total
        listing = [_write(folder, entity, 1, total(country, entity), lean) for entity in _TABLES]
        listing += [
            _write(folder, entity.name, day, _delta(country, entity.name, day), lean)
            for day in range(2, DELTAS + 2)
            for entity in DAR.entities
        ]
        (folder / "listing.json").write_bytes(msgspec.json.encode(listing))
    return folder
