"""A made-up country whose rows are as wide and varied as the real register's."""

import gzip
import hashlib
import random
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

# The real register, at scale 1.
ADDRESSES, ENTRANCES, ROADS, POSTCODES, LOCALITIES = 4_170_000, 2_700_000, 110_000, 1_090, 6_500

_STEMS = [
    "Skov",
    "Kirke",
    "Mølle",
    "Birke",
    "Enge",
    "Strand",
    "Bakke",
    "Stations",
    "Skole",
    "Sønder",
    "Nørre",
    "Øster",
    "Vester",
    "Ege",
    "Bøge",
    "Lærke",
    "Rosen",
    "Mose",
    "Kær",
    "Høj",
    "Dal",
    "Å",
    "Sø",
    "Havne",
    "Park",
    "Linde",
    "Elme",
    "Fasan",
    "Solsorte",
    "Kløver",
    "Hassel",
    "Gran",
    "Ring",
    "Industri",
    "Præste",
    "Smede",
    "Kilde",
    "Tofte",
    "Vinkel",
    "Sol",
    "Mark",
    "Ager",
    "Hede",
    "Lyng",
    "Klit",
    "Fjord",
    "Borg",
    "Torne",
    "Pile",
    "Æble",
    "Kastanie",
    "Ahorn",
    "Drossel",
    "Svane",
    "Viol",
    "Tjørne",
    "Hylde",
    "Bro",
    "Holm",
    "Lund",
    "Bjerg",
    "Sten",
    "Ny",
    "Hav",
]
_MIDDLES = [
    "gårds",
    "bjerg",
    "lund",
    "holm",
    "bæk",
    "skov",
    "mark",
    "rup",
    "sted",
    "lev",
    "by",
    "høj",
    "dals",
    "toft",
    "næs",
    "vig",
    "bo",
    "ager",
]
_ENDINGS = [
    "vej",
    "gade",
    "vænget",
    "parken",
    "stræde",
    "stien",
    "bakken",
    "haven",
    "toften",
    "engen",
    "lunden",
]
_FRONTS = ["", "Gammel ", "Søndre ", "Nordre ", "Lille ", "Store ", "Sankt ", "Gl. "]
_FLATS = [(floor, door) for floor in ("st", *"123456789") for door in ("tv", "mf", "th")]


class Town(NamedTuple):
    postcode: str
    name: str
    x: float
    y: float


class Road(NamedTuple):
    number: int
    name: str
    town: int
    municipality: str
    code: str
    locality: int | None
    x: float
    y: float


class Entrance(NamedTuple):
    number: int
    road: Road
    text: str
    x: float
    y: float
    flats: list[tuple[str | None, str | None]]


def made_up_id(kind: str, number: object) -> str:
    """Ids in no order, as the register's are."""
    h = hashlib.md5(f"{kind}{number}".encode()).hexdigest()
    return f"{h[:8]}-{h[8:12]}-{h[12:16]}-{h[16:20]}-{h[20:]}"


def made_up_time(number: int) -> str:
    n = number * 2654435761
    day = f"{2000 + n % 25}-{1 + n % 12:02}-{1 + n % 28:02}"
    return f"{day}T{n % 24:02}:{n % 59:02}:{n % 53:02}.{n % 997:03}"


def real_street_names() -> list[str]:
    """None without the samples. Short names are the common ones, so they come first."""
    file = Path(__file__).resolve().parents[2] / "shared/data/streets/streetnames.txt.gz"
    names = gzip.decompress(file.read_bytes()).decode().splitlines() if file.exists() else []
    return sorted(filter(None, names), key=lambda name: (len(name) // 4, made_up_id("", name)))


class Country:
    def __init__(self, scale: float, *, is_lifelike: bool = False) -> None:
        chance, self.is_lifelike = random.Random(1), is_lifelike
        street_names = real_street_names() if is_lifelike else []
        self.entrance_count = int(ENTRANCES * scale)
        places = [stem + middle for middle, stem in product(_MIDDLES, _STEMS)]
        self.towns = [
            Town(
                str(1000 + 8 * n),
                places[n],
                chance.uniform(45e4, 72e4),
                chance.uniform(606e4, 638e4),
            )
            for n in range(max(2, min(POSTCODES, int(POSTCODES * scale))))
        ]
        self.localities = [
            chance.choice(_FRONTS[:6]) + chance.choice(places)
            for _ in range(int(LOCALITIES * scale) + 1)
        ]
        parts = product(_FRONTS, ["", *_MIDDLES], _ENDINGS, _STEMS)
        names = street_names or ["".join((f, s, m, e)) for f, m, e, s in parts]
        self.roads: list[Road] = []
        taken: set[tuple[str, int]] = set()
        while len(self.roads) < max(10, ROADS * scale):
            # A few names are in hundreds of towns, and most in one. Some towns are far larger.
            name = names[int(len(names) * chance.random() ** 2.2)]
            town = int(len(self.towns) * chance.random() ** 1.5)
            if (name, town) not in taken:
                taken.add((name, town))
                self.roads.append(self._road(name, town, chance))

    def _road(self, name: str, town: int, chance: random.Random) -> Road:
        number, centre = len(self.roads), self.towns[town]
        locality = (town * 6 + chance.randrange(6)) % len(self.localities)
        codes = f"{101 + number % 98:04}", f"{number // 98 + 1:04}"
        where = chance.gauss(centre.x, 2000), chance.gauss(centre.y, 2000)
        return Road(number, name, town, *codes, locality if chance.random() < 0.4 else None, *where)

    def entrances(self) -> Iterator[Entrance]:
        """The same ones at every call. A tenth of them have flats."""
        chance, next_number = random.Random(2), [1] * len(self.roads)
        for number in range(self.entrance_count):
            road = self.roads[int(len(self.roads) * chance.random() ** 1.3)]
            house = next_number[road.number]
            next_number[road.number] += 1
            text = f"{(house - 1) % 999 + 1}{'' if house < 1000 else 'B'}"
            flats = _FLATS[: chance.randint(2, 11)] if chance.random() < 0.099 else [(None, None)]
            x, y = road.x + 9 * house + chance.random(), road.y + 25 * (house % 2) + chance.random()
            yield Entrance(number, road, text, round(x, 2), round(y, 2), flats)
