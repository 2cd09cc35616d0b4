"""The store's exceptions."""

import sqlite3

DatabaseFault = sqlite3.Error


class StoreError(Exception):
    """The store refuses to do something. The message is worded for the user."""


class NameTaken(StoreError):
    """A table, view or index of the user's has a name that spejl needs."""

    def __init__(self, name: str, maker: str = "spejl") -> None:
        super().__init__(
            f"{name} is already in the database, and {maker} did not make it. It was left as it "
            "is; give it another name, and try again"
        )


class AlreadyRunning(StoreError):
    """Another thread or process holds the lock for this work."""


class TooMuchLost(StoreError):
    """A batch was not published, since it would lose too much. The message says what."""


class Stopped(BaseException):
    """The process is shutting down. Like KeyboardInterrupt, it passes `except Exception`."""
