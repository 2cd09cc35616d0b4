"""What the store raises."""

import sqlite3

DatabaseFault = sqlite3.Error


class StoreError(Exception):
    """A refusal, worded for the user."""


class AlreadyRunning(StoreError):
    """Another thread or process holds the lock for this work."""


class TooMuchLost(StoreError):
    """A guarded batch was not published. The message says what it would have done."""


class Stopped(BaseException):
    """The process is shutting down. Like KeyboardInterrupt, it passes `except Exception`."""
