"""The status of an address, an entrance or a road, and how each source spells it."""

from enum import IntEnum


class Status(IntEnum):
    """The values are DAWA's codes. The table `addresses` has the names, in lower case."""

    CURRENT = 1
    RETIRED = 2
    PROVISIONAL = 3
    ABANDONED = 4
    """It was provisional, and never came into force."""


LIVE = Status.CURRENT, Status.PROVISIONAL
TO_DAR: dict[int | None, int] = dict(zip(Status, (3, 4, 2, 5), strict=True))
FROM_DAR: dict[str | None, Status] = {str(TO_DAR[status]): status for status in Status}
FROM_WORD = {status.name.lower(): status for status in Status}
DAR_LIVE = tuple(code for code, status in FROM_DAR.items() if status in LIVE)
DAR_GONE = tuple(code for code in FROM_DAR if code not in DAR_LIVE)
"""These two print as SQL lists."""
