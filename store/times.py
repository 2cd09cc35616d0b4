"""Times as the file spells them: UTC, to the microsecond, so that they sort as text."""

from datetime import UTC, datetime


def stamp(moment: datetime | None = None) -> str:
    """The moment, or now, as the file stores times."""
    moment = (moment or datetime.now(UTC)).astimezone(UTC)
    return moment.isoformat(timespec="microseconds").replace("+00:00", "Z")
