"""A task group's `live`: for how long a fetched page is used again."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import isodate  # type: ignore[import-untyped]

from pipelines.java.dates import DatePattern


@dataclass(frozen=True)
class Lifetime:
    expiry: Callable[[datetime], datetime]

    @classmethod
    def parse(cls, text: str, date_times: DatePattern) -> "Lifetime":
        """An ISO 8601 duration, or a fixed time in the job's dateTimePattern."""
        try:
            if text.strip().upper().startswith("P"):
                duration = isodate.parse_duration(text.strip().upper())
                lifetime = cls(lambda fetched_at: fetched_at.astimezone(UTC) + duration)
            else:
                lifetime = cls(lambda fetched_at: date_times.parse(text, fetched_at))
            lifetime.expiry(datetime.now(UTC))
        except (ValueError, OverflowError):
            raise ValueError(
                f"`live: {text}` is neither a duration such as PT30M or P1W "
                f"nor a time as `{date_times.pattern}`"
            ) from None
        return lifetime

    def covers(self, fetched_at: datetime, now: datetime) -> bool:
        return self.expiry(fetched_at.astimezone(now.tzinfo)) > now
