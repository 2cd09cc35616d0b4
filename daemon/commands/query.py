import click

from daemon import output
from daemon.commands import current_config
from store.query import query as run_query


@click.command()
@click.argument("sql")
@click.option("--json", "as_json", is_flag=True, help="A JSON array of objects.")
@click.option("--csv", "as_csv", is_flag=True, help="CSV with a header row.")
def query(sql: str, as_json: bool, as_csv: bool) -> None:
    """Run one read-only SQL statement."""
    if as_json and as_csv:
        raise click.UsageError("choose --json or --csv")
    with run_query(current_config().database, sql) as rows:
        (output.json_array if as_json else output.csv_file if as_csv else output.table)(rows)
