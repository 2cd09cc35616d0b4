"""Keeping the reader's lessons in step with people's decisions.

The lessons are a file beside the database, which the parser processes read. All of it can be made
again from the decisions in the log and the stored documents.
"""

from contextlib import closing

import msgspec

from daemon.common.config import Config
from daemon.inbox import reparsing, results
from daemon.inbox.deposit import write_draft
from daemon.parse_pool.base import Forward
from daemon.parse_pool.pool import LocalPool
from parsers import reader
from parsers.reader.lessons import Lesson, read_lessons
from parsers.registry import NO_BILL_FOUND
from parsers.result import MONEY_FIELDS, Bill
from store.bills import queries
from store.bills.tables import ENTERED
from store.projection.derived import Store
from store.tables import Row

TEACHING = reader.NAME, ENTERED
"""The `parser` of the documents whose decisions teach the reader."""

_LOCK = "lessons"


def update(store: Store, config: Config) -> None:
    """Learn from new decisions, unlearn those that are gone, and parse again what that affects."""
    with store.locks.hold(_LOCK, wait=True):
        known = {lesson.source: lesson for lesson in read_lessons(config.lessons)}
        bills = queries.confirmed_bills(store, TEACHING)
        wanted = {f"{b['document_id']} {b['decided_at']} {reader.VERSION}": b for b in bills}
        if wanted.keys() == known.keys():
            return
        with closing(LocalPool(config.parsers)) as pool:
            new = [
                reader.learn_from(
                    pages_of(store, pool, bill["document_id"]), _as_bill(bill), source
                )
                for source, bill in wanted.items()
                if source not in known
            ]
        gone = [lesson for source, lesson in known.items() if source not in wanted]
        kept = [lesson for source, lesson in known.items() if source in wanted]
        content = msgspec.json.encode([*kept, *new])
        write_draft(config.lessons.parent, content).rename(config.lessons)
    # What was read by a lesson that is gone may now be unreadable, and must then lose its bill.
    if affected := {
        **_undecided(store, new, "review", "failed"),
        **_undecided(store, gone, "review", "parsed"),
    }:
        reparsing.reparse(store, config, affected.values(), may_lose=_is_unread)


def pages_of(store: Store, pool: LocalPool, document: str) -> list[str]:
    """A stored document's text. A parser process reads it, since the file may be hostile."""
    if not (request := results.request_for(store, document)):
        return []
    parts = pool.split(msgspec.structs.replace(request, only_read=True)).result()
    read = [part for part in parts if isinstance(part, Forward)] if isinstance(parts, list) else []
    return [page for part in read for page in part.document().pages]


def _undecided(store: Store, lessons: list[Lesson], *statuses: str) -> dict[str, Row]:
    """The reader's documents that these lessons may bear on, unless a person has seen to them."""
    codes = {code for lesson in lessons for code in (lesson.supplier_code, lesson.supplier.code)}
    return {
        row["id"]: row
        for status in (statuses if lessons else ())
        for row in queries.documents(store, status)
        if (row["parser"] == reader.NAME and row["supplier_code"] in codes)
        or _is_unread(row["problems"])
        if not queries.any_decided(store, row["bill_ids"])
    }


def _is_unread(problems: list[str]) -> bool:
    return NO_BILL_FOUND in problems


def _as_bill(row: Row) -> Bill:
    amounts = {name: row[f"{name}_cents"] and f"{row[f'{name}_cents']}e-2" for name in MONEY_FIELDS}
    usage = row["usage"] and f"{row['usage']:.15g}"
    return msgspec.convert(row | amounts | {"usage": usage, "status": "parsed", "lacks": []}, Bill)
