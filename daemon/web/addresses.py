"""Finding an address, and one address with its history and its bills."""

from typing import NamedTuple

from starlette.responses import Response

from daemon.web.page_request import Notice, PageRequest
from store import log
from store.addresses.rows import ADDRESSES, addresses_by_id, label, label_parts
from store.addresses.search import search as find
from store.addresses.table.history import history
from store.bills.reports import browsing
from store.bills.reports.browsing import BillSearch
from store.log.feed import Event
from store.projection.derived import Store
from store.register import active_reader
from store.tables import Row

_RESULTS = 20
_IMPLIED = "label", "lat", "lon"  # by the columns that they are made from


class Moment(NamedTuple):
    """One entry of an address's timeline. Each change is a column, its old value and its new."""

    at: str | None
    title: str
    label: str | None
    changes: list[tuple[str, object, object]]


def search(request: PageRequest) -> Response:
    """The search for an address, with its results."""
    store, text = request.store, request.get("q").strip()
    if not store.exists(ADDRESSES.name):
        cause = "Name a source in spejl.toml, and `spejl sync` or the daemon loads the register."
        raise Notice(200, "There are no addresses yet", cause)
    with store.read():
        found = find(store, text, _RESULTS) if text else browsing.addresses_with_bills(store, 20)
    return request.render("addresses", text=text, found=found, is_cut=len(found) == _RESULTS)


def show(request: PageRequest) -> Response:
    """One address, with its history and its bills."""
    store, id_ = request.store, request.get("id").lower()
    with store.read():
        events = history(store, id_) if store.exists(ADDRESSES.name) else []
        current = addresses_by_id(store, [id_]).get(id_)
        if not (current or events):
            raise Notice(404, "There is no such address", "The register has never had this id.")
        bills = browsing.bills(store, BillSearch(address_id=id_), request.page_number)
        timeline = _timeline(store, id_, events)
    return request.render(
        "address",
        address=current or events[-1].data | {"status": "retired"},
        timeline=timeline,
        listing=bills,
    )


def _timeline(store: Store, id_: str, events: list[Event]) -> list[Moment]:
    """The newest first."""
    moments, before = _before_first_load(store, id_, events), Row()
    for event in events:
        changes = [
            (name, before[name], value)
            for name, value in event.data.items()
            if before and name not in _IMPLIED and before[name] != value
        ]
        title = {"insert": "Added", "update": "Changed", "delete": "Retired"}[event.operation]
        if event is events[0] and (moments or not event.occurred_at):
            title = "First loaded"
        at = event.recorded_at if title == "First loaded" else event.occurred_at
        moments.append(Moment(at or event.recorded_at, title, event.data["label"], changes))
        before = {} if event.operation == "delete" else event.data
    return moments[::-1]


def _before_first_load(store: Store, id_: str, events: list[Event]) -> list[Moment]:
    """DAR tells what an address was called before spejl first saw it."""
    if not events:
        return []
    moments: list[Moment] = []
    told = {event.occurred_at for event in events if event.operation != "insert"}
    for version in active_reader(store, log.streams(store)).versions(id_, is_entrance=False):
        if version.start and (version.start >= events[0].recorded_at or version.start in told):
            break
        status = version.status.name.lower() if version.status else "unknown"
        title, name = f"In the register as {status}", label(*label_parts(version))
        if not moments or (moments[-1].title, moments[-1].label) != (title, name):
            moments.append(Moment(version.start, title, name, []))
    return moments
