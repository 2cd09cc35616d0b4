"""`pipeline check` and `pipeline run`."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from daemon.cli.common import current_config
from daemon.common.errors import ConfigError, Failure
from daemon.common.logs import counted, log, one_line
from daemon.common.secrets import read_secrets
from daemon.pipeline_jobs import isolation
from daemon.pipeline_jobs.folder import JobFile, discover, with_conflicts
from daemon.pipeline_jobs.runner import explain_missing_secret
from pipelines.errors import DefinitionError
from store.open import open_store

_path = click.argument("path", type=click.Path(exists=True, path_type=Path))
_overrides = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a setting."
)


@click.group()
def pipeline() -> None:
    """Check or run one pipeline. PATH is a YAML file or a job's folder."""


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
