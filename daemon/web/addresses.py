"""Finding an address, and one address with its history, its surroundings and its bills."""

from starlette.responses import PlainTextResponse, Response

from daemon.web import maps
from daemon.web.page_request import Notice, PageRequest
from store import log
from store.addresses.rows import ADDRESSES, addresses_by_id, in_street_order
from store.addresses.search import find, past
from store.addresses.search.streets import alphabetical
from store.addresses.table.history import history
from store.addresses.table.moments import timeline
from store.bills.reports import browsing
from store.bills.reports.browsing import BillSearch
from store.geodata import address_facts
from store.listing import PAGE, Listing, bills_by_address
from store.register import active_reader

_RESULTS, _COUNTED, _MOST_RESULTS = 20, 200, 2000


def search(request: PageRequest) -> Response:
    """The search for an address, with its results. With no text, the addresses that have bills."""
    store, text = request.store, request.get("q").strip()
    if not store.exists(ADDRESSES.name):
        cause = "Name a source in spejl.toml, and `spejl sync` or the daemon loads the register."
        raise Notice(200, "There are no addresses yet", cause)
    with store.read():
        if not text:
            return _with_bills(request)
        limit = min(request.count("limit") or _RESULTS, _MOST_RESULTS)
        found = find(store, text, limit)
    more = len(found) == limit and min(limit * 10, _MOST_RESULTS)
    return request.render("addresses", text=text, found=found, more=more)


def count(request: PageRequest) -> Response:
    """How many addresses a text finds. The page asks afterwards, so that the hits do not wait."""
    most = min(max(request.count("shown"), _COUNTED), _MOST_RESULTS)
    with request.store.read():
        total = len(find(request.store, request.get("q").strip(), most + 1))
    return PlainTextResponse(f"of {total:,}" if total <= most else f"of more than {most:,}")


def _with_bills(request: PageRequest) -> Response:
    bills, page = bills_by_address(request.store), request.page_number
    hits = [hit for id_ in bills for hit in past.by_id(request.store, id_)]
    hits.sort(
        key=lambda hit: (
            alphabetical(hit.address.street or ""),
            hit.address.postcode or "",
            in_street_order(hit.address),
        )
    )
    listing = Listing.out_of(hits[(page - 1) * PAGE : page * PAGE], page, len(hits))
    return request.render("addresses", found=listing.rows, listing=listing, bills=bills)


def show(request: PageRequest) -> Response:
    """One address, with its history, what the other registers say of it, and its bills."""
    store, id_ = request.store, request.get("id").lower()
    with store.read():
        events = history(store, id_) if store.exists(ADDRESSES.name) else []
        current = addresses_by_id(store, [id_]).get(id_)
        if not (current or events):
            raise Notice(404, "There is no such address", "The register has never had this id.")
        address = current or events[-1].data | {"status": "retired"}
        # One that was retired before the first load has no place, but its entrance may have.
        at_entrance = past.by_id(store, address["access_id"] or "")
        place = address if address["x"] or not at_entrance else at_entrance[0].address._asdict()
        known = active_reader(store, log.streams(store)).municipalities()
        return request.render(
            "address",
            address=address,
            place=place,
            municipality={each.code: each.name for each in known}.get(place["municipality_code"]),
            areas=address_facts.areas(store, address["access_id"]),
            buildings=address_facts.buildings(store, id_),
            maps=place["x"] and maps.around(store, place["x"], place["y"], address["access_id"]),
            frame=(maps.WIDTH, maps.HEIGHT),
            timeline=timeline(store, id_, events)[::-1],
            listing=browsing.bills(store, BillSearch(address_id=id_), request.page_number),
        )
