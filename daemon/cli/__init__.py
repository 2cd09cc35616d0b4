"""The `spejl` command. A topic's module is imported only when one of its commands is called."""

import importlib
import io
import sys
from pathlib import Path
from typing import Any

import click

from daemon.common.errors import EXPECTED, ConfigError, describe

COMMANDS = {
    "init": ("setup", "Write a commented configuration"),
    "demo": ("setup", "Run the daemon on made-up data"),
    "run": ("service", "Run the daemon"),
    "status": ("service", "Show how each source is doing"),
    "serve": ("serve", "Answer DAWA's API from the database"),
    "web": ("web", "Open the private pages: status, bills and review"),
    "sync": ("register", "Update the address register now"),
    "latest": ("register", "Print the source's newest version"),
    "search": ("addresses", "Complete an address"),
    "match": ("match", "Find the one address that a text means"),
    "near": ("addresses", "Find the addresses nearest to a point"),
    "parse": ("bills", "Try one document, and store nothing"),
    "reparse": ("bills", "Parse stored documents again"),
    "forget": ("bills", "Erase a document and withdraw its bills"),
    "bill": ("spending", "Approve, correct or dismiss a bill"),
    "report": ("accounts", "Show spending by month, with gaps and spikes"),
    "due": ("accounts", "Show the bills that fall due, and how to pay them"),
    "export": ("accounts", "Write the bills for a bookkeeper"),
    "worker": ("bills", "Parse documents for a daemon elsewhere"),
    "pipeline": ("pipelines", "Check or run a pipeline"),
    "notify": ("notify", "Try a notification rule"),
    "query": ("log", "Run read-only SQL"),
    "events": ("log", "Print the log as JSON Lines"),
    "history": ("log", "Print one row's changes"),
    "as-of": ("log", "Print a table as it once stood"),
    "verify": ("maintenance", "Compare the tables with the log"),
    "rebuild": ("maintenance", "Make the tables anew from the log"),
    "upgrade": ("maintenance", "Bring an older spejl's database to today's format"),
    "backup": ("maintenance", "Copy the database while it is in use"),
}
"""Each one's module, and its line in the help."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.{COMMANDS[cmd_name][0]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, line) for name, (_, line) in COMMANDS.items()])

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
    from daemon.common import logs

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    logs.set_up()
    ctx.obj = config
