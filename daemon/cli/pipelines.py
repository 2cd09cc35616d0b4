"""`pipeline new`, `check`, `run` and `replay`."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import click

from daemon.cli.common import current_config, existing_store
from daemon.common.errors import ConfigError, Failure
from daemon.common.logs import counted, log, one_line
from daemon.common.secrets import read_secrets
from daemon.pipeline_jobs import isolation
from daemon.pipeline_jobs.folder import JobFile, discover, is_reserved, with_conflicts
from daemon.pipeline_jobs.runner import explain_missing_secret
from pipelines.errors import DefinitionError
from pipelines.runtime.columns import sql_name
from store.open import open_store

_PREVIEWED, _WIDTH = 10, 200
_path = click.argument("path", type=click.Path(exists=True, path_type=Path))
_overrides = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a setting."
)


@click.group()
def pipeline() -> None:
    """Write, check, run or replay one pipeline. PATH is a YAML file or a job's folder."""


@pipeline.command()
@click.argument("source", metavar="URL_OR_FILE")
@click.option(
    "--example",
    "examples",
    multiple=True,
    metavar="NAME=VALUE",
    help="A column's name, and its value in one row as the page shows it.",
)
@click.option("--browser", is_flag=True, help="Run the page's scripts first.")
@_overrides
def new(source: str, examples: tuple[str, ...], browser: bool, overrides: tuple[str, ...]) -> None:
    """Print a job for a page, and a preview of its rows on stderr.

    Without examples, the job reads the page's main list, table or product.
    """
    from daemon.pipeline_jobs.new_job import propose  # No other command needs all that it imports.

    shown = {name.strip(): value.strip() for name, _, value in (e.partition("=") for e in examples)}
    if len(shown) < len(examples) or not all(map(all, shown.items())):
        raise ConfigError("each --example takes NAME=VALUE with a name of its own, as in price=38")
    extra = {"browser": browser, "settings": _settings(overrides)}
    with _reporting_problems():
        draft, result = propose(
            source, shown, {k: v for k, v in extra.items() if v}, current_config()
        )
    click.echo(draft.text, nl=False)
    for line in islice(result.lines(), _PREVIEWED + 1):
        click.echo(one_line(line if len(line) <= _WIDTH else f"{line[:_WIDTH]}…"), err=True)
    for doubt in draft.doubts:
        log.warning("unsure: %s", doubt)
    if result.errors:
        raise Failure(f"the job needs your hand: {'; '.join(result.errors)}")
    log.info("%s on this page", counted(result.row_count, "row"))


@pipeline.command()
@_path
@_overrides
def check(path: Path, overrides: tuple[str, ...]) -> None:
    """Name the file, line and cause of each mistake. Nothing is fetched."""
    config, stop = current_config(), threading.Event()
    if path.resolve() != config.pipelines.path.resolve():
        with _reporting_problems():
            file = JobFile(path, config, _settings(overrides))
            job, _ = file.load()
            isolation.check(file, job, stop)
        for missing in sorted(job.secrets - read_secrets(job.secrets).keys()):
            log.warning("%s: %s", job.name, explain_missing_secret(missing))
        click.echo(f"{job.name}: ok")
        return
    entries = with_conflicts([isolation.checked(entry, stop) for entry in discover(config)])
    for entry in entries:
        click.echo("\n".join(entry.problems) or f"{entry.name}: ok", err=bool(entry.problems))
    raise SystemExit(int(any(entry.problems for entry in entries)))


@pipeline.command()
@_path
@click.option("--dry-run", is_flag=True, help="Print the rows, and write nothing.")
@click.option("--force", is_flag=True, help="Accept a run that would be held for losing rows.")
@_overrides
def run(path: Path, dry_run: bool, force: bool, overrides: tuple[str, ...]) -> None:
    """Run a job now. Exits with 1 if it fails."""
    config = current_config()
    if path.resolve() == config.pipelines.path.resolve():
        raise ConfigError(f"{path} holds many jobs; name one, or use `spejl run --once`")
    file = JobFile(path, config, _settings((*overrides, *["run.acceptLosses=true"] * force)))
    with _reporting_problems():
        job, _ = file.load()
        if dry_run:
            rows, pages, error = isolation.dry_run(
                file, job, lambda some: click.echo("\n".join(some))
            )
        else:
            with open_store(config.database, writable=True) as store:
                rows, pages, error = isolation.run(file, job, store, threading.Event())
    if error:
        raise Failure(f"{job.name}: {error}")
    log.info("%s: %s from %s", job.name, counted(rows, "row"), counted(pages, "page"))


@pipeline.command()
@_path
@click.option("--into", "table", required=True, metavar="TABLE", help="The new table's name.")
@_overrides
def replay(path: Path, table: str, overrides: tuple[str, ...]) -> None:
    """Read a job's stored pages with today's columns, into a new table with its history.

    Nothing is fetched, and the job's own table is left as it is.
    """
    config = current_config()
    if table != (safe := sql_name(table, "job")):
        raise ConfigError(f"--into: a table's name has a-z, 0-9 and _ only, as in `{safe}`")
    if is_reserved(table, config):
        raise ConfigError(f"--into: the table name `{table}` is spejl's own")
    file = JobFile(path, config, _settings(overrides))
    with _reporting_problems(), existing_store(config) as store:
        rows, pages, _ = isolation.replay(file, file.load()[0], store, table)
    log.info("%s: %s from %s", table, counted(rows, "row"), counted(pages, "page"))


def _settings(overrides: tuple[str, ...]) -> dict[str, str]:
    for override in overrides:
        if "=" not in override:
            raise ConfigError(f"--set takes KEY=VALUE, not {override}")
    return dict(override.split("=", 1) for override in overrides)


@contextmanager
def _reporting_problems() -> Iterator[None]:
    try:
        yield
    except DefinitionError as error:
        click.echo("\n".join(map(one_line, error.problems)), err=True)
        raise SystemExit(1) from None
