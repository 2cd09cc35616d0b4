from datetime import UTC, datetime

import click

from daemon import output
from daemon.commands import current_config
from daemon.durations import roughly
from daemon.report import report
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
        click.echo(f"{found.database}: {found.position:,} events\n")
        lines = [
            (
                job.name,
                job.state,
                job.position,
                f"{roughly(now - job.succeeded_at)} ago" if job.succeeded_at else "never",
                job.error,
            )
            for job in found.jobs
        ]
        output.table(Rows(("job", "state", "position", "last success", "error"), lines))
        if found.dangling_addresses:
            click.echo(f"\nAddresses with a dangling reference: {found.dangling_addresses:,}")
    raise SystemExit(0 if found.ok else 1)
