"""What the store raises."""

import sqlite3

DatabaseFault = sqlite3.Error


class StoreError(Exception):
    """A refusal, worded for the user."""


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
    """A guarded batch was not published. The message says what it would have done."""


class Stopped(BaseException):
    """The process is shutting down. Like KeyboardInterrupt, it passes `except Exception`."""
