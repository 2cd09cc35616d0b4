"""Runs a job: seeds it, takes each page through its tasks, and judges the outcome."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from pipelines.context import Context, Run
from pipelines.errors import RunFailed, Stopped
from pipelines.fetch.passwords import without_password
from pipelines.host import Host
from pipelines.job import Job, Task, TaskGroup
from pipelines.output.table import Table
from pipelines.records import Locator, Page, Row
from pipelines.steps.base import Flow, Step


@dataclass(frozen=True)
class RunResult:
    """The outcome of a run, which is complete if it has no errors.

    After a partial run, `table` has the rows of the tasks that succeeded: they may be stored, but
    a row that is absent may still exist. It is empty if the rows cannot be trusted at all.
    """

    errors: list[str]
    warnings: list[str]
    pages: int
    row_count: int
    table: Table
    lines: Callable[[], Iterator[str]]
    write_files: Callable[[], None]
    """For a host that has asked to choose the moment. It may raise RunFailed."""


def run_job(job: Job, host: Host) -> RunResult:
    """Failures are in the result, not raised. Files are written only by a complete run."""
    return _Runner(job, host).result()


class _Runner:
    def __init__(self, job: Job, host: Host) -> None:
        self._job = job
        self._run = Run(job, host)
        self._table = Table(job)
        self._errors: list[str] = []
        self._steps: dict[Task, list[Step]] = {}
        self._pages = 0
        self._row_count = 0
        self._page_numbers: Counter[tuple[Task, str]] = Counter()
        self._has_found: dict[Task, bool] = {}

    def result(self) -> RunResult:
        try:
            with closing(self._run.web), self._attempt("the run"):
                self._work()
        except Stopped:
            self._errors.append("the run was stopped before it was complete")

        if distrust := self._reason_for_distrust():
            self._errors.append(distrust)
        if distrust or self._found_nothing():
            self._table = Table(self._job)
        if not self._errors and not (self._run.host.dry_run or self._run.host.writes_files):
            with self._attempt("output"):
                self._run.outputs.publish()
        warnings = [
            f"{task.place}: the task `{task.name}` found nothing"
            for task, has_found in self._has_found.items()
            if not has_found and not self._found_nothing()
        ]
        outputs = self._run.outputs
        return RunResult(
            self._errors,
            warnings,
            self._pages,
            self._row_count,
            self._table,
            outputs.lines,
            outputs.publish,
        )

    def _work(self) -> None:
        for task in self._job.tasks:
            self._steps[task] = [blueprint.build() for blueprint in task.steps]
            for step in self._steps[task]:
                step.start(self._run)
        for group in self._job.groups.values():
            self._start(group)
        for locator in self._run.frontier:
            self._run.check_stop()
            with self._attempt(without_password(locator.url)):
                self._visit(locator)
        if self._run.frontier.overflowed:
            limit = self._job.settings.max_pages
            self._errors.append(f"the job has more than {limit:,} pages (loader.maxPages)")

    def _start(self, group: TaskGroup) -> None:
        """Runs the tasks that need no page, and the seeder of the first that does."""
        seeded = False
        for task in group.tasks:
            origin = Locator(task.name, group.name, f"task:{group.name}/{task.name}")
            context = Context(self._run, task, origin)
            with self._attempt(f"task {task.name}"):
                if not task.reads_pages:
                    self._finish(self._pass(self._steps[task], None, context), context)
                elif not seeded:
                    seeded = True
                    self._seed(self._steps[task][0].run(None, context))

    def _seed(self, locators: Iterable[Locator]) -> None:
        for locator in locators:
            self._run.frontier.add(locator)
            if self._run.frontier.overflowed:
                break

    def _visit(self, locator: Locator) -> None:
        """The page is fetched once, by the first task's loader, and read by every task."""
        tasks = [task for task in self._job.groups[locator.group].tasks if task.reads_pages]
        loading = self._steps[tasks[0]][1 : _after_loader(tasks[0])]
        page: Page = self._pass(loading, locator, Context(self._run, tasks[0], locator))
        if not self._run.frontier.is_new_destination(locator, page.url):
            return
        self._pages += 1
        for task in tasks:
            self._page_numbers[task, locator.name] += 1
            number = self._page_numbers[task, locator.name]
            context = Context(self._run, task, locator, page, number)
            with self._attempt(f"{without_password(locator.url)}, task {task.name}"):
                reading = self._steps[task][_after_loader(task) :]
                self._finish(self._pass(reading, page, context), context)

    def _pass(self, steps: Sequence[Step], data: Any, context: Context) -> Any:
        for step in steps:
            data = step.run(data, context)
            if data is None and step.gives is not Flow.NOTHING:
                raise RunFailed(f"{type(step).__name__}.run must return {step.gives.value}")
            # A page's rows pass each step together, so a task that fails leaves none of them.
            # Other rows may be millions, and are streamed.
            if step.gives is Flow.ROWS and context.page:
                data = list(data)
        return data

    def _finish(self, rows: Iterable[Row] | None, context: Context) -> None:
        task = context.task
        if rows is None:
            return
        if task.reads_pages:
            found = any(row.found for row in rows)
            self._has_found[task] = found or self._has_found.get(task, False)
            if not found and self._expected_rows(context):
                raise RunFailed(
                    "found nothing where earlier runs found rows; if that is right, set "
                    "parser.allowEmptyPages"
                )
        if self._job.table:
            self._table.extend(self._counted(rows), task, context.locator)
        else:
            deque(self._counted(rows), maxlen=0)

    def _expected_rows(self, context: Context) -> bool:
        """A page that says "back soon" must not delete its rows, or those of the pages after it."""
        had_rows = self._run.host.had_rows
        if had_rows is None or self._job.settings.allow_empty_pages:
            return False
        return had_rows(without_password(context.locator.url), context.task.name)

    def _counted(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            self._run.check_stop()
            self._row_count += 1
            yield row

    def _found_nothing(self) -> bool:
        """Whether pages were read in vain. An SQL query that gives nothing reads no page."""
        return self._pages > 0 and not any(self._has_found.values())

    def _reason_for_distrust(self) -> str | None:
        if self._found_nothing() and not self._errors:
            what = "only not-found facts" if self._row_count else "no rows"
            return f"the job found nothing: its pages gave {what}; has the site changed?"
        return self._table.key_problem()

    @contextmanager
    def _attempt(self, subject: str) -> Iterator[None]:
        """A failure ends this piece of work, and the rest of the run goes on."""
        try:
            yield
        except (Exception, SystemExit) as error:
            self._errors.append(f"{subject}: {self._job.modules.explain(error)}")


def _after_loader(task: Task) -> int:
    return task.flows.index(Flow.PAGE) + 1
