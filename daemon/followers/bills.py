"""The followers that keep the bills in step with the register and the calendar."""

from datetime import datetime

from daemon.common.config import Config
from daemon.followers import Follower
from store.bills.due import DueStream
from store.bills.links import link_bills
from store.projection.derived import Store

CALENDAR_SECONDS = 30  # between looks at the date


class BillLinks(Follower):
    """Links bills to addresses that came after them."""

    def __init__(self) -> None:
        super().__init__("bill links")

    def catch_up(self, store: Store) -> None:
        link_bills(store)


class DueBills(Follower):
    """Keeps the stream `due`."""

    def __init__(self, config: Config) -> None:
        self._zone, self._days = config.timezone, config.inbox.due_days
        super().__init__("due", (self._zone, self._days))
        self._stream = DueStream()

    def catch_up(self, store: Store) -> float:
        self._stream.refresh(store, datetime.now(self._zone).date(), self._days)
        return CALENDAR_SECONDS
