"""`/historik`: every name that a dwelling or an entrance has had."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from daemon.api.parameters import PAGING, paged
from daemon.api.routes import filters
from daemon.api.routes.members import Json
from daemon.api.routing import Call, Many, Reply, Route, Routes
from store.dawa import past

_COLUMNS = (
    *("id", "status", "adgangspunktstatus", "kommunekode", "vejkode", "vejnavn", "husnr"),
    *("supplerendebynavn", "postnr", "postnrnavn", "virkningstart", "virkningslut"),
    *("adgangsadresseid", "etage", "dør"),
)

routes = Routes()


def _history(entrances: bool, call: Call) -> Reply:
    columns = _COLUMNS[:-3] if entrances else _COLUMNS
    return Many(paged(_rows(call, entrances, columns), call.values), columns)


def _rows(call: Call, entrances: bool, columns: tuple[str, ...]) -> Iterator[Json]:
    register, wanted = call.register, filters.filter_of(call.register, call.values, entrances)
    wanted = replace(wanted, with_retired=True, with_incomplete=True)
    for address in past.ever(register, wanted):
        for v in past.versions(register, address, entrances):
            values = (
                *(v.id, v.status, v.entrance_status),
                *(*past.codes(register, v, address), v.street, v.number, v.locality, v.postcode),
                *(v.city, v.start, v.end, v.access_id, v.floor, v.door),
            )
            row = dict(zip(columns, values, strict=False))
            if all(row[n] in call.values.get(n, [row[n]]) for n in ("postnr", "kommunekode")):
                yield row


for _path, _entrances in ("adresser", False), ("adgangsadresser", True):
    _names = ["id", "postnr", "kommunekode", *([] if _entrances else ["adgangsadresseid"])]
    routes.append(
        Route(
            f"/historik/{_path}",
            partial(_history, _entrances),
            {name: filters.OF_DWELLINGS[name] for name in _names} | PAGING,
            ("json", "csv"),
            about="Each version of each, the oldest first.",
        )
    )
