"""The daemon and its health: `run` and `status`."""

import signal
from datetime import UTC, datetime
from queue import SimpleQueue

import click

from daemon import output
from daemon.cli.common import current_config
from daemon.common.errors import ConfigError
from daemon.common.logs import counted
from daemon.common.timing import roughly
from daemon.status import JobStatus, first_steps, report
from store.tables import Rows


@click.command()
@click.option("--once", is_flag=True, help="Do each job once, and exit with 1 if any failed.")
def run(once: bool) -> None:
    """Run the daemon until SIGTERM or Ctrl-C. SIGHUP reloads the configuration."""
    signals: SimpleQueue[int] = SimpleQueue()  # unlike an Event, it is safe in a signal handler
    for number in () if once else (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.put(received))
    config = current_config()
    if not config.file.exists():
        raise ConfigError(f"there is no {config.file}; `spejl init` writes one")

    # Imported only now, so that a signal during the imports is already caught.
    from daemon.service import Service
    from daemon.service.supervisor import supervise

    if not once:
        raise SystemExit(supervise(config, signals))
    with Service(config) as service:
        raise SystemExit(0 if service.run_once() else 1)


@click.command()
@click.option("--json", "as_json", is_flag=True, help="For monitors.")
def status(as_json: bool) -> None:
    """Show each job's position, age and last error. Exits with 1 if one is failing or stale."""
    now = datetime.now(UTC)
    found = report(config := current_config(), now)
    if as_json:
        output.json_document(found)
    elif [job.name for job in found.jobs] == ["inbox", "database"]:
        click.echo(f"There is no {found.database} yet. The first steps are:\n")
        click.echo("\n".join(f"{n}. {step}" for n, step in enumerate(first_steps(config), 1)))
    else:
        click.echo(f"{found.database}: {counted(found.position, 'event')}")
        click.echo(f"The daemon is {'' if found.daemon_running else 'not '}running.\n")
        columns = "job", "state", "position", "last success", "next run", "last error"
        output.table(Rows(columns, [_line(job, now) for job in found.jobs]))
        for job in found.jobs:
            if job.progress:
                click.echo(f"\n{job.name} is loading:")
            for each in job.progress or ():
                click.echo(f"  {each.table}: {each.stage} {each.amount}".rstrip())
            if job.loading:
                click.echo(f"  In all: {job.loading}")
        if found.dangling_addresses:
            click.echo(f"\nAddresses with a dangling reference: {found.dangling_addresses:,}")
    raise SystemExit(0 if found.ok else 1)


def _line(job: JobStatus, now: datetime) -> tuple[object, ...]:
    counts = ", ".join(f"{count:,} {name}" for name, count in job.counts.items())
    next_run = job.next_at and (f"in {roughly(job.next_at - now)}" if job.next_at > now else "due")
    return (
        job.name,
        job.shown_state,
        counts or job.position,
        f"{roughly(now - job.succeeded_at)} ago" if job.succeeded_at else "never",
        None if job.running else next_run if job.has_schedule else "no schedule",
        job.shown_error,
    )
