"""Fetching an entity's extract. It runs in a process of its own, so it starts from the settings."""

import threading
from collections.abc import Iterator
from pathlib import Path

from daemon.config import DawaSettings
from daemon.sources.dawa.api import Api
from daemon.sources.dawa.sequence_api import SequenceApi
from daemon.sources.dawa.txid_api import TxidApi
from daemon.sources.http import Http
from store.extract import Extract, Piece
from store.pieces import Progress
from store.tables import Table


def api_for(unit: str, http: Http) -> Api:
    return (SequenceApi if unit == SequenceApi.unit else TxidApi)(http)


def read_extract(
    settings: DawaSettings, unit: str, version: int, folder: Path, table: Table, progress: Progress
) -> Iterator[Piece]:
    with Extract(table, folder, progress) as extract:
        api_for(unit, Http(settings, threading.Event())).extract(table.name, version, extract.add)
        yield from extract.pieces()
