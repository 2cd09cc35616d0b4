"""Getting started: `init` and `demo`."""

from importlib.resources import files
from pathlib import Path

import click

from daemon.common import config
from daemon.common.errors import Failure


@click.command()
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default=".")
def init(folder: Path) -> None:
    """Write a commented spejl.toml and the folders in DIR. An existing one is never replaced."""
    file = folder / config.DEFAULT_FILE
    if file.exists():
        raise Failure(f"{file} exists already, and was left as it is")
    folder.mkdir(parents=True, exist_ok=True)
    file.write_bytes(files("daemon").joinpath("template.toml").read_bytes())
    settings = config.load(file)
    for path in settings.inbox.path, settings.parsers.path, settings.pipelines.path:
        path.mkdir(exist_ok=True)
    click.echo(f"Wrote {file}. Set SPEJL_DATAFORDELER_API_KEY, then start `spejl run`.")


@click.command()
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default="spejl-demo")
def demo(folder: Path) -> None:
    """Run the real daemon on made-up data in DIR, show what happened, and exit."""
    from daemon.demo.tour import tour

    tour(folder)
