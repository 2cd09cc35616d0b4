from contextlib import closing
from pathlib import Path

import click

from daemon import output
from daemon.commands import current_config
from daemon.errors import Failure
from daemon.parsing.base import Deferred, Job, Parts
from daemon.parsing.pool import LocalPool
from parsers.limits import MAX_BYTES
from parsers.result import Result


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--supplier", metavar="CODE", help="Use this supplier's parser.")
@click.option("--text", is_flag=True, help="Print the text that parsers and templates see instead.")
def parse(file: Path, supplier: str | None, text: bool) -> None:
    """Print one document's result as JSON, and store nothing. Exits with 1 if it fails."""
    name = click.format_filename(file.name)
    with file.open("rb") as opened:
        job = Job(name, opened.read(MAX_BYTES + 1), supplier, only_read=text)
    with closing(LocalPool(current_config().parsers)) as pool:
        if text:
            _print_text(name, pool.split(job).result())
            return
        result = pool.submit(job).result()
    if isinstance(result, Deferred):
        result = Result.failure(result.problem or "")
    output.json_document(result)
    if result.status == "failed":
        raise Failure(f"{name}: {'; '.join(result.problems)}")


def _print_text(name: str, parts: Parts | Deferred) -> None:
    """A form feed starts each later page, so the output can be saved and parsed as text."""
    if isinstance(parts, Deferred):
        raise Failure(f"{name}: {parts.problem}")
    pages = []
    for part in parts:
        if isinstance(part, Result):
            raise Failure(f"{name}: {'; '.join(part.problems)}")
        pages += part.document().pages
        for problem in part.problems:
            click.echo(f"spejl: {name}: {problem}", err=True)
    print("\n\f".join(pages))
