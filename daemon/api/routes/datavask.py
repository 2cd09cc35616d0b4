"""`/datavask`: our `match`, in DAWA's shapes."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from rapidfuzz.distance import Levenshtein

from daemon.api.parameters import Parameter
from daemon.api.routes.members import Json
from daemon.api.routing import Call, One, Reply, Route, Routes
from store.addresses.match.matcher import Matcher
from store.addresses.match.result import Hit, Typed
from store.addresses.search import Searcher
from store.addresses.text.spelling import bare
from store.dawa import listing, past
from store.register.status import LIVE
from store.register.versions import Version

MOST_RESULTS = 30
_GUESSES = 5

routes = Routes()


def _wash(entrances: bool, call: Call) -> Reply:
    text = call.values["betegnelse"]
    found = call.register.cached_reader(Matcher).match(text, entrances, MOST_RESULTS - 1)
    hits = [found.hit, *found.alternatives] if found.hit else _guesses(call, text, entrances)
    is_sure = found.is_sure or found.is_beyond_doubt
    if not is_sure and hits and all(hit.name.number != found.typed.number for hit in hits):
        street = hits[0].name.street
        if gone := past.renumbered_after_retiring(call.register, found.typed, street, entrances):
            hits, is_sure = [gone], True
    results = [_result(call, hit, found.typed, entrances) for hit in hits[: 1 if is_sure else None]]
    category = "C"
    if is_sure:
        washed = results[0]["vaskeresultat"]
        category = "B" if washed["afstand"] or washed["ukendtetokens"] else "A"
    return One({"kategori": category, "resultater": results})


def _guesses(call: Call, text: str, entrances: bool) -> Sequence[Hit]:
    """Some addresses for a text with no match. DAWA's clients count on there being a first."""
    register = call.register
    searcher = Searcher(register.store, memory=register.memory, entrances=entrances)
    addresses = [hit.address for hit in islice(searcher.nearest(text), _GUESSES)] or [
        found.address for found in listing.listed(register, listing.Filter(entrances), False, 0, 1)
    ]
    return [Hit(address, address, "current") for address in addresses]


def _result(call: Call, hit: Hit, typed: Typed, entrances: bool) -> Json:
    matched, today = past.then_and_now(call.register, hit, entrances)
    href = f"{call.base}/{'adgangsadresser' if entrances else 'adresser'}/{today.id}"
    now = _version(today, today, entrances)
    if now["status"] in LIVE:  # a link to a retired one would be a 404
        now["href"] = href
    return {
        "adresse": now if matched is today else _version(matched, today, entrances),
        "aktueladresse": now,
        "vaskeresultat": _differences(matched, typed, entrances),
    }


def _version(version: Version, today: Version, entrances: bool) -> Json:
    own = {"adgangsadresseid": version.access_id, "etage": version.floor, "dør": version.door}
    return {
        "id": version.id,
        "vejnavn": version.street,
        "adresseringsvejnavn": version.short_name,
        "husnr": version.number,
        "supplerendebynavn": version.locality,
        "postnr": version.postcode,
        "postnrnavn": version.city,
        "status": today.status,
        "virkningstart": version.start,
        "virkningslut": version.end,
        **({} if entrances else own),
    }


def _differences(version: Version, typed: Typed, entrances: bool) -> Json:
    names = filter(None, [version.street, version.short_name])
    street = min(names, key=lambda name: _edits(name, typed.street), default=None)
    unit = {"etage": (version.floor, typed.floor), "dør": (version.door, typed.door)}
    parts = {
        "vejnavn": (street, typed.street),
        "husnr": (version.number, typed.number),
        **({} if entrances else unit),
        "supplerendebynavn": (typed.locality and version.locality, typed.locality),
        "postnr": (version.postcode, typed.postcode),
        "postnrnavn": (version.city, typed.city),
    }
    compared = {name: pair for name, pair in parts.items() if pair[0]}
    edits = {name: _edits(*compared[name]) for name in sorted(compared, key=unit.__contains__)}
    spare = [written for name, (_, written) in (parts | unit).items() if name not in compared]
    return {
        "variant": {name: own for name, (own, _) in parts.items()},
        "afstand": sum(edits.values()),
        "forskelle": edits,
        "parsetadresse": {name: written or "" for name, (_, written) in compared.items()},
        "ukendtetokens": [*filter(None, spare), *typed.unknown],
        "anvendtstormodtagerpostnummer": None,
    }


def _edits(own: str | None, written: str | None) -> int:
    own, written = own or "", written or ""
    if own == written or bare(own).lstrip("0") == bare(written).lstrip("0"):
        return 0
    return Levenshtein.distance(own.lower(), written.lower())


for _path, _entrances in ("adresser", False), ("adgangsadresser", True):
    routes.append(
        Route(
            f"/datavask/{_path}",
            partial(_wash, _entrances),
            {"betegnelse": Parameter("The address, as someone wrote it.", required=True)},
            cache="public, max-age=172800",
            about="What a text means: A is exact, B sure and C a guess.",
            quick_seconds=1,  # the matcher reads all street names once, when it needs them
        )
    )
