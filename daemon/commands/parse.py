from contextlib import closing
from pathlib import Path

import click

from daemon import output
from daemon.commands import current_config
from daemon.parsing.base import Deferred, Job
from daemon.parsing.pool import LocalPool
from parsers.limits import MAX_BYTES
from parsers.result import Result


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--supplier", metavar="CODE", help="Use this supplier's parser.")
def parse(file: Path, supplier: str | None) -> None:
    """Print one document's result as JSON, and store nothing. Exits with 1 if it fails."""
    with file.open("rb") as opened:
        job = Job(click.format_filename(file.name), opened.read(MAX_BYTES + 1), supplier)
    with closing(LocalPool(current_config().parsers)) as pool:
        result = pool.submit(job).result()
    if isinstance(result, Deferred):
        result = Result.failure(result.problem or "")
    output.json_document(result)
    if result.status == "failed":
        click.echo(f"spejl: {job.file_name}: {'; '.join(result.problems)}", err=True)
        raise SystemExit(1)
