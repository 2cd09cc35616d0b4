"""A made-up Danish town in DAWA's shapes. None of its streets, postcodes or addresses is real."""

import uuid

from daemon.demo.register import Json, MemoryRegister

Change = tuple[str, str, Json]

MUNICIPALITY = "0999"
POSTCODES = {"9997": "Spejlby", "9998": "Skinkøbing"}
STREETS = (
    "Spejlvej",
    "Genskæret",
    "Ekkoallé",
    "Gammel Glasgade",
    "Søndre Sølvstræde",
    "Tvillingstien",
)
HOUSES_PER_STREET = 12

_ENTITIES = {
    "postnummer": ("nr", "nr navn stormodtager:boolean"),
    "vejstykke": ("kommunekode kode", "kommunekode kode navn adresseringsnavn"),
    "adgangsadresse": (
        "id",
        "id:uuid status:integer kommunekode vejkode husnr supplerendebynavn postnr "
        "etrs89koordinat_øst:real etrs89koordinat_nord:real",
    ),
    "adresse": ("id", "id:uuid status:integer adgangsadresseid:uuid etage dør"),
}


def model() -> Json:
    def attribute(spec: str) -> Json:
        name, _, kind = spec.partition(":")
        return {"name": name, "type": kind or "string", "nullable": True}

    return {
        entity: {"key": key.split(), "attributes": [attribute(a) for a in attributes.split()]}
        for entity, (key, attributes) in _ENTITIES.items()
    }


def street(index: int, name: str) -> Json:
    code = f"{index + 1:04}"
    return {"kommunekode": MUNICIPALITY, "kode": code, "navn": name, "adresseringsnavn": name}


def entrance(index: int, number: int) -> Json:
    return {
        "id": _made_up_id(index, number),
        "status": 1,
        "kommunekode": MUNICIPALITY,
        "vejkode": f"{index + 1:04}",
        "husnr": str(number),
        "supplerendebynavn": None,
        "postnr": list(POSTCODES)[index % len(POSTCODES)],
        # In the Kattegat, where nobody lives.
        "etrs89koordinat_øst": 640000.5 + 20 * number,
        "etrs89koordinat_nord": 6310000.25 + 150 * index,
    }


def address(index: int, number: int, floor: str | None = None, door: str | None = None) -> Json:
    return {
        "id": _made_up_id(index, number, floor, door),
        "status": 1,
        "adgangsadresseid": _made_up_id(index, number),
        "etage": floor,
        "dør": door,
    }


def founded() -> MemoryRegister:
    changes: list[Change] = [
        ("postnummer", "insert", {"nr": nr, "navn": name, "stormodtager": False})
        for nr, name in POSTCODES.items()
    ]
    flats = [(floor, door) for floor in ("st", "1", "2") for door in ("tv", "th")]
    for index, name in enumerate(STREETS):
        changes.append(("vejstykke", "insert", street(index, name)))
        for number in range(1, HOUSES_PER_STREET + 1):
            changes.append(("adgangsadresse", "insert", entrance(index, number)))
            for floor, door in flats if number % 4 == 0 else [(None, None)]:
                changes.append(("adresse", "insert", address(index, number, floor, door)))
    register = MemoryRegister(model())
    register.commit(changes)
    return register


def later_changes() -> dict[str, list[Change]]:
    """What happens next, a transaction at a time."""
    house = address(0, 13)
    return {
        "A house is planned at Spejlvej 13": [
            ("adgangsadresse", "insert", entrance(0, 13)),
            ("adresse", "insert", house | {"status": 3}),
        ],
        "It is built, and two flats next door become one": [
            ("adresse", "delete", address(0, 12, "2", "th")),
            ("adresse", "update", address(0, 12, "2", "tv") | {"dør": None}),
            ("adresse", "update", house),
        ],
        "Spejlvej is renamed": [("vejstykke", "update", street(0, "Spejlets Allé"))],
    }


def _made_up_id(*parts: object) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"spejl demo {parts}"))
