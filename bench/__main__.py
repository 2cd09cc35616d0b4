import os
import platform
import sqlite3
from functools import partial
from pathlib import Path

import click

from bench import (
    api,
    api_areas,
    dawa,
    documents,
    geodata,
    mailbox,
    matching,
    national,
    notify,
    ocr,
    pipeline_pages,
    web,
)

BENCHMARKS = {
    "dawa": dawa.main,
    "lean": partial(national.load, lean=True),
    "floor": national.floor,
    "load": national.load,
    "queries": national.queries,
    "xlsx": national.workbook,
    "matching": matching.main,
    "api": api.main,
    "api-areas": api_areas.main,
    "replication": national.replication,
    "web": web.main,
    "upkeep": national.upkeep,
    "reconcile": national.reconcile,
    "rebuild": national.rebuild,
    "disturbed": national.disturbed,
    "area": national.area,
    "dagi": partial(geodata.load, register="DAGI", layer="dagi_kommuneinddeling"),
    "mat": partial(geodata.load, register="MAT", layer="mat_lodflade"),
    "inbox": documents.inbox,
    "mailbox": mailbox.main,
    "notify": notify.main,
    "reader": documents.reader,
    "ocr": lambda data, scale: ocr.main(),
    "workers": documents.workers,
    "spending": documents.spending,
    "pipelines": lambda data, scale: pipeline_pages.main(),
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@click.option("--scale", default=0.1, show_default=True, help="1 is all of Denmark.")
@click.option("--data", type=Path, default="bench/data", help="Where generated rows are kept.")
def main(names: tuple[str, ...], scale: float, data: Path) -> None:
    """Run the named benchmarks, or all. Those from `queries` to `rebuild` use `load`'s file."""
    os.environ["no_proxy"] = "127.0.0.1"
    versions = f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    print(f"{os.cpu_count()} {platform.machine()} cores, {versions}, scale {scale:g}")
    for name in names or BENCHMARKS:
        print(f"\n{name}", flush=True)
        BENCHMARKS[name](data.absolute(), scale)


main()
