"""Chores on the database file itself."""

from daemon.logs import log
from store import upkeep
from store.database import Store

# Readers come and go. One that is still in the way after this many rounds is worth a word.
_ROUNDS_OF_PATIENCE = 3


class Housekeeping:
    def __init__(self) -> None:
        self._stuck_at: int | None = None
        self._rounds = 0

    def run(self, store: Store) -> None:
        upkeep.clear_abandoned_drafts(store)
        stuck_at = store.checkpoint()
        if stuck_at is not None and stuck_at == self._stuck_at:
            self._rounds += 1
            if self._rounds == _ROUNDS_OF_PATIENCE:
                log.warning(
                    "a reader holds a transaction open, so the WAL file grows until it ends"
                )
            return
        if self._rounds >= _ROUNDS_OF_PATIENCE:
            log.info("the reader's transaction has ended")
        self._stuck_at, self._rounds = stuck_at, 0
