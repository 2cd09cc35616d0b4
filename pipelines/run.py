"""Runs a job: seeds it, takes each page through its tasks, and judges the outcome."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from pipelines.errors import PageGone, RunFailed, Stopped
from pipelines.fetch.secrets import hide_secrets_in_text
from pipelines.fetch.variables import missing_secrets
from pipelines.records import Locator, Page, Row
from pipelines.runtime.blocks import Block, any_found, as_blocks, gathered
from pipelines.runtime.columns import Columns
from pipelines.runtime.context import Context, Host, Run
from pipelines.runtime.job import Flow, Job, Task, TaskGroup
from pipelines.runtime.summariser import Summariser
from pipelines.runtime.table import Table
from pipelines.steps.base import Step
from pipelines.steps.seeders import SqlSeeder
from pipelines.summary import (
    PageSummary,
    Summary,
    TaskSummary,
    blanked_columns,
    fewer_rows,
    lost_next_links,
)

_CAUSES_SHOWN = 3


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
    """The rows of `table` or, for a job without one, those that a complete run has made."""
    table: Table
    baseline: Summary
    """What the next run is to be judged against, once these rows are stored."""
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
        self._columns = Columns(job)
        self._table = Table(job, self._columns)
        self._summariser = Summariser(job, self._columns)
        self._baseline = _of_present_tasks(host.baseline, job)
        self._summary: Summary = {}
        self._asked_for: set[str] = set()
        self._emptied: set[str] = set()
        self._losses: list[str] = []
        self._errors, self._warnings = self._run.errors, self._run.warnings
        self._steps: dict[Task, list[Step]] = {}
        self._row_count = 0
        self._page_numbers: Counter[tuple[Task, str]] = Counter()
        self._has_found: dict[Task, bool] = {}

    def result(self) -> RunResult:
        try:
            with self._run.closing, self._run.attempt("the run"):
                self._work()
        except Stopped:
            self._errors.append("the run was stopped before it was complete")

        is_trusted = self._judge()
        if not is_trusted:
            self._table = Table(self._job, self._columns)
        if not self._errors and not (self._run.host.dry_run or self._run.host.writes_files):
            with self._run.attempt("output"):
                self._run.outputs.publish()
        self._warnings += [
            f"{task.place}: the task `{task.name}` found nothing"
            for task, has_found in self._has_found.items()
            if not has_found and not self._found_nothing()
        ]
        self._warnings += self._empty_columns() if not self._errors else []
        outputs = self._run.outputs
        return RunResult(
            self._without_secrets(self._errors),
            self._without_secrets(self._warnings),
            self._run.pages,
            len(self._table) if self._job.table or self._errors else self._row_count,
            self._table,
            self._next_baseline(),
            outputs.lines,
            outputs.publish,
        )

    def _empty_columns(self) -> list[str]:
        """A named column that no row has a value for has most likely a wrong selector."""
        filled: Counter[str] = Counter()
        for page in self._summary.values() if self._columns.are_declared else ():
            for task in page.tasks.values():
                filled.update({name: c.filled for name, c in task.columns.get("", {}).items()})
        return [f"the column `{name}` is null in every row" for name in filled if not filled[name]]

    def _without_secrets(self, messages: list[str]) -> list[str]:
        hide = self._run.variables.hide
        return [hide_secrets_in_text(hide(message)) for message in dict.fromkeys(messages)]

    def _work(self) -> None:
        self._run.check_stop()
        if missing := missing_secrets(self._job.secrets, self._run.host.secrets):
            self._errors += missing
            return
        for task in self._job.tasks:
            self._steps[task] = [blueprint.build() for blueprint in task.steps]
            for step in self._steps[task]:
                step.start(self._run)
            if task.reads_pages:
                loader = self._steps[task][_after_loader(task) - 1]
                self._run.loaders.setdefault(task.group, loader.run)
        for group in self._job.groups.values():
            self._start(group)
        for locator, summary in self._run.frontier:
            self._run.check_stop()
            self._asked_for.add(summary.id)
            with self._run.attempt(summary.url):
                self._visit(locator, summary)
        if self._run.frontier.overflowed:
            self._errors.append(self._run.frontier.too_many)

    def _start(self, group: TaskGroup) -> None:
        """Runs the tasks that need no page, and the seeder of the first that does."""
        seeded = False
        for task in group.tasks:
            origin = Locator(task.name, group.name, f"task:{group.name}/{task.name}")
            context = Context(self._run, task, origin)
            with self._run.attempt(f"task {task.name}"):
                if not task.reads_pages:
                    rows = self._pass(self._steps[task], None, context) or ()
                    self._keep(self._blocks(self._checking_stop(rows), task), context)
                elif not seeded:
                    seeded = True
                    self._seed(self._steps[task][0].run(None, context))

    def _seed(self, locators: Iterable[Locator]) -> None:
        for locator in self._checking_stop(locators):
            self._run.frontier.add(locator)
            if self._run.frontier.overflowed:
                break

    def _visit(self, locator: Locator, summary: PageSummary) -> None:
        """The page is fetched once, by the first task's loader, and read by every task."""
        tasks = [task for task in self._job.groups[locator.group].tasks if task.reads_pages]
        loading = self._steps[tasks[0]][1 : _after_loader(tasks[0])]
        try:
            page: Page = self._pass(loading, locator, Context(self._run, tasks[0], locator))
        except PageGone as error:
            if not locator.may_be_gone:
                raise
            if not self._run.frontier.is_guess:
                self._warnings.append(f"{summary.url} is gone, and gives no rows: {error}")
            return
        if not self._run.frontier.is_new_destination(locator, page.url):
            return
        self._run.pages += 1
        # Locators with different names can read the same page.
        summary.tasks = self._summary.setdefault(summary.id, summary).tasks
        for task in tasks:
            self._page_numbers[task, locator.name] += 1
            number = self._page_numbers[task, locator.name]
            context = Context(self._run, task, locator, page, number)
            with self._run.attempt(f"{summary.url}, task {task.name}"):
                reading = self._steps[task][_after_loader(task) :]
                self._finish(self._pass(reading, page, context), context, summary)
        if self._run.frontier.is_guess and not any(each.found for each in summary.tasks.values()):
            del self._summary[summary.id]  # It is past the end of its list.

    def _pass(self, steps: Sequence[Step], data: Any, context: Context) -> Any:
        for step in steps:
            self._run.check_stop()
            data = step.run(data, context)
            if data is None and step.gives is not Flow.NOTHING:
                raise RunFailed(f"{type(step).__name__}.run must return {step.gives.value}")
            # A page's rows pass each step together, so a task that fails leaves none of them.
            # Other rows may be millions, and are streamed.
            if step.gives is Flow.ROWS and context.page:
                data = gathered(self._checking_stop(data) if context.task.has_own_steps else data)
        return data

    def _finish(self, rows: Block | list[Row] | None, context: Context, page: PageSummary) -> None:
        """`rows` is None for a task that follows links."""
        task, settings = context.task, self._job.settings
        if rows is None:
            found = page.tasks.get(task.name, TaskSummary()).found
        else:
            found = any_found(rows)
            self._has_found[task] = found or self._has_found.get(task, False)
        earlier = self._baseline.get(page.id)
        before = earlier.tasks.get(task.name) if earlier else None
        is_outgrown = before and before.fits and page.tasks.get(task.name, before).fits is False
        if is_outgrown and not settings.accept_losses:
            self._losses.append(
                f"{page.url}, task {task.name}: the list has outgrown its `indexRange`, which "
                "ended while the page had more; leave the range open, as in `1-`"
            )
            return
        may_be_empty = self._job.keeps_all or self._run.frontier.is_guess
        if not found and before and before.found and not may_be_empty:
            self._emptied.add(page.id)
            if not (settings.allow_empty_pages or settings.accept_losses):
                self._losses.append(
                    f"{page.url}, task {task.name}: found nothing where earlier runs found rows"
                )
                return
        if rows is not None:
            blocks = list(self._blocks(rows, task))
            self._summariser.add(page, context, blocks, self._keep(blocks, context))

    def _blocks(self, rows: Iterable[Row], task: Task) -> Iterator[Block]:
        for block in as_blocks(self._run.without_secrets(rows), are_regular=task.is_regular):
            self._row_count += len(block)
            yield block

    def _keep(self, blocks: Iterable[Block], context: Context) -> int:
        """Returns how many of the rows the table had already."""
        if not self._job.table:
            deque(blocks, maxlen=0)
            return 0
        return self._table.extend(blocks, context.task, context.locator.name, context.shown_url)

    def _checking_stop(self, entries: Iterable[Any]) -> Iterator[Any]:
        for entry in entries:
            self._run.check_stop()
            yield entry

    def _found_nothing(self) -> bool:
        """Whether there were pages to read and none gave a row. An empty SQL result is fine."""
        return bool(self._asked_for) and not any(self._has_found.values())

    def _judge(self) -> bool:
        """Adds the errors that only the whole run can show. False if no row is to be stored."""
        is_accepted = self._job.settings.accept_losses
        is_trusted = is_accepted or self._hold_losses()
        is_quiet = self._job.keeps_all and self._job.settings.allow_empty_pages
        may_be_empty = is_quiet or (is_accepted and self._baseline)
        if self._found_nothing() and (self._errors or not may_be_empty):
            is_trusted = False
            if not self._errors:
                what = "only not-found facts" if self._row_count else "no rows"
                self._errors.append(
                    f"the job found nothing: its pages gave {what}; {self._advice()}"
                )
        if problem := self._table.key_problem():
            self._errors.append(problem)
        return is_trusted and not problem

    def _advice(self) -> str:
        if self._baseline or not self._columns.are_declared:
            return "has the site changed?"
        if any(step.cls.needs_process for task in self._job.tasks for step in task.steps):
            return "check its selectors"
        return "check its selectors, or add `browser: true` if scripts build the page"

    def _hold_losses(self) -> bool:
        """False if the rows themselves look damaged, rather than some pages being absent."""
        before, now = self._baseline, self._summary
        open_tasks = {(t.group, t.name) for t in self._job.tasks if t.value_names is None}
        damage = blanked_columns(before, now, open_tasks)
        # A failed or empty page already explains why rows are missing.
        if not (self._errors or self._losses or self._job.keeps_all):
            self._losses = lost_next_links(before, now)
            if not (self._losses or self._table.key_problem()):
                damage += fewer_rows(before, now, self._emptied | self._unseeded())
        if causes := self._losses + damage:
            more = len(causes) - _CAUSES_SHOWN
            shown = causes[:_CAUSES_SHOWN] + [f"and {more:,} more"] * (more > 0)
            would_help = self._emptied and not self._job.settings.allow_empty_pages
            setting = "parser.allowEmptyPages" if would_help else "run.acceptLosses"
            self._errors.append(
                f"the run was held: {'; '.join(shown)}. If that is right, accept it with "
                f"`spejl pipeline run --force`, or set {setting}"
            )
        return not damage

    def _unseeded(self) -> set[str]:
        """The pages that a query named last time, and no longer does."""
        groups = {task.group for task in self._job.tasks if task.steps[0].cls is SqlSeeder}
        seeds = (id_ for id_, p in self._baseline.items() if p.group in groups and not p.parent)
        return set(seeds) - self._asked_for

    def _next_baseline(self) -> Summary:
        if not self._errors:
            return self._summary
        # A partial run removes nothing, but the pages that it adds to the table count from now on.
        added = self._summary if len(self._table) else {}
        return self._baseline | {i: page for i, page in added.items() if i not in self._baseline}


def _after_loader(task: Task) -> int:
    return task.flows.index(Flow.PAGE) + 1


def _of_present_tasks(baseline: Summary, job: Job) -> Summary:
    """Rows are expected to go with a task that has been taken out of the job."""
    tasks = {(task.group, task.name) for task in job.tasks}
    return {
        id_: replace(page, tasks={n: t for n, t in page.tasks.items() if (page.group, n) in tasks})
        for id_, page in baseline.items()
    }
