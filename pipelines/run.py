"""Runs a job: finds its first pages, takes each page through its tasks, and checks the result."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pipelines.errors import PageGone, RunFailed, SelectorFailed, Stopped
from pipelines.fetch.secrets import hide_secrets_in_text
from pipelines.holds.judge import Judge
from pipelines.holds.summariser import Summariser
from pipelines.holds.summary import (
    ROWS,
    PageSummary,
    RunSummary,
    TaskSummary,
)
from pipelines.proposing.advice import Adviser
from pipelines.records import Locator, Page, Row
from pipelines.runtime.blocks import Block, any_found, as_blocks, gathered
from pipelines.runtime.columns import TableColumns
from pipelines.runtime.context import Context, Host, Run
from pipelines.runtime.job import Flow, Job, Task, TaskGroup
from pipelines.runtime.recording import Manifest, Recorder
from pipelines.runtime.table import ResultTable
from pipelines.steps.base import Loader, Step
from pipelines.steps.seeders import SqlSeeder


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
    table: ResultTable
    baseline: RunSummary
    """What the next run is to be judged against, once these rows are stored."""
    lines: Callable[[], Iterator[str]]
    write_files: Callable[[], None]
    """Writes the job's files, for a host with `writes_files`. It may raise RunFailed."""
    found_rows: bool
    """Whether any page had a row, even one that `where` left out."""
    manifest: Manifest | None
    """The pages that were given to the host's `keep_content`, if the job keeps its pages."""
    is_private: bool
    """Its pages are behind a login or a secret, and the job does not ask to keep such pages."""


def run_job(job: Job, host: Host) -> RunResult:
    """Runs a job once, and returns its rows, errors and warnings.

    A failure is reported in the result, not raised. Only a complete run writes files.
    """
    return _Runner(job, host).result()


class _Runner:
    """The state of one run."""

    def __init__(self, job: Job, host: Host) -> None:
        self._job = job
        self._run = Run(job, host)
        self._columns = TableColumns(job)
        self._table = ResultTable(job, self._columns)
        self._summariser = Summariser(job, self._columns)
        self._steps: dict[Task, list[Step]] = {}
        self._advise = Adviser(self._run, self._columns, self._steps).advise
        self._judge = Judge(job, host.baseline, self._advise)
        self._baseline, self._summary = self._judge.baseline, self._judge.summary
        self._asked_for: set[str] = set()
        self._errors, self._warnings = self._run.errors, self._run.warnings
        self._row_count = 0
        self._page_numbers: Counter[tuple[Task, str]] = Counter()
        self._has_found: dict[Task, bool] = {}
        self._recorder: Recorder | None = None
        self._is_private = False

    def result(self) -> RunResult:
        try:
            with self._run.closing, self._run.attempt("the run"):
                self._work()
        except Stopped:
            self._errors.append("the run was stopped before it was complete")

        if not self._check_whole_run():
            self._table = ResultTable(self._job, self._columns)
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
            self._judge.next_baseline(
                is_complete=not self._errors, stores_rows=len(self._table) > 0
            ),
            outputs.lines,
            outputs.publish,
            any(self._has_found.values()),
            self._recorder.manifest if self._recorder else None,
            self._is_private,
        )

    def _empty_columns(self) -> list[str]:
        """A named column that no row has a value for has most likely a wrong selector."""
        filled: Counter[str] = Counter()
        for page in self._summary.values() if self._columns.are_declared else ():
            for task in page.tasks.values():
                filled.update({name: c.filled for name, c in task.columns.get("", {}).items()})
        tasks = dict.fromkeys(task.name for task in self._job.tasks)
        empty = (name for name in filled if not filled[name])
        advice = {name: "".join(self._advise(task, name) for task in tasks) for name in empty}
        return [f"the column `{name}` is null in every row{told}" for name, told in advice.items()]

    def _without_secrets(self, messages: list[str]) -> list[str]:
        hide = self._run.variables.hide
        return [hide_secrets_in_text(hide(message)) for message in dict.fromkeys(messages)]

    def _work(self) -> None:
        self._run.check_stop()
        host = self._run.host
        if not host.playback and (missing := sorted(self._job.secrets - host.secrets.keys())):
            self._errors += map(host.explain_missing_secret, missing)
            return
        for task in self._job.tasks:
            self._steps[task] = [blueprint.build() for blueprint in task.steps]
            for step in self._steps[task]:
                step.start(self._run)
            if task.reads_pages:
                loader = self._steps[task][_after_loader(task) - 1]
                self._run.loaders.setdefault(task.group, partial(self._load, loader))
        if host.playback:
            self._seed(seed for seed in host.playback.seeds if seed.group in self._run.loaders)
        else:
            self._start_recording()
            for group in self._job.groups.values():
                self._start(group)
        for locator, summary in self._run.frontier:
            self._run.check_stop()
            self._asked_for.add(summary.id)
            with self._run.attempt(summary.url):
                self._read_page(locator, summary)
        if self._run.frontier.overflowed:
            self._errors.append(self._run.frontier.too_many)

    def _start_recording(self) -> None:
        """Records the pages if the job keeps them, and they are all that its rows come from."""
        run, settings = self._run, self._job.settings
        steps = [step for steps in self._steps.values() for step in steps]
        if (
            run.host.keep_content
            and settings.keep_days
            and settings.use_cache
            and settings.cache_pages
            and all(task.reads_pages for task in self._job.tasks)
            and not any(step.gives_documents for step in steps)
        ):
            self._recorder = Recorder(run.host.keep_content, run.shown, run.variables)
        if self._job.secrets or any(isinstance(s, Loader) and s.is_private for s in steps):
            self._note_privacy()

    def _note_privacy(self) -> None:
        if not self._job.settings.keep_private:
            self._recorder, self._is_private = None, True

    def _load(self, loader: Step, locator: Locator, context: Context) -> Page:
        """A page from the site or from an earlier run."""
        run, key = self._run, f"{locator.group} {context.shown_url}"
        if run.host.playback:
            return run.host.playback.page(key, run.time, self._job.settings.max_bytes)
        load: Callable[[], Page] = partial(self._run_steps, [loader], locator, context)
        return (
            self._recorder.record(key, load)
            if self._recorder and not context.is_document
            else load()
        )

    def _start(self, group: TaskGroup) -> None:
        """Runs the tasks that need no page, and the seeder of the first that does."""
        seeded = False
        for task in group.tasks:
            origin = Locator(task.name, group.name, f"task:{group.name}/{task.name}")
            context = Context(self._run, task, origin)
            with self._run.attempt(f"task {task.name}"):
                if not task.reads_pages:
                    rows = self._run_steps(self._steps[task], None, context) or ()
                    self._add_to_table(self._blocks(self._checking_stop(rows), task), context)
                elif not seeded:
                    seeded = True
                    self._seed(self._steps[task][0].run(None, context))

    def _seed(self, locators: Iterable[Locator]) -> None:
        for locator in self._checking_stop(locators):
            self._run.frontier.add(locator)
            if self._recorder:
                shown = self._run.shown(locator.url)
                self._recorder.manifest.seeds.append(replace(locator, url=shown))
                if shown != locator.url:
                    self._note_privacy()
            if self._run.frontier.overflowed:
                break

    def _read_page(self, locator: Locator, summary: PageSummary) -> None:
        """The page is fetched once, by the first task's loader, and read by every task."""
        tasks = [task for task in self._job.groups[locator.group].tasks if task.reads_pages]
        try:
            page = self._run.loaders[locator.group](locator, Context(self._run, tasks[0], locator))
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
                self._store_page(self._read_with(task, page, context), context, summary)
        if self._run.frontier.is_guess and not any(each.found for each in summary.tasks.values()):
            del self._summary[summary.id]  # It is past the end of its list.

    def _read_with(self, task: Task, page: Page, context: Context) -> Any:
        """A task's rows. If it fails, the next page is still read, and so stored and checked."""
        steps = self._steps[task][_after_loader(task) :]
        try:
            return self._run_steps(steps, page, context)
        except RunFailed as error:
            for pager in (step for step in steps if step.turns_pages):
                with suppress(RunFailed):
                    pager.run([], context)
            if isinstance(error, SelectorFailed):
                advice = self._advise(task.name, self._columns.of_value(error.column))
                raise RunFailed(f"{error}{advice}") from None
            raise

    def _run_steps(self, steps: Sequence[Step], data: Any, context: Context) -> Any:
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

    def _store_page(
        self, rows: Block | list[Row] | None, context: Context, page: PageSummary
    ) -> None:
        """Adds a task's rows to the table, unless the judge leaves the page out.

        A task that follows links has None.
        """
        task = context.task
        if rows is None:
            found = page.tasks.get(task.name, TaskSummary()).found
        else:
            found = any_found(rows) or any(context.all_rows)
            self._has_found[task] = found or self._has_found.get(task, False)
        is_guess = self._run.frontier.is_guess
        if (
            self._judge.accepts_page(page, task, found=found, is_guess=is_guess)
            and rows is not None
        ):
            blocks = list(self._blocks(rows, task))
            repeated = self._add_to_table(blocks, context)
            self._summariser.add(page, context, context.all_rows or blocks, repeated)

    def _blocks(self, rows: Iterable[Row], task: Task) -> Iterator[Block]:
        for block in as_blocks(self._run.without_secrets(rows), are_regular=task.is_regular):
            self._row_count += len(block)
            yield block

    def _add_to_table(self, blocks: Iterable[Block], context: Context) -> int:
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

    def _check_whole_run(self) -> bool:
        """Adds the errors that only the whole run can show. False if no row is to be stored."""
        is_accepted, problem = self._job.settings.accept_losses, self._table.key_problem()
        is_trusted = is_accepted or not self._judge.hold(
            self._errors, self._unseeded(), has_sound_key=not problem
        )
        is_quiet = self._job.keeps_all and self._job.settings.allow_empty_pages
        may_be_empty = is_quiet or (is_accepted and self._baseline)
        if self._found_nothing() and (self._errors or not may_be_empty):
            is_trusted = False
            if not self._errors:
                what = "only not-found facts" if self._row_count else "no rows"
                causes = "".join(self._advise(task.name, ROWS) for task in self._has_found)
                self._errors.append(
                    f"the job found nothing: its pages gave {what}{causes}; {self._advice()}"
                )
        if problem:
            self._errors.append(problem)
        return is_trusted and not problem

    def _advice(self) -> str:
        if self._baseline or not self._columns.are_declared:
            return "has the site changed?"
        if any(step.cls.needs_process for task in self._job.tasks for step in task.steps):
            return "check its selectors"
        return "check its selectors, or add `browser: true` if scripts build the page"

    def _unseeded(self) -> set[str]:
        """The pages that a query named last time, and no longer does."""
        groups = {task.group for task in self._job.tasks if task.steps[0].cls is SqlSeeder}
        seeds = (id_ for id_, p in self._baseline.items() if p.group in groups and not p.parent)
        return set(seeds) - self._asked_for


def _after_loader(task: Task) -> int:
    """The position of the first step that gets the task's page."""
    return task.flows.index(Flow.PAGE) + 1
