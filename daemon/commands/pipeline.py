import threading
from pathlib import Path

import click

from daemon.commands import current_config
from daemon.config import Config
from daemon.errors import ConfigError, Failure
from daemon.jobs import folder, runner
from daemon.logs import counted, log, one_line
from pipelines.errors import DefinitionError
from pipelines.runtime.job import Job
from store.database import Store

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
    config = current_config()
    if path.resolve() != config.pipelines.path.resolve():
        click.echo(f"{_load(path, config, overrides).name}: ok")
        return
    entries = folder.discover(config)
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
    job = _load(path, config, (*overrides, "run.acceptLosses=true") if force else overrides)
    if dry_run:
        result = runner.dry_run(job, config)
        for line in result.lines():
            click.echo(line)
        error = "; ".join(result.errors) or None
    else:
        with Store(config.database, writable=True) as store:
            result, error = runner.run(job, config, store, threading.Event())
    if error:
        raise Failure(f"{job.name}: {error}")
    rows, pages = counted(result.row_count, "row"), counted(result.pages, "page")
    log.info("%s: %s from %s", job.name, rows, pages)


def _load(path: Path, config: Config, overrides: tuple[str, ...]) -> Job:
    for override in overrides:
        if "=" not in override:
            raise ConfigError(f"--set takes KEY=VALUE, not {override}")
    try:
        job, _ = folder.load(path, config, dict(o.split("=", 1) for o in overrides))
    except DefinitionError as error:
        click.echo("\n".join(map(one_line, error.problems)), err=True)
        raise SystemExit(1) from None
    for warning in job.warnings:
        log.warning("%s", warning)
    return job
