"""Made-up DAGI and MAT files of real size, as Datafordeleren would list them.

The country is a grid of municipalities with ragged borders. Landsdele and regions are groups of
them, so the three layers share their borders as the real ones do.
"""

import math
import random
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import msgspec
import numpy as np
import shapely

from bench.dar_files import write_file
from store.tables import Row

BOX = 440_000, 6_050_000, 737_000, 6_401_000
"""The least x and y, and the greatest."""
COLUMNS, ROWS = 11, 9
VERTICES, PARCELS, CADASTRAL_DISTRICTS = 4_000_000, 2_500_000, 9_000
_WIDTH, _HEIGHT = (BOX[2] - BOX[0]) / COLUMNS, (BOX[3] - BOX[1]) / ROWS
_BANDS = range(2), range(2, 4), range(4, 6), range(6, 8), range(8, 11)
_SINCE = "2020-01-01T00:00:00.000000Z"

_Cell = tuple[int, int]


def _row(register: str, id_: int, **fields: object) -> Row:
    period = {"registreringFra": _SINCE, "registreringTil": None}
    period |= {"virkningFra": _SINCE, "virkningTil": None}
    namespace = f"http://data.gov.dk/{register}"
    common = {"id_namespace": namespace, "id_lokalId": str(id_), **period}
    return common | {"datafordelerOpdateringstid": _SINCE} | fields


def _side(start: _Cell, end: _Cell, points: int) -> np.ndarray:
    """A ragged border between two corners of the grid, the same from either side."""
    if start > end:
        return _side(end, start, points)[::-1]
    along = np.linspace(0, 1, points + 1)
    walk = np.random.default_rng([*start, *end]).normal(0, 900 / math.sqrt(points), points + 1)
    across = walk.cumsum() * np.sin(along * math.pi)
    east, north = end[0] - start[0], end[1] - start[1]
    x = BOX[0] + (start[0] + east * along) * _WIDTH + north * across
    y = BOX[1] + (start[1] + north * along) * _HEIGHT + east * across
    return np.column_stack([x, y])


def _block(columns: range, rows: range, points: int) -> str:
    """The WKT of a rectangle of municipalities."""
    (west, east), (south, north) = (columns.start, columns.stop), (rows.start, rows.stop)
    corners = [
        *((x, south) for x in range(west, east)),
        *((east, y) for y in range(south, north)),
        *((x, north) for x in range(east, west, -1)),
        *((west, y) for y in range(north, south, -1)),
    ]
    sides = zip(corners, corners[1:] + corners[:1], strict=True)
    ring = np.concatenate([_side(start, end, points)[:-1] for start, end in sides])
    return shapely.to_wkt(shapely.force_3d(shapely.multipolygons([shapely.polygons(ring)])), 2)


def municipality_code(x: float, y: float) -> str:
    """The code of the municipality around a point that is not near a border."""
    return f"{101 + int((x - BOX[0]) // _WIDTH) * ROWS + int((y - BOX[1]) // _HEIGHT):04}"


def _dagi(scale: float) -> dict[str, Iterator[Row]]:
    """The three layers have 728 sides in all, and share the vertices among them."""
    points, cells = max(4, int(VERTICES * scale / 728)), product(range(COLUMNS), range(ROWS))

    def one(number: int) -> range:
        return range(number, number + 1)

    return {
        "Kommuneinddeling": (
            _row(
                "dagi",
                389_101 + n,
                navn=f"Kommune {n}",
                kommunekode=f"{101 + n:04}",
                regionLokalid=str(389_090 + min(x // 2, 4)),
                udenforKommuneinddeling=False,
                geometri=_block(one(x), one(y), points),
            )
            for n, (x, y) in enumerate(cells)
        ),
        "Landsdel": (
            _row(
                "dagi",
                218_500 + x,
                navn=f"Landsdel {x}",
                NUTS3vaerdi=f"DK0{x:02}",
                geometri=_block(one(x), range(ROWS), points),
            )
            for x in range(COLUMNS)
        ),
        "Regionsinddeling": (
            _row(
                "dagi",
                389_090 + n,
                navn=f"Region {n}",
                regionskode=str(1081 + n),
                geometri=_block(band, range(ROWS), points),
            )
            for n, band in enumerate(_BANDS)
        ),
    }


def tiles(count: int, corners: int) -> Iterator[tuple[int, float, float, str]]:
    """Numbered polygons that fill the country, with their middles, in no geographic order."""
    side = math.ceil(math.sqrt(count))
    width, height = (BOX[2] - BOX[0]) / side, (BOX[3] - BOX[1]) / side
    ring = shapely.get_coordinates(shapely.segmentize(shapely.box(0, 0, 1, 1), 4.01 / corners))
    order = np.random.default_rng(1).permutation(count)
    for numbers in np.array_split(order, max(1, count * corners // 200_000)):
        origins = np.column_stack([numbers % side * width, numbers // side * height]) + BOX[:2]
        texts = shapely.to_wkt(shapely.polygons(origins[:, None] + ring * (width, height)), 3)
        for number, (x, y), wkt in zip(numbers.tolist(), origins.tolist(), texts, strict=True):
            yield number, x + width / 2, y + height / 2, wkt


def _mat(scale: float) -> dict[str, Iterator[Row]]:
    """A parcel has 16 corners and a cadastral district 400."""
    parcels, districts = int(PARCELS * scale), max(1, int(CADASTRAL_DISTRICTS * scale))
    dice = random.Random(1)

    def row(id_: int, **fields: object) -> Row:
        case = {
            "senesteSagLokalId": str(dice.randrange(10**8)),
            "forretningshændelse": "Udstykning",
        }
        return _row("Matriklen", id_, status="Gældende", **case, **fields)

    return {
        "Ejerlav": (
            row(10_000 + n, ejerlavskode=10_000 + n, ejerlavsnavn=f"By {n}, Sogn", geometri=wkt)
            for n, _, _, wkt in tiles(districts, 400)
        ),
        "Jordstykke": (
            row(
                1_000_000 + n,
                matrikelnummer=f"{n // districts + 1}a",
                ejerlavLokalId=str(10_000 + n % districts),
                samletFastEjendomLokalId=str(5_000_000 + n),
                kommuneLokalId=municipality_code(x, y),
                sognLokalId=str(7000 + n % 2000),
                regionLokalId="1083",
                registreretAreal=dice.randrange(300, 90_000),
                arealberegningsmetode="Areal beregnet efter opmåling - o",
                vejareal=0,
                vejarealberegningsstatus="vejareal ikke beregnet",
                vandarealinkludering="ukendt",
                faelleslod=False,
            )
            for n, x, y, _ in tiles(parcels, 4)
        ),
        "Lodflade": (
            row(
                700_000_000 + n * 7919 % parcels, jordstykkeLokalId=str(1_000_000 + n), geometri=wkt
            )
            for n, _, _, wkt in tiles(parcels, 16)
        ),
        "SamletFastEjendom": (
            row(5_000_000 + n, BFEnummer=5_000_000 + n, landbrugsnotering=None, geometri=wkt)
            for n, _, _, wkt in tiles(parcels, 16)
        ),
    }


def write_files(folder: Path, scale: float, register: str) -> Path:
    """The totals of `DAGI` or `MAT` and their listing, which are kept for the next run."""
    folder = folder / f"{register.lower()}-{scale:g}"
    if not (folder / "listing.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        listing = [
            write_file(folder, register, entity, 1, rows) | {"typeOfData": "Current"}
            for entity, rows in {"DAGI": _dagi, "MAT": _mat}[register](scale).items()
        ]
        (folder / "listing.json").write_bytes(msgspec.json.encode(listing))
    return folder
