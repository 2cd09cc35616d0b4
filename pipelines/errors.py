"""The errors of loading and running a job."""

from collections.abc import Iterable
from difflib import get_close_matches


class DefinitionError(Exception):
    """A job is wrong as written. Each of its problems reads "file:line: cause"."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = list(problems)


class RunFailed(Exception):
    """A page or task cannot be done. The message becomes one of the run's errors."""


class PageGone(RunFailed):
    """The page does not exist: status 404 or 410, or a missing file."""


class Refused(RunFailed):
    """spejl's own rules forbid the request."""


class SelectorFailed(RunFailed):
    """The page has nothing of use where the selector of `column` points."""

    def __init__(self, cause: str, column: str = "") -> None:
        super().__init__(cause)
        self.column = column


class Stopped(BaseException):
    """The host asked the run to stop. Like KeyboardInterrupt, it passes `except Exception`."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Gives "; did you mean `x`?" for a mistyped name, or nothing if no known name is near it."""
    spellings = {candidate.lower(): candidate for candidate in known}
    near = get_close_matches(name.lower(), spellings, n=1, cutoff=0.7)
    return f"; did you mean `{spellings[near[0]]}`?" if near else ""
