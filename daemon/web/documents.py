"""Documents: listing them, showing one, taking new ones in, and parsing them again."""

from contextlib import suppress
from typing import Any
from urllib.parse import quote

from starlette.datastructures import UploadFile
from starlette.responses import Response

from daemon.inbox import listing, reparsing
from daemon.inbox.deposit import deposit
from daemon.status import DAEMON_LOCK
from daemon.web.originals import DrawRequest, Original
from daemon.web.visit import Notice, Visit
from parsers.document import MAX_BYTES
from store.bills import browsing, contents, queries
from store.tables import Row

LARGEST_UPLOAD = 200_000_000
STATUSES = {
    "failed": "Failed",
    "review": "In doubt",
    "pending": "Waiting",
    "parsed": "Parsed",
    "other": "No bill",
}

_PATIENCE = 0.1  # seconds that a page waits for its original, which otherwise follows it


def show_all(visit: Visit) -> Response:
    status = visit.get("status") if visit.get("status") in STATUSES else ""
    found, counts, is_running = browsing.Listing([]), {}, False
    if visit.has_database:
        found = browsing.documents(visit.store, status, visit.get("q"), visit.page_number)
        counts = queries.document_counts(visit.store)
        is_running = visit.store.locks.is_held(DAEMON_LOCK)
    return visit.render(
        "documents",
        listing=found,
        counts=counts,
        status=status,
        statuses=STATUSES,
        in_folder=sum(1 for _ in listing.files(visit.config.inbox.path, [])),
        is_running=is_running,
    )


def show(visit: Visit) -> Response:
    document = _named(visit)
    members = queries.members(visit.store, document["id"])
    return visit.render("document", members=members, **beside(visit, document))


def beside(visit: Visit, document: Row | None, mention: str = "") -> dict[str, Any]:
    """What `original.html` needs."""
    if not document:
        return {}
    shown = None
    with suppress(TimeoutError):
        shown = _original(visit, document, _PATIENCE, mention=mention)
    containers = queries.containers(visit.store, document["id"])
    return {"document": document, "original": shown, "mention": mention, "containers": containers}


def original(visit: Visit) -> Response:
    document = _named(visit)
    shown = _original(visit, document, None, mention=visit.get("mention"))
    return visit.render("sheets", document=document, original=shown)


def picture(visit: Visit) -> Response:
    drawn = _original(visit, _named(visit), None, page=visit.page_number - 1)
    if not drawn.png:
        raise Notice(404, "There is no such picture", drawn.note)
    return Response(drawn.png, media_type="image/png")


def download(visit: Visit) -> Response:
    document = _named(visit)
    if (content := contents.get(visit.store, document["id"])) is None:
        raise Notice(404, "There is nothing to download", "Its bytes are not kept.")
    return attachment(document["file_name"].rpartition("/")[2], content)


def attachment(name: str, content: bytes) -> Response:
    """Whatever it holds, a browser only saves it."""
    headers = {
        "content-disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "content-security-policy": "default-src 'none'; sandbox",
    }
    return Response(content, headers=headers, media_type="application/octet-stream")


def _named(visit: Visit) -> Row:
    if not (document := queries.document(visit.store, visit.get("id"))):
        text = "It may have been forgotten, or replaced by a more complete copy."
        raise Notice(404, "There is no such document", text)
    return document


def _original(visit: Visit, document: Row, seconds: float | None, **wanted: Any) -> Original:
    if (content := contents.get(visit.store, document["id"])) is None:
        return Original(note="Its bytes are not kept.")
    future = visit.site.originals.submit(DrawRequest(document["file_name"], content, **wanted))
    try:
        return future.result(seconds)
    finally:
        future.cancel()


def reparse(visit: Visit) -> Response:
    """One document, or with no id all that have failed."""
    store, id_ = visit.store, visit.get("id")
    chosen = [_named(visit)] if id_ else queries.documents(store, "failed")
    done = reparsing.reparse(store, visit.config, chosen)
    if done.faults:
        raise done.faults[0]
    if done.kept:
        causes = "; ".join(f"{name}: {'; '.join(problems)}" for name, problems in done.kept)
        raise Notice(409, "It now fails, and has kept its bills", causes)
    if done.without_worker:
        raise Notice(409, "Not all was parsed again", "No worker is running for the supplier.")
    if id_:
        return visit.go_to("document", id=id_, reparsed=1, changed=int(done.events > 0))
    mended = done.statuses.total() - done.statuses["failed"]
    return visit.go_to("documents", reparsed=len(chosen), mended=mended)


def upload(visit: Visit) -> Response:
    """The daemon takes them from the inbox, as it does any other file."""
    files = [f for f in visit.form.getlist("files") if isinstance(f, UploadFile) and f.filename]
    if not files:
        raise Notice(400, "Nothing was uploaded", "Choose a file first.")
    if large := [str(file.filename) for file in files if (file.size or 0) > MAX_BYTES]:
        text = f"A file may have at most {MAX_BYTES // 10**6} MB, unlike {', '.join(large)}."
        raise Notice(413, "Nothing was uploaded", text)
    for file in files:
        deposit(visit.config.inbox.path, file.filename or "", file.file.read())
    return visit.go_to("documents", uploaded=len(files))
