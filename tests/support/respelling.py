"""Addresses as people write them. Each way takes an address's parts and changes some."""

import re

ABBREVIATED = {
    "Gammel": "Gl.",
    "Søndre": "Sdr.",
    "Nordre": "Ndr.",
    "Sankt": "Skt.",
    "Boulevard": "Blvd.",
}
EXPANDED = {"Gl.": "Gammel", "Gl": "Gammel", "Ndr": "Nordre"}
DOORS = {
    "th": ["TH.", "t.h.", "til højre"],
    "tv": ["TV.", "t.v.", "til venstre"],
    "mf": ["MF", "m.f."],
}
FLOORS = {"st": ["st", "ST.", "stuen"], "kl": ["kl", "KL.", "kælder"]}
LETTERS = "abcdefghijklmnoprstuvyæøå"


def digraphs(parts, chance):
    plain = str.maketrans(
        {"æ": "ae", "ø": "oe", "å": "aa", "Æ": "Ae", "Ø": "Oe", "Å": "Aa", "é": "e", "ü": "u"}
    )
    return {
        name: parts[name].translate(plain) for name in ("street", "locality", "city") if parts[name]
    }


def accents(parts, chance):
    return {"street": parts["street"].replace("Alle", "Allé")}


def one_typo(parts, chance):
    street = parts["street"]
    if not (places := [i for i in range(len(street) - 1) if street[i : i + 2].isalpha()]):
        return {}  # some names have no two letters in a row
    place = chance.choice(places)
    head, (one, two), tail = street[:place], street[place : place + 2], street[place + 2 :]
    letter = chance.choice(LETTERS)
    return {
        "street": head + chance.choice([two, two + one, letter + two, one + letter + two]) + tail
    }


def two_typos(parts, chance):
    once = parts | one_typo(parts, chance)
    return one_typo(once, chance) if len(parts["street"]) >= 8 else once


def abbreviations(parts, chance):
    words = parts["street"].split()
    return {"street": " ".join(ABBREVIATED.get(w) or EXPANDED.get(w) or w for w in words)}


def spaced_letter(parts, chance):
    return {
        "number": re.sub(
            r"([A-Z])", lambda m: f" {chance.choice([m[1], m[1].lower()])}", parts["number"]
        )
    }


def floor_and_door(parts, chance):
    floor, door = parts["floor"], parts["door"]
    floors = FLOORS.get(floor) or [floor, f"{floor}.", f"{floor}. sal"]
    written = chance.choice(floors) if floor else "", chance.choice(DOORS.get(door, [door or ""]))
    return {"unit": " ".join(written).strip()}


def no_postcode(parts, chance):
    return {"postcode": None}


def no_city(parts, chance):
    return {"city": None, "locality": None}


def no_commas(parts, chance):
    return {"comma": " "}


def addressee(parts, chance):
    return {"first": chance.choice(["c/o Firma 2000 ApS, ", "Demo Bageri\n", "C/O Demo Bageri "])}


WAYS = (
    *(abbreviations, digraphs, accents, one_typo, two_typos, spaced_letter, floor_and_door),
    *(no_postcode, no_city, no_commas, addressee),
)


def respelled(address, ways, chance):
    floor = f"{address['floor']}." if address["floor"] else ""
    parts = address | {
        "unit": f"{floor} {address['door'] or ''}".strip(),
        "comma": ", ",
        "first": "",
    }
    for way in sorted(ways, key=WAYS.index):
        if way is not one_typo or two_typos not in ways:
            parts |= way(parts, chance)
    town = " ".join(filter(None, (parts["postcode"], parts["city"])))
    lines = f"{parts['street']} {parts['number']}", parts["unit"], parts["locality"], town
    return parts["first"] + parts["comma"].join(filter(None, lines))
