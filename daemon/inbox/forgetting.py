"""Erasing a document, and every copy of it that spejl holds."""

from dataclasses import dataclass, field
from pathlib import Path

from daemon.common.config import Config
from daemon.common.errors import Failure
from daemon.inbox.archive import Archive
from store.bills import queries
from store.bills.documents import Documents, contents, open_documents
from store.projection.derived import Store
from store.tables import Row


@dataclass
class Forgotten:
    """What `forget` has erased."""

    documents: list[Row]
    """The one that was named and, if it is a mail or zip, those in it."""
    emptied: list[Row] = field(default_factory=list)
    """The mails and zips that held a copy. They have lost only their bytes."""
    files: list[Path] = field(default_factory=list)
    is_scrubbed: bool = False
    """False while a reader keeps a copy in the WAL."""


def forget(store: Store, config: Config, id_or_name: str) -> Forgotten:
    """Erase a document's bytes, files and decisions, and withdraw its bills."""
    archive = Archive(config)
    with open_documents(store) as documents:
        named = named_document(store, id_or_name)
        done = Forgotten([named, *queries.members(store, named["id"])])
        gone = {row["id"] for row in done.documents}
        holders = {row["id"]: row for id_ in gone for row in queries.containers(store, id_)}
        done.emptied = [row for id_, row in holders.items() if id_ not in gone]
        # Files go first: after a crash the document is still there to be forgotten again.
        for row in done.emptied:
            staying = [each for each in queries.members(store, row["id"]) if each["id"] not in gone]
            done.files += empty(store, documents, archive, row, staying)
        for row in done.documents:
            done.files += archive.erase(row, contents.get(store, row["id"]))
        done.files += archive.decisions.erase(gone)
        for row in done.documents:
            documents.forget(row["id"])
    bill_ids = {id_ for row in done.documents for id_ in row["bill_ids"]}
    # A decision may have followed its bill to another id.
    archive.decisions.save(store, bill_ids | documents.bills.decisions.changed)
    done.is_scrubbed = contents.scrub(store)
    return done


def empty(
    store: Store, documents: Documents, archive: Archive, container: Row, staying: list[Row]
) -> list[Path]:
    """Erase a mail or zip that holds a forgotten document. The others in it get their own files."""
    for member in staying:
        if content := contents.get(store, member["id"]):
            archive.keep(member, content)
    erased = archive.erase(container, contents.get(store, container["id"]))
    documents.empty(container)
    return erased


def named_document(store: Store, name: str) -> Row:
    """The one document with this id or file name."""
    if row := queries.document(store, name):
        return row
    found = queries.documents_named(store, name) or queries.members_named(store, name)
    if not found:
        raise Failure(f"no document has the id or file name {name}")
    if len(found) > 1:
        ids = ", ".join(row["id"] for row in found[:10])
        raise Failure(f"{len(found)} documents are named {name}; give one of their ids: {ids}")
    return found[0]
