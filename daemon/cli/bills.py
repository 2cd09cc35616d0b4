"""Documents and their bills: `parse`, `reparse`, `forget` and `worker`."""

import asyncio
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import click
from msgspec import UNSET
from msgspec.structs import replace

from daemon import output
from daemon.cli.common import current_config, existing_store
from daemon.common.config import BrokerSettings, ParserSettings
from daemon.common.errors import ConfigError, Failure
from daemon.common.logs import counted, counting
from daemon.common.logs import log as daemon_log
from daemon.common.timing import Duration
from daemon.inbox import forgetting, learning, reparsing
from daemon.parse_pool.base import OCR, Deferred, Forward, ParseRequest, Parts
from daemon.parse_pool.pool import LocalPool, whole
from parsers.document import MAX_BYTES, Scan, read_supplier_code
from parsers.errors import ParseFailure
from parsers.formats.containers import Unpacked
from parsers.result import Result
from store.bills import queries


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--supplier", metavar="CODE", help="Use this supplier's parser.")
@click.option("--text", is_flag=True, help="Print the text that parsers and templates see instead.")
def parse(file: Path, supplier: str | None, text: bool) -> None:
    """Print one document's result as JSON, and store nothing. Exits with 1 if it fails."""
    name = click.format_filename(file.name)
    with file.open("rb") as opened:
        job = ParseRequest(name, opened.read(MAX_BYTES + 1), supplier, only_read=text)
    config = current_config()
    with closing(LocalPool(config.parsers, config.lessons)) as pool:
        replies = list(_replies(pool, job))
    if text:
        _print_text(replies)
        return
    results = []
    for label, reply in replies:
        result = whole(reply)
        if isinstance(result, Deferred):
            result = Result.failure(result.problem or "")
        assert isinstance(result, Result)
        if label != name:
            result.problems = [f"{label}: {problem}" for problem in result.problems]
        results.append(result)
    result = Result.combined(results)
    result.problems = [problem for each in results for problem in each.problems]
    output.json_document(replace(result, words=UNSET))
    if result.status == "failed":
        raise Failure(f"{name}: {'; '.join(result.problems)}")


def _replies(pool: LocalPool, job: ParseRequest) -> Iterator[tuple[str, Parts | Deferred]]:
    """The file's name and parts, or those of each file in it."""
    reply = pool.split(job).result()
    if reply == Deferred(OCR):
        reply = pool.split(replace(job, scan=pool.recognise(job).result())).result()
    if isinstance(reply, Unpacked):
        for name, content in reply.files:
            yield from _replies(pool, replace(job, file_name=name, content=content))
        if reply.problems:
            yield job.file_name, [Result(None, "failed", reply.problems)]
    elif not isinstance(reply, Scan):
        yield job.file_name, reply


def _print_text(replies: list[tuple[str, Parts | Deferred]]) -> None:
    """A form feed starts each later page, so the output can be saved and parsed as text."""
    pages, problems = [], []
    for name, parts in replies:
        for part in [Result.failure(parts.problem or "")] if isinstance(parts, Deferred) else parts:
            if isinstance(part, Forward):
                pages += part.document().pages
            elif part.bills:
                part.problems = ["an e-invoice has fields, and no text for parsers"]
            problems += [f"{name}: {problem}" for problem in part.problems]
    if problems and not any(pages):
        raise Failure("; ".join(problems))
    for problem in problems:
        click.echo(f"spejl: {problem}", err=True)
    print("\n\f".join(pages))


@click.command()
@click.option(
    "--status",
    type=click.Choice(["pending", "parsed", "review", "failed", "other"], case_sensitive=False),
    help="Only documents with this status.",
)
@click.option("--supplier", metavar="CODE", help="Only this supplier's documents.")
@click.option("--withdraw", is_flag=True, help="Let a document that now fails lose its bills.")
def reparse(status: str | None, supplier: str | None, withdraw: bool) -> None:
    """Run today's parsers over stored documents, and log only what changed."""
    config = current_config()
    with existing_store(config) as store:
        documents = queries.documents(store, status, supplier and supplier.upper())
        with counting("parsing", "document", len(documents)) as progress:
            done = reparsing.reparse(
                store, config, documents, may_lose=lambda _: withdraw, progress=progress
            )
    for name, problems in done.kept:
        daemon_log.warning("%s: %s", name, "; ".join(problems))
    counts = ", ".join(f"{n:,} {name}" for name, n in done.statuses.items())
    click.echo(f"{counts or 'No documents'}; {counted(done.events, 'event')} logged.")
    if done.faults:
        raise done.faults[0]
    if kept := len(done.kept):
        raise Failure(f"{kept:,} documents now fail and kept their bills; --withdraw removes those")
    if waiting := done.without_worker:
        raise Failure(f"{waiting:,} documents have no worker, and were left as they were")


@click.command()
@click.argument("document")
def forget(document: str) -> None:
    """Erase a document's bytes and files, and withdraw its bills.

    DOCUMENT is its id or its file name. A mail or zip takes the documents in it along.
    """
    config = current_config()
    with existing_store(config) as store:
        done = forgetting.forget(store, config, document)
        learning.update(store, config)
    for row in *done.documents, *done.emptied:
        click.echo(f"Erased the bytes of {row['file_name']} ({row['id']}) from the database.")
    for file in done.files:
        click.echo(f"Deleted {click.format_filename(file)}.")
    for bill in (bill for row in done.documents for bill in row["bill_ids"]):
        click.echo(f"Withdrew its version of the bill {bill}.")
    click.echo(
        "The log cannot be changed. It still has the file's name, size, hash and times, its "
        "problems, and its bills' fields and lines, but no page text. Backups are as they were."
    )
    if not done.is_scrubbed:
        click.echo(
            "A reader is in the way, so the WAL still has a copy. Once that reader has closed, "
            "the daemon or the next command that writes erases the rest."
        )


_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(context_settings={"auto_envvar_prefix": "SPEJL_WORKER"})
@click.option("--url", required=True, help="The broker, such as nats://127.0.0.1:4222.")
@click.option("--supplier", required=True, multiple=True, metavar="CODE", help="May be repeated.")
@click.option("--parsers", type=Path, default="suppliers", metavar="DIR", help="Your own parsers.")
@click.option("--timeout", default="30s", help="For one document.", show_default=True)
@click.option("--secret-file", type=_FILE, help="The password of the URL's user, or a token.")
@click.option("--credentials-file", type=_FILE, help="A NATS .creds file.")
@click.option("--ca-file", type=_FILE, help="The authority that signed the broker's certificate.")
@click.option("--cert-file", type=_FILE, help="A client certificate.")
@click.option("--key-file", type=_FILE, help="Its key.")
def worker(supplier: tuple[str, ...], parsers: Path, timeout: str, **broker: Any) -> None:
    """Parse a supplier's documents for a daemon elsewhere. It needs no database or configuration.

    Each option can also be an environment variable, such as SPEJL_WORKER_URL.
    """
    from daemon.parse_pool.nats.worker import Worker

    try:
        codes = list(dict.fromkeys(filter(None, map(read_supplier_code, supplier))))
        parsing = ParserSettings(
            path=parsers.absolute(), timeout=Duration.parse(timeout), processes=1
        )
        settings = BrokerSettings(**broker)
    except (ValueError, ParseFailure) as error:
        raise ConfigError(str(error)) from None
    asyncio.run(Worker(settings, parsing, codes).run())
