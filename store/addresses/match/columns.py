"""Matching an address whose parts have a column each."""

import re
from collections.abc import Sequence
from typing import Literal, get_args

from store.addresses.match import reasons
from store.addresses.match.matcher import Matcher
from store.addresses.match.result import Match
from store.addresses.text.spelling import bare, tokens
from store.errors import StoreError

Part = Literal["floor", "door"]
Role = Part | None

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("etage", "etg", "sal", "floor", "etagebetegnelse"), "floor"),
    **dict.fromkeys(
        ("doer", "dor", "side", "sidedoer", "door", "doerbetegnelse", "lejlighed", "lejl"), "door"
    ),
}
_STREET = re.compile(
    "(leverings|faktura|kunde|post|fuld|full|street)?(adresse|address)(linje|line)?[12]?"
    "|vej|vejnavn|gade|gadenavn|street|streetname"
)
_HOUSE_NUMBER = re.compile("(hus|house|vej|street)(nr|nummer|no|number)")
_ANY_NUMBER = re.compile("nr|nummer|number")
_LETTER = re.compile("(hus)?bogstav|litra")
_PLACE = re.compile(
    "postnr|postnummer|postcode|postalcode|zip|zipcode|postnrby|postnrogby|postdistrikt|postnrnavn"
    "|by|bynavn|postby|city|town|supplerendebynavn|stednavn|locality"
)
_EMPTY = frozenset(("null", "none", "nan", "n/a", "#n/a", "\\n", "-"))
# A spreadsheet may write a house number as 4.0, and a postcode as 9.998.
_FORMATTED_NUMBER = re.compile(r"\A([0-9]{1,4})(?:[., \xa0]([0-9]{3}))?(?:[.,]00?)?\Z")
_LETTER_APART = re.compile(r"^([^,]*,? [0-9]+), ([A-Za-z])(?=,|$)")
_NUMBER = re.compile(r"[0-9]{1,3}(?![0-9])")
_NUMBER_AFTER_WORD = re.compile(rf"[^\W\d]\W*{_NUMBER.pattern}")
_BARE_NUMBER = re.compile(r"([0-9]{1,3})\.?")


def role_of(header: str) -> Role:
    """Whether a column's name says that it holds the floor or the door, and not both."""
    roles = {_ROLES[word] for word in tokens(header) if word in _ROLES}
    return roles.pop() if len(roles) == 1 else None


def address_columns(row: Sequence[str]) -> list[int]:
    """If the row is a header with the usual names, the places of the address's columns."""
    names = ["".join(tokens(name)) for name in row]
    streets = _where(_STREET, names)
    # A delivery address beside an invoice address leaves it open which is wanted.
    if len({re.sub("(linje|line)?[12]?$", "", names[place]) for place in streets}) > 1:
        raise StoreError(
            f"several columns may hold the address: {', '.join(row[p] for p in streets)};"
            " choose with --column"
        )
    if not streets:
        return []
    floors, doors = ([p for p, n in enumerate(names) if _ROLES.get(n) == r] for r in get_args(Part))
    # In front of the street, Nr is the customer's number, unless nothing else is the house's.
    numbers = _where(_HOUSE_NUMBER, names) or [
        place
        for place in _where(_ANY_NUMBER, names)
        if place > streets[0] or ((floors or doors) and not names[streets[0]].endswith("adresse"))
    ]
    letters, places = _where(_LETTER, names), _where(_PLACE, names)
    return [*streets, *numbers[-1:], *letters, *floors, *doors, *places]


def _where(pattern: re.Pattern[str], names: list[str]) -> list[int]:
    return [place for place, name in enumerate(names) if pattern.fullmatch(name)]


def match_columns(matcher: Matcher, cells: Sequence[str], roles: Sequence[Role]) -> Match:
    """Match the address that a row's cells make. `roles` tell which are the floor and the door."""
    if len(cells) == 1:
        return matcher.match(cells[0], alternatives=0)
    cells = ["" if c.lower() in _EMPTY else _FORMATTED_NUMBER.sub(r"\1\2", c) for c in cells]
    if not any(roles):
        roles = _roles_by_place(cells)
    said = [_with_role(cell, role) for cell, role in zip(cells, roles, strict=True)]
    found = matcher.match(_joined(said), alternatives=0)
    if found.address and _lacks_number(cells):
        return Match("uncertain", found.hit, reasons.NUMBER_UNCLEAR, typed=found.typed)
    if found.is_sure and found.address and bare(found.address.label or "") == bare(_joined(cells)):
        return found._replace(grade="exact")
    return found


def _joined(cells: Sequence[str]) -> str:
    # A house number's letter often has a column of its own.
    return _LETTER_APART.sub(r"\1\2", ", ".join(filter(None, cells)))


def _with_role(cell: str, role: Role) -> str:
    """The cell in words that cannot be taken for the other role."""
    if role == "door" and len(cell) == 1 and cell.isalpha() and cell.lower() not in "hv":
        return f"dør {cell}"
    if not (role and (number := _BARE_NUMBER.fullmatch(cell))):
        return cell
    if not int(number[1]):
        return "0" if role == "floor" else ""
    return f"{number[1]}. sal" if role == "floor" else f"dør {number[1]}"


def _roles_by_place(cells: Sequence[str]) -> list[Role]:
    """A lone number after the house number is a floor if the next cell is empty, else a door."""
    roles: list[Role] = [None] * len(cells)
    for place, cell in enumerate(cells):
        if _BARE_NUMBER.fullmatch(cell) and _NUMBER_AFTER_WORD.search(" ".join(cells[:place])):
            following = cells[place + 1] if place + 1 < len(cells) else "0000"
            if not following:
                roles[place] = "floor"
            elif not cells[place - 1] and len(following) > 3:
                roles[place] = "door"
            break
    return roles


def _lacks_number(cells: Sequence[str]) -> bool:
    """Where the house number is left empty, a floor or a door would pass for it."""
    return any(
        not cells[place - 1]
        and _NUMBER.match(cells[place])
        and not _NUMBER_AFTER_WORD.search(" ".join(cells[:place]))
        and any(cells[:place])
        for place in range(1, len(cells))
    )
