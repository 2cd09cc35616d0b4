"""Requests to run a job out of turn. Each is a file beside the locks, until a run takes it."""

from pathlib import Path
from urllib.parse import quote

from store.sqlite.connection import Database


def make(store: Database, name: str, *, accept_losses: bool = False) -> None:
    """Ask for one run of a job."""
    file = _file(store, name, accept_losses)
    file.parent.mkdir(exist_ok=True)
    file.touch()


def is_waiting(store: Database, name: str) -> bool:
    """Whether a run has been asked for, and has not begun."""
    return _file(store, name, False).exists() or _file(store, name, True).exists()


def take(store: Database, name: str) -> bool:
    """Remove a job's requests as its run begins. Returns whether that run is to accept losses."""
    _file(store, name, False).unlink(missing_ok=True)
    try:
        _file(store, name, True).unlink()
    except FileNotFoundError:
        return False
    return True


def _file(store: Database, name: str, accept_losses: bool) -> Path:
    verb = "accept" if accept_losses else "run"
    return Path(f"{store.path}-locks", quote(f".{verb} {name}", safe=" "))
