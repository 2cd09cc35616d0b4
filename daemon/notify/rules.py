"""Checking the rules, and following a rule's stream for one of its receivers."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from itertools import compress

from daemon.common import logs
from daemon.common.config import Config, Rule
from daemon.common.errors import ConfigError
from daemon.followers import Follower
from daemon.notify.receivers import JetStream, MissingSecret, Receiver, Webhook, filled
from store import log
from store.errors import Stopped, StoreError
from store.log import feed
from store.log.backlog import Span, backlog
from store.log.feed import Event
from store.projection.derived import Store
from store.rules import deliveries
from store.rules.condition import Change, Condition
from store.rules.health import HEALTH
from store.rules.lasting import has_lasted
from store.tables import as_json, fold

MOST_MESSAGES = 50  # a person who is owed more batches than this gets them as one
_COLUMN = re.compile(r"""\b(?:old|new)(?:\.|\[["'])(\w+)""")
_LONGEST_LAG = 1000  # positions by which the stored one may trail, while the stream is quiet


def open_receiver(rule: Rule, to: str) -> Receiver:
    """The receiver that one of a rule's `to` names."""
    url = filled(to.strip())
    scheme = url.partition("://")[0].lower()
    if scheme in ("http", "https"):
        return Webhook(rule, url)
    if scheme in ("nats", "tls"):
        return JetStream(rule, url)
    from daemon.notify.people import Person  # slow to import

    return Person(rule, url)


def check(rule: Rule, store: Store | None) -> None:
    """Raise ConfigError for a bad receiver, or for a column that does not exist."""
    for to in rule.receivers.values():
        try:
            with suppress(MissingSecret):
                open_receiver(rule, to)
        except ConfigError as error:
            raise ConfigError(f"{rule.label(to)}: {error}") from None
    if not (store and (stream := log.streams(store, derived=True).get(fold(rule.stream)))):
        return
    columns = f"{rule.stream} has the columns {', '.join(stream.table.columns)}"
    for tag in re.findall(r"\{[{%].*?[}%]\}", rule.message or "", re.S):
        if unknown := set(_COLUMN.findall(tag)) - stream.table.columns.keys():
            raise ConfigError(f"{rule.job}: `message`: no such column: {min(unknown)}; {columns}")
    try:
        with closing(Condition(store.path, rule.stream, rule.when or "1")) as condition:
            condition.holds([])
    except StoreError as error:
        if "no such table" not in str(error):
            raise ConfigError(f"{rule.job}: {error}; {columns}") from None
        logs.log.warning("%s: %s", rule.job, error)  # a job may be about to make it


def plan(config: Config, store: Store) -> list["RuleFollower"]:
    """Check the rules, let the new ones start at the present, and make their followers."""
    known, followers = deliveries.read(store), []
    wanted: dict[deliveries.Key, tuple[str, str]] = {}
    for rule in config.notify:
        setup = fold(rule.stream), as_json([rule.when, rule.message])
        keys = {deliveries.Key(rule.name, id_): to for id_, to in rule.receivers.items()}
        # A rule that was accepted before its stream came must not stop the next start.
        is_known = any((known[k].stream, known[k].checked) == setup for k in keys.keys() & known)
        check(rule, None if is_known else store)
        wanted |= dict.fromkeys(keys, setup)
        followers += [RuleFollower(rule, to, key) for key, to in keys.items()]
    deliveries.register(store, wanted)
    return followers


class Selection(ExitStack):
    """Picks the events that a rule sends. Leaving it closes the condition's connection."""

    def __init__(self, rule: Rule, store: Store) -> None:
        super().__init__()
        self._rule, self._store = rule, store
        self._condition: Condition | None = None

    def events(self, after: int, until: int, now: datetime | None = None) -> Iterator[Event]:
        """Those in a range that meet `when`, and if `now` is given, that have lasted until then."""
        for page in feed.between(self._store, after, until, self._rule.stream):
            met = compress(page, self._holds([(event.old, event.new) for event in page]))
            if now and (wait := self._rule.wait):
                yield from (e for e in met if has_lasted(self._store, e, wait, now, self._holds))
            else:
                yield from met

    def _holds(self, changes: Sequence[Change]) -> list[bool]:
        if not (self._rule.when and changes):
            return [True] * len(changes)
        if not self._condition:
            condition = Condition(self._store.path, self._rule.stream, self._rule.when)
            self._condition = self.enter_context(closing(condition))
        return self._condition.holds(changes)


class RuleFollower(Follower):
    """Delivers a rule's events to one of its receivers, which so holds up none of the others."""

    def __init__(self, rule: Rule, to: str, key: deliveries.Key) -> None:
        super().__init__(rule.label(to), (rule, to))
        self._rule, self._to, self._key = rule, to, key
        self.follows_health = fold(rule.stream) == HEALTH.name
        self._position = 0
        self._is_new = True
        self._started = datetime.now(UTC)

    def catch_up(self, store: Store) -> float | None:
        # What has been sent must be noted also during a stop, or it would be sent again.
        store.stop = threading.Event()
        rule, head, self._started = self._rule, log.head(store), datetime.now(UTC)
        if not (stored := deliveries.read(store, rule.name).get(self._key)):
            return None  # a reload has removed it
        spans, until, due_in = [], head, None
        after = max(self._position, stored.position)
        for span in backlog(store, rule.stream, after, head, store.numbered_sources):
            age = self._started - span.recorded_at
            if rule.wait and abs(age) < rule.wait:  # a time far ahead is from a wrong clock
                until, due_in = span.after, (rule.wait - age).total_seconds()
                break
            spans.append(span)
        if spans or stored.error or self._is_new:
            # While a receiver is down, what it is owed stays as it was when it first failed.
            self._deliver(store, spans, stored.behind_since or self._started)
        self._position, self._is_new = until, False
        if spans or stored.behind_since or until - stored.position > _LONGEST_LAG:
            deliveries.advance(store, self._key, until, sent=False, caught_up=True)
        return due_in

    def note_failure(self, store: Store, error: str, pause: float) -> None:
        retry_at = datetime.now(UTC) + timedelta(seconds=pause)
        deliveries.fail(store, self._key, error, retry_at, self._started)

    def _deliver(self, store: Store, spans: list[Span], now: datetime) -> None:
        receiver = open_receiver(self._rule, self._to)
        if receiver.is_person and len(spans) > MOST_MESSAGES:
            groups = [spans]
        else:
            groups = [[span] for span in spans]
        with Selection(self._rule, store) as selection:
            for group in groups:
                events = (e for s in group for e in selection.events(s.after, s.until, now))
                for position, parcel in receiver.pack(events):
                    if self.stop.is_set():
                        raise Stopped
                    receiver.send(parcel, self.stop)
                    deliveries.advance(store, self._key, position, sent=True, caught_up=False)
