from datetime import UTC, datetime

import click

from daemon import output
from daemon.commands import current_config
from daemon.durations import roughly
from daemon.logs import counted
from daemon.status.job import JobStatus
from daemon.status.report import report
from store.query import Rows


@click.command()
@click.option("--json", "as_json", is_flag=True, help="For monitors.")
def status(as_json: bool) -> None:
    """Show each job's position, age and last error. Exits with 1 if one is failing or stale."""
    now = datetime.now(UTC)
    found = report(current_config(), now)
    if as_json:
        output.json_document(found)
    else:
        click.echo(f"{found.database}: {counted(found.position, 'event')}")
        click.echo(f"The daemon is {'' if found.daemon_running else 'not '}running.\n")
        columns = "job", "state", "position", "last success", "next run", "last error"
        output.table(Rows(columns, [_line(job, now) for job in found.jobs]))
        if found.dangling_addresses:
            click.echo(f"\nAddresses with a dangling reference: {found.dangling_addresses:,}")
    raise SystemExit(0 if found.ok else 1)


def _line(job: JobStatus, now: datetime) -> tuple[object, ...]:
    counts = ", ".join(f"{count:,} {name}" for name, count in job.counts.items())
    return (
        job.name,
        job.state,
        counts or job.position,
        f"{roughly(now - job.succeeded_at)} ago" if job.succeeded_at else "never",
        job.next_at and (f"in {roughly(job.next_at - now)}" if job.next_at > now else "due"),
        job.error,
    )
