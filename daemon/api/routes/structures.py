"""An address in DAWA's three structures. Members are in DAWA's order, which CSV readers rely on."""

from collections.abc import Callable
from typing import Any

from daemon.api.routes.members import Json, Member, coded, each, link, plain, segment, structure
from daemon.api.routing import Call
from store.addresses.rows import Address, label
from store.dawa import places
from store.dawa.catalogue import Item
from store.dawa.listing import AddressDetails
from store.dawa.surroundings import surroundings
from store.register.geometry import to_degrees
from store.register.reader import Dates, PointDetails
from store.register.status import TO_DAR

_NAME = "vejkode vejnavn adresseringsvejnavn husnr{unit} supplerendebynavn postnr postnrnavn"
_START = f"{_NAME} stormodtagerpostnr stormodtagerpostnrnavn kommunekode"
_POINT = """kommunenavn ejerlavkode ejerlavnavn matrikelnr esrejendomsnr etrs89koordinat_øst
    etrs89koordinat_nord wgs84koordinat_bredde wgs84koordinat_længde nøjagtighed kilde
    tekniskstandard tekstretning"""
_GRID = "ddkn_m100 ddkn_km1 ddkn_km10"
_DISTRICTS = """sognekode sognenavn politikredskode politikredsnavn retskredskode retskredsnavn
    opstillingskredskode opstillingskredsnavn"""
_PARCEL = "jordstykke_ejerlavkode jordstykke_matrikelnr jordstykke_esrejendomsnr"
_ROAD_POINT = "vejpunkt_id vejpunkt_kilde vejpunkt_nøjagtighed vejpunkt_tekniskstandard"
_POLLS = "afstemningsområdenummer afstemningsområdenavn"
_PARISH_POLLS = "menighedsrådsafstemningsområdenummer menighedsrådsafstemningsområdenavn"
_LINKS = "brofast supplerendebynavn_dagi_id navngivenvej_id"
_REGIONS = """storkredsnummer storkredsnavn valglandsdelsbogstav valglandsdelsnavn landsdelsnuts3
    landsdelsnavn"""
_CSV_END = f"""højde adgangspunktid {_ROAD_POINT} vejpunkt_x vejpunkt_y {_POLLS} {_LINKS}
    {_PARISH_POLLS} vejpunkt_ændret ikrafttrædelse nedlagt"""
_MEMBERS = {
    ("entrance", "mini"): f"id status darstatus {_START} x y href betegnelse",
    ("dwelling", "mini"): f"id status darstatus {_START} adgangsadresseid x y href betegnelse",
    ("entrance", "flad"): f"""id status darstatus oprettet ændret {_START} {_POINT}
        adressepunktændringsdato {_GRID} regionskode regionsnavn {_PARCEL} jordstykke_ejerlavnavn
        højde adgangspunktid {_ROAD_POINT} vejpunkt_x vejpunkt_y {_DISTRICTS} {_PARISH_POLLS} zone
        {_POLLS} {_LINKS} vejpunkt_ændret ikrafttrædelse nedlagt {_REGIONS} betegnelse kvh""",
    ("dwelling", "flad"): f"""id status darstatus oprettet ændret ikrafttrædelse nedlagt {_START}
        {_POINT} {_GRID} adressepunktændringsdato adgangsadresseid adgangsadresse_status
        adgangsadresse_darstatus adgangsadresse_oprettet adgangsadresse_ændret
        adgangsadresse_ikrafttrædelse adgangsadresse_nedlagt regionskode regionsnavn
        jordstykke_ejerlavnavn {_PARCEL} højde adgangspunktid vejpunkt_x vejpunkt_y {_ROAD_POINT}
        vejpunkt_ændret {_DISTRICTS} zone {_POLLS} {_PARISH_POLLS} {_LINKS} {_REGIONS} kvhx kvh
        betegnelse""",
    ("entrance", "csv"): f"""id status oprettet ændret {_START} {_POINT} adressepunktændringsdato
        {_GRID} regionskode regionsnavn jordstykke_ejerlavnavn kvh {_DISTRICTS} zone {_PARCEL}
        {_CSV_END} darstatus {_REGIONS} betegnelse""",
    ("dwelling", "csv"): f"""id status oprettet ændret {_START} {_POINT} {_GRID}
        adressepunktændringsdato adgangsadresseid adgangsadresse_status adgangsadresse_oprettet
        adgangsadresse_ændret regionskode regionsnavn jordstykke_ejerlavnavn kvhx {_DISTRICTS} zone
        {_PARCEL} kvh {_CSV_END} adgangsadresse_ikrafttrædelse adgangsadresse_nedlagt
        adgangsadresse_darstatus darstatus {_REGIONS} betegnelse""",
}
MEMBERS = {
    key: names.format(unit=" etage dør" if key[0] == "dwelling" else "").split()
    for key, names in _MEMBERS.items()
}
_AREAS = structure(
    "sogn region landsdel retskreds politikreds opstillingskreds afstemningsområde storkreds"
    " valglandsdel zone",
    {
        "landsdel": link("/landsdele/{landsdelsnuts3}", "nuts3=landsdelsnuts3 navn=landsdelsnavn"),
        "politikreds": coded("/politikredse", "politikreds"),
        "opstillingskreds": coded("/opstillingskredse", "opstillingskreds"),
        "afstemningsområde": link(
            "/afstemningsomraader/{+afstemningsområdekommune}/{afstemningsområdenummer}",
            "nummer=afstemningsområdenummer navn=afstemningsområdenavn",
        ),
    },
)
_FLAT_AREAS = structure(f"regionskode regionsnavn zone {_DISTRICTS} {_POLLS} {_REGIONS}")
_FLAT_PARCEL = structure(
    " ".join(
        f"{name} jordstykke_{name}={name}"
        for name in ("ejerlavkode", "ejerlavnavn", "matrikelnr", "esrejendomsnr")
    ),
    {"esrejendomsnr": lambda *_: "0"},
)
_SETTLEMENTS = each(
    "bebyggelser", link("/bebyggelser/{id}", "id kode=bebyggelseskode type navn href")
)
_MOST_AREAS_KEPT = 8000


def structure_of(call: Call) -> str:
    asked = call.values.get("struktur", "mini" if call.values.get("autocomplete") else None)
    if call.format.name == "csv":
        return "mini" if asked == "mini" else "flad"
    return str(asked or ("flad" if call.format.is_geojson else "nestet"))


def feature(properties: Json, coordinates: list[Any] | None = None) -> Json:
    geometry = coordinates and {"type": "Point", "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def street_href(base: str, name: str) -> str:
    return f"{base}/vejnavne{segment(name)}"


def road_href(base: str, municipality: str, code: str) -> str:
    return f"{base}/vejstykker/{municipality.lstrip('0') or 0}/{code.lstrip('0') or 0}"


def postcode_link(base: str, number: str, name: str | None) -> Json:
    return {"href": f"{base}/postnumre/{number}", "nr": number, "navn": name}


def municipality_link(call: Call, code: str) -> Json:
    known = places.municipalities(call.register).get(code)
    return {"href": f"{call.base}/kommuner/{code}", "kode": code, "navn": known and known.name}


def position(call: Call, a: Address) -> list[Any] | None:
    if a.x is None:
        return None
    return [plain(a.x), plain(a.y)] if call.format.srid == 25832 else [a.lon, a.lat]


class Writer:
    """Turns entrances or dwellings into JSON, in the structure and format of one request."""

    def __init__(self, call: Call, entrances: bool) -> None:
        self._call, self._base, self._entrances = call, call.base, entrances
        self._in_metres = call.format.srid == 25832
        self._kind = "entrance" if entrances else "dwelling"
        self._path = f"{call.base}/{'adgangsadresser' if entrances else 'adresser'}/"
        self._structure = structure_of(call)
        self.is_full = self._structure != "mini"
        self.columns = MEMBERS[self._kind, "csv" if self.is_full else "mini"]

    def __call__(self, found: AddressDetails) -> Json:
        write: Callable[[AddressDetails], Json] = self._nested
        if self._structure != "nestet":
            write = self._flat if self.is_full else self._mini
        if not self._call.format.is_geojson:
            return write(found)
        if self._call.values.get("geometri") == "vejpunkt":
            return feature(write(found), self._road_position(found.entrance.road_point))
        return feature(write(found), position(self._call, found.address))

    def brief(self, found: AddressDetails) -> Json:
        """What an autocompletion has."""
        a = found.address
        x, y = position(self._call, a) or (None, None)
        members = {
            "id": a.id,
            "status": found.status,
            "darstatus": TO_DAR.get(found.status),
            "vejkode": a.road_code,
            "vejnavn": a.street,
            "adresseringsvejnavn": found.entrance.short_name,
            "husnr": a.number,
            "etage": a.floor,
            "dør": a.door,
            "supplerendebynavn": a.locality,
            "postnr": a.postcode,
            "postnrnavn": a.city,
            "stormodtagerpostnr": None,
            "stormodtagerpostnrnavn": None,
            "kommunekode": a.municipality_code,
            "adgangsadresseid": a.access_id,
            "x": x,
            "y": y,
            "href": self._path + a.id,
        }
        if self._entrances:
            del members["etage"], members["dør"], members["adgangsadresseid"]
        return members

    def _mini(self, found: AddressDetails) -> Json:
        members = self.brief(found)
        members["betegnelse"] = found.address.label
        return members

    def _flat(self, found: AddressDetails) -> Json:
        a, entrance = found.address, found.entrance
        point, road_point, times = entrance.point, entrance.road_point, _history(entrance.dates)
        road_x, road_y = self._road_position(road_point) or (None, None)
        code, here = a.municipality_code, surroundings(self._call.register, found)
        known = {
            **self._mini(found),
            **self._areas(_FLAT_AREAS, here),
            **(_FLAT_PARCEL(self._call, here) if here["matrikelnr"] else {}),
            **(times if self._entrances else _history(found.dates)),
            **{f"adgangsadresse_{name}": time for name, time in times.items()},
            **{f"ddkn_{name}": cell for name, cell in (_grid(a) or {}).items()},
            "adgangsadresse_status": entrance.status,
            "adgangsadresse_darstatus": TO_DAR.get(entrance.status),
            "kommunenavn": code and municipality_link(self._call, code)["navn"],
            "etrs89koordinat_øst": plain(a.x),
            "etrs89koordinat_nord": plain(a.y),
            "wgs84koordinat_bredde": a.lat,
            "wgs84koordinat_længde": a.lon,
            "nøjagtighed": point.accuracy,
            "kilde": point.source,
            "tekniskstandard": point.standard,
            "tekstretning": plain(entrance.direction),
            "adressepunktændringsdato": point.changed,
            "adgangspunktid": point.id,
            "vejpunkt_id": road_point.id,
            "vejpunkt_x": road_x,
            "vejpunkt_y": road_y,
            "vejpunkt_kilde": road_point.source,
            "vejpunkt_nøjagtighed": road_point.accuracy,
            "vejpunkt_tekniskstandard": road_point.standard,
            "vejpunkt_ændret": road_point.changed,
            "supplerendebynavn_dagi_id": entrance.locality_id,
            "navngivenvej_id": entrance.road_id,
            "kvh": _kvh(a),
            "kvhx": _kvhx(a),
        }
        return {name: known.get(name) for name in MEMBERS[self._kind, "flad"]}

    def _nested(self, found: AddressDetails) -> Json:
        a = found.address
        if self._entrances:
            return self._nested_entrance(found, found.status)
        return {
            "id": a.id,
            "kvhx": _kvhx(a),
            "status": found.status,
            "darstatus": TO_DAR.get(found.status),
            "href": self._path + a.id,
            "historik": _history(found.dates),
            "etage": a.floor,
            "dør": a.door,
            "adressebetegnelse": a.label,
            "adgangsadresse": self._nested_entrance(found, found.entrance.status),
        }

    def _nested_entrance(self, found: AddressDetails, status: int | None) -> Json:
        a, entrance, here = found.address, found.entrance, surroundings(self._call.register, found)
        base, point, road_point = self._base, entrance.point, entrance.road_point
        code, road, locality = a.municipality_code, entrance.road_id, entrance.locality_id
        parcel = self._parcel(here)
        return {
            "href": f"{base}/adgangsadresser/{a.access_id}",
            "id": a.access_id,
            "adressebetegnelse": label(
                a.street, a.number, None, None, a.locality, a.postcode, a.city
            ),
            "kvh": _kvh(a),
            "status": status,
            "darstatus": TO_DAR.get(status),
            "vejstykke": {
                "href": code and a.road_code and road_href(base, code, a.road_code),
                "navn": a.street,
                "adresseringsnavn": entrance.short_name,
                "kode": a.road_code,
            },
            "husnr": a.number,
            "navngivenvej": road and {"href": f"{base}/navngivneveje/{road}", "id": road},
            "supplerendebynavn": a.locality,
            "supplerendebynavn2": locality
            and {"href": f"{base}/supplerendebynavne2/{locality}", "dagi_id": locality},
            "postnummer": a.postcode and postcode_link(base, a.postcode, a.city),
            "stormodtagerpostnummer": None,
            "kommune": code and municipality_link(self._call, code),
            "ejerlav": parcel and {"kode": here["ejerlavkode"], "navn": here["ejerlavnavn"]},
            "esrejendomsnr": parcel and parcel["esrejendomsnr"],
            "matrikelnr": parcel and parcel["matrikelnr"],
            "historik": _history(entrance.dates),
            "adgangspunkt": {
                "id": point.id,
                "koordinater": position(self._call, a),
                "højde": None,
                "nøjagtighed": point.accuracy,
                "kilde": point.source,
                "tekniskstandard": point.standard,
                "tekstretning": plain(entrance.direction),
                "ændret": point.changed,
            },
            "vejpunkt": {
                "id": road_point.id,
                "kilde": road_point.source,
                "nøjagtighed": road_point.accuracy,
                "tekniskstandard": road_point.standard,
                "koordinater": self._road_position(road_point),
                "ændret": road_point.changed,
            },
            "DDKN": _grid(a),
            **self._areas(_AREAS, here),
            "jordstykke": parcel,
            "bebyggelser": _SETTLEMENTS(self._call, here),
            "brofast": None,
        }

    def _parcel(self, here: Item) -> Json | None:
        code, number = here["parcel"]
        if number is None:
            return None
        district = {
            "kode": code,
            "navn": here["ejerlavnavn"],
            "href": f"{self._base}/ejerlav/{code}",
        }
        url = f"{self._base}/jordstykker/{code}{segment(number)}"
        return {"href": url, "ejerlav": district, "matrikelnr": number, "esrejendomsnr": "0"}

    def _areas(self, write: Member, here: Item) -> Json:
        """Neighbours have the same areas, so those members are written once for them all."""
        kept = self._call.register.cached(Writer, dict[Any, Json])
        if (members := kept.get(key := (write, self._base, here["areas"]))) is None:
            if len(kept) >= _MOST_AREAS_KEPT:
                kept.clear()
            members = kept[key] = write(self._call, here)
        return members

    def _road_position(self, point: PointDetails) -> list[Any] | None:
        if point.x is None or point.y is None:
            return None
        if self._in_metres:
            return [plain(point.x), plain(point.y)]
        return [round(degrees, 8) for degrees in to_degrees(point.x, point.y)]


def _history(times: Dates) -> Json:
    return {
        "oprettet": times.created,
        "ændret": times.changed,
        "ikrafttrædelse": times.in_force,
        "nedlagt": times.retired,
    }


def _grid(a: Address) -> Json | None:
    if a.x is None or a.y is None:
        return None
    east, north = int(a.x // 100), int(a.y // 100)
    return {
        "m100": f"100m_{north}_{east}",
        "km1": f"1km_{north // 10}_{east // 10}",
        "km10": f"10km_{north // 100}_{east // 100}",
    }


def _kvh(a: Address) -> str:
    return f"{a.municipality_code or '':0>4}{a.road_code or '':0>4}{a.number or '':_>4}"


def _kvhx(a: Address) -> str:
    return f"{_kvh(a)}{a.floor or '':_>3}{a.door or '':_>4}"
