"""The made-up country as DAWA's two largest entities, in files."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import msgspec

from bench.country import Country, made_up_id, made_up_time
from store.extracts.sorter import Sorter
from store.tables import Row

ENTITIES = "adresse", "adgangsadresse"


def _times(number: int) -> Row:
    created = made_up_time(number)
    return {"oprettet": created, "ændret": made_up_time(number + 1), "ikrafttrædelsesdato": created}


def _addresses(country: Country) -> Iterator[Row]:
    for entrance in country.entrances():
        for floor, door in entrance.flats:
            yield {
                "id": made_up_id("adresse", (entrance.number, floor, door)),
                "status": 1,
                **_times(entrance.number),
                "adgangsadresseid": made_up_id("husnummer", entrance.number),
                "etage": floor,
                "dør": door,
                **dict.fromkeys(("kilde", "esdhreference", "journalnummer")),
            }


def _entrances(country: Country) -> Iterator[Row]:
    for number, road, text, x, y, _ in country.entrances():
        locality = None if road.locality is None else country.localities[road.locality]
        yield {
            "id": made_up_id("husnummer", number),
            "status": 1,
            **_times(number),
            "kommunekode": road.municipality,
            "vejkode": road.code,
            "husnr": text,
            "supplerendebynavn": locality,
            "postnr": country.towns[road.town].postcode,
            "ejerlavkode": 60_000 + road.number,
            "matrikelnr": f"{number % 97}{'abcdefg'[number % 7]}",
            "etrs89koordinat_øst": x,
            "etrs89koordinat_nord": y,
            "nøjagtighed": "A",
            "kilde": 5,
            "tekniskstandard": "TD",
            "tekstretning": number % 40_000 / 100,
            "adressepunktændringsdato": made_up_time(number + 2),
            "højde": number % 900 / 10,
            "adgangspunktid": made_up_id("punkt", number),
            "supplerendebynavn_dagi_id": locality and str(680_000 + (road.locality or 0)),
            "vejpunkt_id": made_up_id("vejpunkt", number),
            "navngivenvej_id": made_up_id("vej", road.number),
            **dict.fromkeys(("esrejendomsnr", "husnummerkilde", "esdhreference", "journalnummer")),
        }


def model() -> Row:
    kinds = {int: "integer", float: "real"}
    samples = (next(rows(Country(0.001))) for rows in (_addresses, _entrances))
    return {
        entity: {
            "key": ["id"],
            "attributes": [
                {"name": n, "type": kinds.get(type(v), "string")} for n, v in row.items()
            ],
        }
        for entity, row in zip(ENTITIES, samples, strict=True)
    }


def write_extracts(folder: Path, scale: float, *, in_order: bool) -> Path:
    """An NDJSON file and a JSON array for each entity. They are kept for the next run."""
    folder = folder / f"dawa-{scale:g}-{'sorted' if in_order else 'random'}"
    if not (folder / "done").exists():
        folder.mkdir(parents=True, exist_ok=True)
        country = Country(scale)
        for entity, rows in zip(ENTITIES, (_addresses, _entrances), strict=True):
            with (
                closing(Sorter[tuple[str, bytes]](folder)) as sorter,
                (folder / f"{entity}.ndjson").open("wb") as file,
            ):
                sorter.add(
                    (row["id"] if in_order else "", msgspec.json.encode(row))
                    for row in rows(country)
                )
                file.writelines(line + b"\n" for _, line in sorter)
            with (folder / f"{entity}.ndjson").open("rb") as lines:
                write_array(folder / f"{entity}.json", map(bytes.rstrip, lines))
        (folder / "done").touch()
    return folder


def write_array(path: Path, items: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.write(b"[")
        file.writelines(b"," + item if number else item for number, item in enumerate(items))
        file.write(b"]")
