"""Documents: listing them, showing one, typing one in, uploading, and parsing again."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import msgspec
from starlette.datastructures import UploadFile
from starlette.responses import Response, StreamingResponse

from daemon.inbox import listing, reparsing, reviewing
from daemon.inbox.deposit import deposit
from daemon.status import DAEMON_LOCK
from daemon.web import fields
from daemon.web.originals import DrawRequest, Original
from daemon.web.page_request import Notice, PageRequest
from parsers.document import MAX_BYTES, Scan
from store.bills import queries
from store.bills.documents import contents
from store.bills.reports import browsing
from store.bills.review.decisions import WrongFields, bill_state
from store.bills.tables import ENTERED
from store.errors import StoreError
from store.listing import Listing
from store.tables import Row

LARGEST_UPLOAD = 200_000_000
STATUSES = {
    "failed": "Failed",
    "review": "In doubt",
    "pending": "Waiting",
    "parsed": "Parsed",
    "settled": "Settled",
    "other": "No bill",
}

_USUAL_FIELDS = "supplier_name", "bill_number", "account_number", "currency", "tax", "due_date"
_INCOMPLETE = re.compile("is (?:empty|cut short|damaged)")
_PATIENCE = 0.1  # seconds that a page waits for its original, which otherwise follows it


def show_all(request: PageRequest) -> Response:
    """The list of documents."""
    status = request.get("status") if request.get("status") in STATUSES else ""
    found, counts, is_running = Listing([]), {}, False
    if request.has_database:
        found = browsing.documents(request.store, status, request.get("q"), request.page_number)
        counts = queries.standing_counts(request.store)
        is_running = request.store.locks.is_held(DAEMON_LOCK)
    return request.render(
        "documents",
        listing=found,
        counts=counts,
        status=status,
        statuses=STATUSES,
        in_folder=sum(1 for _ in listing.files(request.config.inbox.path, [])),
        is_running=is_running,
    )


def show(request: PageRequest, status: int = 200, **news: Any) -> Response:
    """The page of one document. One that gave no bill has a form in which to type it."""
    document, typed = _named(request), fields.typed(request)
    is_filed = document["parser"] == ENTERED and document["status"] == "other"
    wrong, members = news.pop("wrong", {}), queries.members(request.store, document["id"])
    return request.render(
        "document",
        status,
        members=members,
        standings=queries.standings(request.store, [each["id"] for each in (document, *members)]),
        filed=bill_state(request.store, document["bill_ids"][0]) if is_filed else None,
        is_incomplete=bool(_INCOMPLETE.search(" ".join(document["problems"]))),
        typed=typed,
        wrong=wrong,
        **fields.layout([*_USUAL_FIELDS, "usage", "usage_unit", *typed, *wrong]),
        **beside(request, document),
        **news,
    )


def decide(request: PageRequest) -> Response:
    """Make a bill of what was typed for a document, or file the document as no bill."""
    store, config, who, document = request.store, request.config, request.site.who, _named(request)
    try:
        match request.posted("action"):
            case "enter":
                state = reviewing.enter(store, config, document, fields.typed(request), who)
                return request.go_to("bill", id=state.id, done=1)
            case "other":
                reviewing.file_as_other(store, config, document, who)
                return request.go_to("document", id=document["id"])
    except WrongFields as error:
        return show(request, 422, wrong=error.fields)
    except StoreError as error:
        return show(request, 409, fault=str(error))
    raise Notice(400, "Nothing was changed", "The form names no decision.")


def beside(request: PageRequest, document: Row | None, bill_id: str = "") -> dict[str, Any]:
    """The values that `original.html` needs to show a document, or one bill's pages of it."""
    if not document:
        return {}
    shown, pages = None, pages_of(request, document["id"], bill_id)
    with suppress(TimeoutError):
        shown = _original(request, document, _PATIENCE, **pages)
    containers = queries.containers(request.store, document["id"])
    return {"document": document, "original": shown, "pages": pages, "containers": containers}


def pages_of(request: PageRequest, document: str, bill_id: str) -> dict[str, int]:
    """The `first` and `end` of a bill's pages in a file with several bills, and else nothing."""
    where = "document_id = ? AND page IS NOT NULL"
    versions = queries.rows(request.store, "bill_versions", where, [document], "id, page")
    starts = {version["id"]: version["page"] - 1 for version in versions}
    if bill_id not in starts or len(starts) < 2:
        return {}
    later = [start for start in starts.values() if start > starts[bill_id]]
    return {"first": starts[bill_id], **({"end": min(later)} if later else {})}


def original(request: PageRequest) -> Response:
    """A document's pages alone, fetched by a page that could not wait for them."""
    document = _named(request)
    shown = _original(request, document, None, **_asked_pages(request))
    return request.render("sheets", document=document, original=shown)


def spots(request: PageRequest) -> Response:
    """The values on a document's pages and their places, as JSON."""
    shown = _original(request, _named(request), None, with_spots=True, **_asked_pages(request))
    return Response(msgspec.json.encode(shown.spots), media_type="application/json")


def _asked_pages(request: PageRequest) -> dict[str, int]:
    return {name: request.count(name) for name in ("first", "end") if request.count(name)}


def picture(request: PageRequest) -> Response:
    """One page of a document, as a PNG."""
    drawn = _original(request, _named(request), None, page=request.page_number - 1)
    if not drawn.png:
        raise Notice(404, "There is no such picture", drawn.note)
    return Response(drawn.png, media_type="image/png")


def download(request: PageRequest) -> Response:
    """A document's own bytes."""
    document = _named(request)
    if (content := contents.get(request.store, document["id"])) is None:
        raise Notice(404, "There is nothing to download", "Its bytes are not kept.")
    return attachment(document["file_name"].rpartition("/")[2], content)


def attachment(name: str, content: bytes | Iterator[bytes]) -> Response:
    """A response that a browser saves and never shows, whatever it holds."""
    headers = {
        "content-disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "content-security-policy": "default-src 'none'; sandbox",
    }
    if isinstance(content, bytes):
        return Response(content, headers=headers, media_type="application/octet-stream")
    return StreamingResponse(content, headers=headers, media_type="application/octet-stream")


def _named(request: PageRequest) -> Row:
    if not (document := queries.document(request.store, request.get("id"))):
        text = "It may have been forgotten, or replaced by a more complete copy."
        raise Notice(404, "There is no such document", text)
    return document


def _original(
    request: PageRequest, document: Row, seconds: float | None, **wanted: Any
) -> Original:
    if (content := contents.get(request.store, document["id"])) is None:
        return Original(note="Its bytes are not kept.")
    if "page" not in wanted and (scan := contents.scan(request.store, document["id"])):
        wanted["scan"] = msgspec.json.decode(scan, type=Scan)
    future = request.site.originals.submit(DrawRequest(document["file_name"], content, **wanted))
    try:
        return future.result(seconds)
    finally:
        future.cancel()


def reparse(request: PageRequest) -> Response:
    """Parse one document and the files in it again or, with no id, all that have failed."""
    store, id_ = request.store, request.get("id")
    chosen = queries.documents(store, "failed")
    if id_:
        chosen = [_named(request), *queries.members(store, id_)]
    done = reparsing.reparse(store, request.config, chosen)
    if done.faults:
        raise done.faults[0]
    if done.kept:
        causes = "; ".join(f"{name}: {'; '.join(problems)}" for name, problems in done.kept)
        raise Notice(409, "It now fails, and has kept its bills", causes)
    if done.without_worker:
        raise Notice(409, "Not all was parsed again", "No worker is running for the supplier.")
    if id_:
        return request.go_to("document", id=id_, reparsed=1, changed=int(done.events > 0))
    mended = done.statuses.total() - done.statuses["failed"]
    return request.go_to("documents", reparsed=len(chosen), mended=mended)


def upload(request: PageRequest) -> Response:
    """Put the uploaded files in the inbox, where the daemon takes them like any other."""
    files = [f for f in request.form.getlist("files") if isinstance(f, UploadFile) and f.filename]
    if not files:
        raise Notice(400, "Nothing was uploaded", "Choose a file first.")
    if large := [str(file.filename) for file in files if (file.size or 0) > MAX_BYTES]:
        text = f"A file may have at most {MAX_BYTES // 10**6} MB, unlike {', '.join(large)}."
        raise Notice(413, "Nothing was uploaded", text)
    for file in files:
        deposit(request.config.inbox.path, file.filename or "", file.file.read())
    return request.go_to("documents", uploaded=len(files))
