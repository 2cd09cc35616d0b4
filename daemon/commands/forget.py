import click

from daemon.commands import current_config, existing_store
from daemon.errors import Failure
from daemon.inbox.archive import Archive
from daemon.inbox.ledger import open_documents
from store import contents
from store.bills import queries
from store.database import Store
from store.tables import Row


@click.command()
@click.argument("document")
def forget(document: str) -> None:
    """Erase a document's bytes and files, and withdraw its bills.

    DOCUMENT is its id or its file name.
    """
    config = current_config()
    with existing_store(config) as store:
        with open_documents(store) as documents:
            row = documents.get(document) or _by_name(store, document)
            # Files go first: after a crash the document is still there to be forgotten again.
            files = Archive(config).erase(row, contents.get(store, row["id"]))
            documents.remove(row["id"])
        scrubbed = contents.scrub(store)
    click.echo(f"Erased the bytes of {row['file_name']} ({row['id']}) from the database.")
    for file in files:
        click.echo(f"Deleted {click.format_filename(file)}.")
    for bill in row["bill_ids"]:
        click.echo(f"Withdrew its version of the bill {bill}.")
    click.echo(
        "The log cannot be changed. It still has the file's name, size, hash and times, its "
        "problems, and its bills' fields and lines, but no page text. Backups are as they were."
    )
    if not scrubbed:
        click.echo(
            "A reader is in the way, so the WAL still has a copy. Once that reader has closed, "
            "the daemon or the next command that writes erases the rest."
        )


def _by_name(store: Store, name: str) -> Row:
    found = queries.documents_named(store, name)
    if not found:
        raise Failure(f"no document has the id or file name {name}")
    if len(found) > 1:
        ids = ", ".join(row["id"] for row in found[:10])
        raise Failure(f"{len(found)} documents are named {name}; give one of their ids: {ids}")
    return found[0]
