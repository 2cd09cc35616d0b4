"""The one retry loop. Each caller brings its own policy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

T = TypeVar("T")


@dataclass(frozen=True)
class RetryPolicy:
    """How often to retry. A pause is the error's `retry_after`, or else `first_pause`, doubling."""

    retries: int
    first_pause: float
    longest_pause: float
    is_transient: Callable[[Exception], bool]

    def run(self, attempt: Callable[[], T], pause: Callable[[float, Exception], None]) -> T:
        """`pause` waits for that many seconds after that error, or raises to give up."""
        for number in range(self.retries):
            try:
                return attempt()
            except Exception as error:
                if not self.is_transient(error):
                    raise
                seconds = getattr(error, "retry_after", 0) or self.first_pause * 2**number
                pause(min(seconds, self.longest_pause), error)
        return attempt()


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that a response asks for, as a number or as a date. 0 if it does not ask."""
    try:
        return Retry().parse_retry_after(headers["Retry-After"])
    except (KeyError, InvalidHeader, ValueError, OverflowError):
        return 0
