"""Failures that are told to the user in one line, with no traceback."""

from store.errors import DatabaseFault, StoreError


class Failure(Exception):
    """The work could not be done: exit status 1."""


class ConfigError(Failure):
    """The call or the configuration is wrong: exit status 2."""


EXPECTED = (Failure, StoreError, DatabaseFault, OSError)

_DATABASE_FAULTS = {
    "SQLITE_CORRUPT": "the database is damaged; restore a backup",
    "SQLITE_FULL": "the database's disk is full, or that of SQLite's temporary files "
    "(SQLITE_TMPDIR, else /var/tmp)",
}


def describe(error: BaseException) -> str:
    """An error as one line for the user."""
    if isinstance(error, DatabaseFault):
        kind = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        text = _DATABASE_FAULTS.get(kind, f"database: {error}")
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    elif isinstance(error, EXPECTED):
        text = str(error)
    else:
        text = f"unexpected {type(error).__name__}: {error}"
    # A file name that is not UTF-8 could be neither stored nor printed.
    return " ".join(text.split()).encode(errors="replace").decode()
