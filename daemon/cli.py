"""The `spejl` command. Each subcommand is a module that is imported only when it is called."""

import gc
import importlib
import io
import sys
from pathlib import Path
from typing import Any

import click

from daemon.errors import EXPECTED, ConfigError, describe

COMMANDS = {
    "init": "Write a commented configuration",
    "demo": "Run the daemon on made-up data",
    "run": "Run the daemon",
    "sync": "Update the address register now",
    "latest": "Print the source's newest version",
    "status": "Show how each source is doing",
    "search": "Complete an address",
    "match": "Find the one address that a text means",
    "near": "Find the addresses nearest to a point",
    "parse": "Try one document, and store nothing",
    "reparse": "Parse stored documents again",
    "forget": "Erase a document and withdraw its bills",
    "worker": "Parse documents for a daemon elsewhere",
    "pipeline": "Check or run a pipeline",
    "query": "Run read-only SQL",
    "events": "Print the log as JSON Lines",
    "history": "Print one row's changes",
    "as-of": "Print a table as it once stood",
    "verify": "Compare the tables with the log",
    "rebuild": "Make the tables anew from the log",
    "backup": "Copy the database while it is in use",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(importlib.import_module(f"daemon.commands.{name}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has had enough
        except UnicodeEncodeError:
            raise click.UsageError("an argument is not UTF-8 text") from None
        except EXPECTED as error:
            click.echo(f"spejl: {describe(error)}", err=True)
            ctx.exit(2 if isinstance(error, ConfigError) else 1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    envvar="SPEJL_CONFIG",
    help="The configuration file. Default: $SPEJL_CONFIG, else ./spejl.toml.",
)
@click.version_option(package_name="spejl")
@click.pass_context
def main(ctx: click.Context, config: Path | None) -> None:
    """Keep one SQLite file true."""
    from daemon import logs

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    logs.set_up()
    gc.set_threshold(50_000)  # loads make millions of rows, none of them in a cycle
    ctx.obj = config
