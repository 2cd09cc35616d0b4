from pathlib import Path

import click

from daemon.demo.tour import tour


@click.command()
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default="spejl-demo")
def demo(folder: Path) -> None:
    """Run the real daemon on made-up data in DIR, show what happened, and exit."""
    tour(folder)
