"""Which of the addresses at a house number a reading means."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from store.addresses.match import reasons
from store.addresses.match.gazetteer import StreetName
from store.addresses.match.houses import Houses
from store.addresses.match.places import place_keys
from store.addresses.match.readings import Reading
from store.addresses.match.result import Hit
from store.addresses.text import units
from store.addresses.text.units import SIDES, Unit


class Choice(NamedTuple):
    """The addresses that a reading can mean, and the doubt among them."""

    hits: list[Hit]
    """The likeliest first."""
    doubt: str | None
    """Without one, the first hit is meant."""
    access_id: str | None = None
    fits: bool = False
    """The first hit agrees with the floor and the door."""
    way: int = 0
    """Which of the reading's numbers it is for."""


def choose(houses: Houses, streets: Sequence[StreetName], reading: Reading) -> Choice:
    """The addresses on these streets that fit the reading's number, floor and door."""
    choices = []
    for way, (number, unit) in enumerate(reading.numbers):
        choice = _at_number(houses, streets, reading, number, unit)._replace(way=way)
        # If 12 A is a house, the A is not also a door of 12.
        if choice.fits or (choice.doubt != reasons.NO_HOUSE and not number.isdecimal()):
            return choice
        choices.append(choice)
    if len(choices) > 1:  # the letter is neither a house's nor a door's
        way = int(reading.numbers[0][0].isdecimal())
        return Choice(choices[1 - way].hits, reasons.NO_HOUSE, way=way)
    return choices[0]


def _at_number(
    houses: Houses, streets: Sequence[StreetName], reading: Reading, number: str, unit: Unit
) -> Choice:
    unit = Unit() if houses.entrance else unit
    current, is_in_place = _in_place(houses.current(streets, number), reading)
    whole, partly = _fitting(current, unit)
    former: list[Hit] = []
    if not (whole and is_in_place):
        former, was_in_place = _in_place(houses.former(streets, number), reading)
        was_whole, was_partly = _fitting(former, unit)
        if was_whole and (was_in_place or not current):
            whole, is_in_place = was_whole, was_in_place
            # The flats that it was split into are no rivals of a whole former name.
            entrances = {hit.name.access_id for hit in whole}
            partly = (
                []
                if reading.place.scope
                else [h for h in partly if h.name.access_id not in entrances]
            )
        elif not current:
            partly, is_in_place = was_partly, was_in_place
    living = [hit for hit in whole if hit.state != "retired"]
    whole, partly = distinct(living or whole), distinct(partly)
    if not (whole or partly):  # the best guess has the floor or the door, at least
        current.sort(key=lambda hit: not {hit.name.floor, hit.name.door} & set(unit.parts))
    hits = distinct([*whole, *partly, *current, *former])
    if not hits:
        bare = houses.bare(streets, number)
        if len(bare) == 1:
            return Choice([], reasons.NO_DWELLING, bare[0].id)
        return Choice([], reasons.NO_HOUSE)
    if not is_in_place:
        return Choice(hits, reasons.PLACES_DISAGREE, fits=bool(whole or partly))
    meant = [*whole, *partly] or current or former
    standing = [hit for hit in meant if hit.state != "retired"] or current
    entrances = {hit.address.access_id for hit in standing}
    access_id = next(iter(entrances)) if len(entrances) == 1 else None
    doubt = _doubt(whole, partly, reading, unit)
    if not doubt and reading.mentions_unit and len(current) > 1 and not houses.entrance:
        doubt = None if len(unit.parts) > 1 else reasons.SEVERAL_FLATS
    return Choice(hits, doubt, access_id, bool(whole or partly))


def _doubt(whole: list[Hit], partly: list[Hit], reading: Reading, unit: Unit) -> str | None:
    meant = [*whole, *partly]
    if not meant:
        return reasons.NO_FLAT
    if len({(hit.name.street, hit.name.postcode, hit.name.locality) for hit in meant}) > 1:
        return reasons.SEVERAL_PLACES
    if len(whole) > 1:
        return reasons.SAME_NAME
    if whole:
        # "2." is proof of the flat with no door, on a floor with others, only in a full address.
        is_full = reading.place.is_postal and not reading.place.has_remark
        return reasons.SEVERAL_FLATS if partly and not is_full else None
    if len(partly) > 1:
        return reasons.SEVERAL_FLATS
    # A bare 3 is more likely a floor that does not exist than door 3 of some floor.
    is_floor = partly[0].name.floor == "".join(unit.parts)
    is_told = not unit.parts or is_floor or unit.names_door or unit.parts[0] in SIDES
    return None if is_told else reasons.NO_FLAT


def _fitting(hits: list[Hit], unit: Unit) -> tuple[list[Hit], list[Hit]]:
    if not hits:
        return [], []
    by_name = {hit.name: hit for hit in hits}
    whole, partly = units.fitting(by_name, unit)
    if unit.literal == ("0",) and not (whole or partly):  # an export's way to write no floor
        whole, partly = units.fitting(by_name, Unit())
    if not unit.parts and (unit.names_floor or unit.names_door):
        return [], []  # in "Kirkevej 2. sal" the house number is missing
    return [by_name[name] for name in whole], [by_name[name] for name in partly]


def _in_place(hits: list[Hit], reading: Reading) -> tuple[list[Hit], bool]:
    """The hits that best fit the named town and locality, and whether they do fit.

    With a postcode, a locality only tells apart addresses that are otherwise the same.
    """
    names = reading.place.names
    if not (names and hits) or (reading.postcode and len(hits) == 1):
        return hits, True
    scores = [
        sum(not names.isdisjoint(place_keys(name)) for name in (hit.name.city, hit.name.locality))
        for hit in hits
    ]
    most = max(scores)
    best = [hit for hit, score in zip(hits, scores, strict=True) if score == most]
    return best, bool(most or reading.postcode)


def distinct(hits: Iterable[Hit]) -> list[Hit]:
    found: dict[str, Hit] = {}
    for hit in hits:
        found.setdefault(hit.address.id, hit)
    return list(found.values())
