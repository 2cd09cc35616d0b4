"""The daemon: sources and pipelines on their schedules, and beside them the inbox and followers."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import UTC
from functools import partial
from typing import Self

from daemon import followers
from daemon.common.config import Config, MailboxSettings, SourceSettings
from daemon.common.errors import EXPECTED, ConfigError, describe
from daemon.common.logs import log, progress_lines
from daemon.common.scheduler import ScheduledTask, Scheduler
from daemon.common.timing import Schedule
from daemon.followers.bills import BillLinks, DueBills
from daemon.inbox.loop import Inbox
from daemon.notify import rules
from daemon.pipeline_jobs.planner import PipelinePlanner
from daemon.service.health import HealthRecorder
from daemon.sources import syncing
from daemon.sources.base import Gone, Source, SyncOptions
from daemon.sources.datafordeler.source import let_time_pass
from daemon.status import DAEMON_LOCK
from store.errors import AlreadyRunning, Stopped
from store.log import drafts
from store.open import open_store
from store.projection.derived import Store

STOP_SECONDS = 5
TICK = Schedule("3s")
_HEALTH_ROUNDS = 3


class Service:
    """Runs every job, once or until it is stopped. Entering it locks out a second daemon."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._stopping = threading.Event()
        self._scheduler = Scheduler()
        self._inbox = Inbox(config)
        self._planner = PipelinePlanner(config, self._stopping, self._attempt)
        self._followers = followers.Followers(config.database)
        self._rules: list[rules.RuleFollower] = []
        self._housekeeping = Housekeeping()
        self._resources = ExitStack()
        self._last_errors: dict[str, str] = {}

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            store = open_store(self._config.database, writable=True, progress=progress_lines())
            resources.enter_context(store)
            resources.enter_context(store.locks.hold("spejl run"))
            # `status` probes this one, and so can never be mistaken for a second daemon.
            resources.enter_context(store.locks.hold(DAEMON_LOCK, wait=True))
            self._rules = rules.plan(self._config, store)
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.release()

    def run_once(self) -> bool:
        """Do each job once, and say whether all succeeded."""
        outcomes: list[object] = [self._attempt("housekeeping", self._housekeeping.run)]
        outcomes += [job.run() for job in self._source_jobs()]
        outcomes.append(self._inbox.run_once())
        if of_pipelines := self._planner.run_once():
            outcomes += [*of_pipelines, self._inbox.run_once()]  # they may have dropped documents
        return self._follow_once() and all(outcomes)

    def start(self) -> None:
        """Start the inbox and the schedules, in the background."""
        self._inbox.start()
        self._scheduler.start()
        self._followers.start()
        self._plan()
        log.info("running on %s", self._config.database)

    def reload(self, config: Config) -> None:
        """Take new settings. Work under way goes on with those that it began with."""
        if config.database != self._config.database:
            raise ConfigError("a change of database takes a restart")
        with open_store(config.database, writable=True, create=False) as store:
            self._rules = rules.plan(config, store)
        before, self._config = self._config, config
        if Inbox.settings_of(config) != Inbox.settings_of(before):
            self._inbox.stop(STOP_SECONDS)
            self._inbox = Inbox(config)
            self._inbox.start()
        self._planner = PipelinePlanner(config, self._stopping, self._attempt)
        self._plan()

    def dead_part(self) -> str | None:
        """The name of a part that has stopped working, if any has."""
        if not self._scheduler.is_alive():
            return "the scheduler"
        return self._inbox.dead_part() or self._followers.dead_part()

    def activity(self) -> str:
        """A line on what is syncing or failing, for systemd."""
        busy = [name for name in self._scheduler.running if name in self._config.sources]
        current = {*self._config.sources, *self._scheduler.planned}
        names = [name for name in dict(self._last_errors) if name in current]
        failing = [f"{name} is failing" for name in (*names, *self._followers.failing)]
        return "; ".join([*(f"syncing {name}" for name in busy), *failing]) or "running"

    def stop(self) -> bool:
        """Stop all work. Returns False if some had not ended in time."""
        deadline = time.monotonic() + STOP_SECONDS
        self._stopping.set()
        parts = self._inbox, self._followers, self._scheduler
        return all([part.stop(deadline - time.monotonic()) for part in parts])  # noqa: C419

    def release(self) -> None:
        """Close the database, and give up the daemon's locks."""
        self._resources.close()

    def _follow_once(self) -> bool:
        once = partial(followers.run_once, database=self._config.database)
        outcomes = [once([BillLinks(), DueBills(self._config)])]
        outcomes.append(once(rule for rule in self._rules if not rule.follows_health))
        # These go last, so that they see what has just failed or recovered, their own kind too.
        watching = [rule for rule in self._rules if rule.follows_health]
        for turn in range(_HEALTH_ROUNDS):
            outcomes.append(once([recorder := HealthRecorder(self._config, is_starting=False)]))
            if not (watching and (recorder.events or not turn)):
                break
            outcomes.append(once(rule for rule in watching if not rule.error))
        return all(outcomes)

    def _plan(self) -> None:
        recorder = HealthRecorder(self._config, is_starting=True)
        self._followers.plan([BillLinks(), DueBills(self._config), recorder, *self._rules])
        self._scheduler.plan("sources", self._source_jobs())
        chores = {"housekeeping": self._housekeeping.run, "pipelines": self._plan_pipelines}
        if self._config.datafordeler:
            chores["future rows"] = _follow_clock
        self._scheduler.plan(
            "chores",
            [
                ScheduledTask(name, TICK, UTC, partial(self._attempt, name, run))
                for name, run in chores.items()
            ],
        )

    def _plan_pipelines(self, store: Store) -> None:
        if (jobs := self._planner.replan(store)) is not None:
            self._scheduler.plan("pipelines", jobs)

    def _source_jobs(self) -> list[ScheduledTask]:
        config = self._config

        def task(
            name: str, settings: MailboxSettings | SourceSettings, work: Callable[[Store], object]
        ) -> ScheduledTask:
            run = partial(self._attempt, name, work)
            return ScheduledTask(name, settings.schedule, config.timezone, run, definition=settings)

        sources = syncing.configured(config, self._stopping)
        tasks = [task(each.name, each.settings, partial(self._sync, each)) for each in sources]
        if config.mailbox:
            from daemon.mailbox.fetch import fetch  # slow to import

            tasks.insert(0, task("mailbox", config.mailbox, partial(fetch, config=config)))
        return tasks

    def _attempt(self, name: str, work: Callable[[Store], object]) -> bool:
        """Run a job on a connection of its own. A failure is logged, and returns False."""
        database = self._config.database
        try:
            with open_store(database, writable=True, create=False, stop=self._stopping) as store:
                work(store)
        except Stopped:
            return False
        except Exception as error:
            if self._last_errors.get(name) != describe(error):
                log.error("%s: %s", name, describe(error), exc_info=not isinstance(error, EXPECTED))
            self._last_errors[name] = describe(error)
            if isinstance(error, Gone):
                self._scheduler.drop("sources", name)
            return False
        if self._last_errors.pop(name, None):
            log.info("%s: working again", name)
        return True

    def _sync(self, source: Source, store: Store) -> None:
        # Giving way to a chore or a command would put the sync off for a whole interval.
        with store.locks.hold(source.name, wait=True):
            outcome = syncing.sync(source, store, SyncOptions(), progress_lines())
        if outcome.events:
            log.info("%s: %s", source.name, outcome)


def _follow_clock(store: Store) -> None:
    # A sync that is running has the lock, and the next tick will do.
    with suppress(AlreadyRunning):
        let_time_pass(store)


# A reader that has blocked the checkpoint for this many rounds is warned of.
_ROUNDS_OF_PATIENCE = 3


class Housekeeping:
    """Clears crashed writers' drafts, empties the WAL, and warns of a reader that blocks that."""

    def __init__(self) -> None:
        self._stuck_at: int | None = None
        self._rounds = 0

    def run(self, store: Store) -> None:
        drafts.clear_abandoned(store)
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
