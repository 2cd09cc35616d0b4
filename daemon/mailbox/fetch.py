"""One fetch: put the new messages in the inbox, and then store how far it has come.

The position only saves work. That each message is taken once rests on its file name, which is made
from the message itself, and so is the same after a kill, a restore or a move to another server.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import TypeVar

import msgspec

from daemon.common.config import Config, MailboxSettings
from daemon.common.errors import EXPECTED, Failure, describe
from daemon.common.logs import counted
from daemon.common.logs import log as daemon_log
from daemon.inbox import listing
from daemon.inbox.archive import Archive
from daemon.inbox.deposit import deposit
from daemon.mailbox import NAME, record_success
from daemon.mailbox.imap import Folder
from parsers.document import MAX_BYTES
from parsers.formats.mail_names import digest_in, name_of
from store import log
from store.bills import queries
from store.bills.documents import Arrival, open_documents
from store.errors import Stopped
from store.projection.derived import Store
from store.state import health
from store.times import stamp
from store.write.batch import open_batch

T = TypeVar("T")

_ROUND_MESSAGES = 200
_ROUND_BYTES = 1 << 20
_MOST_OWED = 20  # beyond so many, the fault is the server's and not the messages'
_HEADERS = "BODY.PEEK[HEADER]"
_WHOLE = "BODY.PEEK[]"


class _Position(msgspec.Struct):
    """How far a folder has been read."""

    folder: str
    """A digest of the settings and the UIDVALIDITY that give the UIDs their meaning."""
    uid: int = 0
    owed: list[int] = []
    """The earlier messages that the server has failed to give."""


def fetch(store: Store, config: Config) -> None:
    """Hand the new mail to the inbox, and record for `status` how that went."""
    assert config.mailbox
    with health.running(store, NAME):
        try:
            with closing(Folder(config.mailbox, config.folder)) as folder:
                taken = _Fetch(store, config, folder).run(config.mailbox)
        except Stopped:
            raise
        except Exception as error:
            with suppress(*EXPECTED):
                health.record(store, NAME, describe(error))
            raise
        record_success(store, has_news=bool(taken))
    if taken:
        daemon_log.info("%s: %s", NAME, counted(taken, "new message"))


class _Fetch:
    def __init__(self, store: Store, config: Config, folder: Folder) -> None:
        self._store, self._folder, self._inbox = store, folder, config.inbox.path
        self._archive = Archive(config)
        self._seen: set[str | None] = set()
        self._faults: dict[int, str] = {}
        self._taken = 0

    def run(self, settings: MailboxSettings) -> int:
        """Take every message that is new or owed, and return how many there were."""
        position = self._position(settings)
        uids = [uid for owed in position.owed for uid in self._folder.uids(owed, owed)]
        position.owed = list(uids)
        if uids := uids + self._folder.uids(position.uid + 1):
            # Listed before the database is asked, since a file leaves only once it is in there.
            self._seen = {digest_in(file.name) for file in listing.files(self._inbox, [])}
            self._seen.update(self._archive.forgotten_mail())
        for start in range(0, len(uids), _ROUND_MESSAGES):
            self._take_round(some := uids[start : start + _ROUND_MESSAGES])
            position.uid = max(position.uid, *some)
            position.owed = sorted({*position.owed} - {*some} | self._faults.keys())
            self._publish(position)
        if not uids and position.uid:
            self._publish(position)  # a message that was owed may have been deleted
        if self._faults:
            uid, cause = min(self._faults.items())
            raise Failure(
                f"{counted(len(self._faults), 'message')} will be tried again, and the others "
                f"are taken; the one with UID {uid}: {cause}"
            )
        return self._taken

    def _position(self, settings: MailboxSettings) -> _Position:
        place = settings.host, settings.user, settings.folder, settings.since, self._folder.open()
        digest = hashlib.sha256(msgspec.json.encode(place)).hexdigest()[:16]
        stored = msgspec.convert(log.cursor(self._store, NAME), _Position | None)
        return stored if stored and stored.folder == digest else _Position(digest)

    def _publish(self, position: _Position) -> None:
        """Store the position, once the files that it stands for would outlast a power cut."""
        if self._taken:
            os.fsync(descriptor := os.open(self._inbox, os.O_RDONLY))
            os.close(descriptor)
        with open_batch(self._store, NAME) as batch:
            batch.publish(msgspec.to_builtins(position))

    def _take_round(self, uids: list[int]) -> None:
        sizes = dict(self._fetch(uids, "RFC822.SIZE", int))
        for uid, head in self._fetch([u for u in sizes if sizes[u] > MAX_BYTES], _HEADERS, bytes):
            self._refuse(name_of(head), sizes[uid])
        groups: list[list[int]] = []
        room = 0
        for uid in sorted(uid for uid in sizes if sizes[uid] <= MAX_BYTES):
            if (room := room - sizes[uid]) < 0 or not groups:
                groups.append([])
                room = _ROUND_BYTES - sizes[uid]
            groups[-1].append(uid)
        for group in groups:
            for _, message in self._fetch(group, _WHOLE, bytes):
                self._take(message)

    def _fetch(self, uids: list[int], item: str, kind: type[T]) -> Iterator[tuple[int, T]]:
        """Ask for all at once and, if that fails, for each alone, so that none holds up another."""
        self._store.check_stop()
        self._folder.open()  # a server that cannot be reached is no message's fault
        found, cause = {}, "the server left it out"
        try:
            found = self._folder.fetch(uids, item)
        except Failure as failure:
            cause = str(failure)
        for uid in uids:
            if isinstance(value := found.get(uid), kind) and value:
                yield uid, value
            elif len(uids) > 1:
                yield from self._fetch([uid], item, kind)
            elif value not in (0, b"") and self._folder.uids(uid, uid):  # else empty, or deleted
                self._faults[uid] = cause
                if len(self._faults) > _MOST_OWED:
                    raise Failure(cause)

    def _take(self, message: bytes) -> None:
        name = name_of(message)
        if self._is_new(Arrival(name, stamp(), len(message), message)):
            deposit(self._inbox, name, message)
            self._taken += 1

    def _refuse(self, name: str, size: int) -> None:
        """Log a message that is too large as a failed document, without downloading it."""
        cause = f"over the limit of {MAX_BYTES:,} bytes in a mail; save its bill from the mailbox"
        if self._is_new(arrival := Arrival(name, stamp(), size, None, cause)):
            with open_documents(self._store) as documents:
                documents.arrive(arrival)
            daemon_log.warning("%s: %s: failed: %s", NAME, name, cause)

    def _is_new(self, arrival: Arrival) -> bool:
        is_seen = (digest := digest_in(arrival.file_name)) in self._seen
        self._seen.add(digest)
        return not (is_seen or queries.has_had(self._store, arrival.id, arrival.file_name))
