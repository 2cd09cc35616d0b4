"""Stores the pages of a job's runs, and reads them again: to catch up, or into a new table."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

import msgspec

from daemon.common.errors import EXPECTED, Failure, describe
from daemon.common.logs import counted, log
from daemon.pipeline_jobs.tables import PastRows, RunReport, baseline, owner_of, put_baseline
from pipelines.errors import RunFailed
from pipelines.run import RunResult
from pipelines.runtime.context import Host
from pipelines.runtime.job import Job
from pipelines.runtime.recording import Manifest, Playback
from store.projection.derived import Store
from store.state.stored_pages import StoredPages, StoredRun
from store.write.batch import open_batch

_WARNINGS_SHOWN = 5


class PastRuns:
    """The stored runs of one job, whose table has that `owner`. `run` runs a job with a host."""

    def __init__(
        self, store: Store, job: Job, owner: str, host: Host, run: Callable[[Job, Host], RunResult]
    ) -> None:
        self.pages = StoredPages(store, owner)
        self._store, self._job, self._owner, self._run = store, job, owner, run
        self._host = replace(host, dry_run=True, cache=None)

    def add(self, run_id: str, fetched_at: str, result: RunResult) -> StoredRun | None:
        """Stores a run's pages, if the job keeps them, and removes those past its limits."""
        settings, run = self._job.settings, None
        with self._store.write():
            if result.manifest and result.manifest.pages:
                manifest = self.pages.add(fetched_at, msgspec.msgpack.encode(result.manifest))
                failed_with = self._job.definition if result.errors else None
                run = StoredRun(fetched_at, run_id, manifest, False, failed_with)
                self.pages.add_run(run, settings.keep_days)
            self.pages.prune(settings.keep_days * (not result.is_private), settings.keep_bytes)
        return run

    def catch_up(self) -> None:
        """Logs the changes of the runs that failed since the last good one, and that now pass.

        A run is tried again only after the job has been edited.
        """
        job = self._job
        waiting = self.pages.runs(since_last_taken=True)
        runs = [run for run in waiting if run.failed_with != job.definition]
        if not (runs and job.table):
            return
        try:
            taken = self._read(runs, job.table, marks=True)
        except (*EXPECTED, RunFailed) as error:
            log.warning("%s: could not catch up: %s", owner_of(job.name), describe(error))
        else:
            if taken:
                log.info("%s: caught up on %s", owner_of(job.name), counted(len(taken), "run"))

    def replay(self, table: str) -> RunReport:
        """Reads all the stored runs into a new table."""
        if self._store.exists(table):
            raise Failure(f"the table {table} exists; --into takes the name of a new one")
        if not (runs := self.pages.runs()):
            raise Failure(f"{self._job.name} has no stored pages; see `Stored pages` in the manual")
        if not (taken := self._read(runs, table, marks=False)):
            raise Failure(f"{self._job.name}: none of its stored runs can be read")
        log.info("%s: read %d of %s", table, len(taken), counted(len(runs), "stored run"))
        return RunReport(taken[-1].rows, sum(report.pages for report in taken), None)

    def _read(self, runs: list[StoredRun], table: str, *, marks: bool) -> list[RunReport]:
        """Logs the rows of the runs that pass, all in one batch. `marks` notes how each went."""
        job, store = replace(self._job, table=table), self._store
        summary, outcomes, left_out = baseline(store, job, self._owner), [], 0
        taken: list[RunReport] = []
        with open_batch(store, self._owner) as batch:
            past, last = PastRows(store, batch, table, self._job.name), None
            for run in runs:
                if run.manifest == last:  # The same pages give the same rows.
                    taken.append(taken[-1])
                    outcomes.append(run._replace(is_taken=True))
                    continue
                result = self._played(job, run, replace(self._host, baseline=summary))
                if self._host.stop.is_set():
                    raise Failure("the run was stopped before it was complete")
                if result.errors or not result.found_rows:
                    if (left_out := left_out + 1) <= _WARNINGS_SHOWN:
                        cause = next(iter(result.errors), "its pages give no rows")
                        cause = cause.partition(". If that is right")[0]
                        log.warning("%s: left out the run of %s: %s", table, run.fetched_at, cause)
                    outcomes.append(run._replace(failed_with=job.definition))
                    continue
                past.add(result.table, run.run_id, run.fetched_at)
                summary, last = result.baseline, run.manifest
                taken.append(RunReport(result.row_count, result.pages, None))
                outcomes.append(run._replace(is_taken=True))
            batch.prepare()
            with store.write():
                batch.publish()
                put_baseline(store, job, self._owner, summary)
                for outcome in outcomes if marks else ():
                    self.pages.update(outcome)
        return taken

    def _played(self, job: Job, run: StoredRun, host: Host) -> RunResult:
        """Runs the job on a run's pages. Holds apply, unless the run was accepted at the time."""
        manifest = msgspec.msgpack.decode(self.pages.content(run.manifest), type=Manifest)
        settings = msgspec.structs.replace(job.settings, accept_losses=bool(run.is_taken))
        playback, now = (
            Playback(manifest, self.pages.content),
            datetime.fromisoformat(run.fetched_at),
        )
        return self._run(replace(job, settings=settings), replace(host, playback=playback, now=now))
