"""Telling a day's real changes from input that would destroy good data.

A real day changes about 0.1% of the register, and retired objects stay in its files.
"""

from collections.abc import Iterator

from store.extracts.diff import Tally
from store.projection.derived import Store
from store.tables import quote

SHARE = 0.02
FEW_ROWS = 36
FEW_VALUES = 3


def excessive(store: Store, table: str, tally: Tally) -> Iterator[str]:
    """Describe each loss in `tally` that is too large. Call it after the table was changed.

    In a derived table, a lost reference shows as blanks, so those count as lost rows do.
    """

    def count(where: str = "1", limit: float = -1) -> int:
        query = f"SELECT count(*) FROM (SELECT 1 FROM {quote(table)} WHERE {where} LIMIT ?)"
        return int(store.value(query, [int(limit)]))

    def rows_before(limit: float = -1) -> int:
        return count(limit=limit) + tally.deleted - tally.inserted

    def is_over(share: float, lost: int) -> bool:
        return lost > share * rows_before(lost / share + tally.inserted + 1)

    if (tally.deleted > FEW_ROWS and is_over(SHARE, tally.deleted)) or (
        tally.from_extract and tally.deleted and is_over(0.5, tally.deleted)
    ):
        yield f"delete {tally.deleted:,} of the {rows_before():,} rows in {table}"
    for column, lost in tally.blanked.items():
        if lost <= (FEW_VALUES if tally.from_extract else FEW_ROWS):
            continue
        left = count(f"{quote(column)} IS NOT NULL", lost)
        if not left or (
            lost > FEW_ROWS and (left < lost or (table in store.derived and is_over(SHARE, lost)))
        ):
            yield f"empty {column} in {lost:,} rows of {table}"
