"""Decides whether a run has lost so much since the last accepted one that it must be held."""

import shlex

from msgspec.structs import replace

from pipelines.holds.summary import (
    NEXT_PAGE,
    ROWS,
    Advise,
    PageSummary,
    RunSummary,
    blanked_columns,
    fewer_rows,
    lost_next_links,
)
from pipelines.runtime.job import Job, Task

_CAUSES_SHOWN = 3


class Judge:
    """Compares a run with the baseline: each page as it is read, and then the whole."""

    def __init__(self, job: Job, baseline: RunSummary, advise: Advise) -> None:
        self._job, self._advise = job, advise
        # Rows are expected to go with a task that has been taken out of the job.
        tasks = {(task.group, task.name) for task in job.tasks}
        self.baseline = {
            id_: replace(
                page, tasks={n: t for n, t in page.tasks.items() if (page.group, n) in tasks}
            )
            for id_, page in baseline.items()
        }
        self.summary: RunSummary = {}
        self._emptied: set[str] = set()
        self._losses: list[str] = []

    def accepts_page(self, page: PageSummary, task: Task, *, found: bool, is_guess: bool) -> bool:
        """False if the page has turned empty or outgrown its range, so its rows are left out."""
        settings, earlier = self._job.settings, self.baseline.get(page.id)
        if not earlier or not (before := earlier.tasks.get(task.name)):
            return True
        loss = None
        if before.fits and page.tasks.get(task.name, before).fits is False:
            loss = (
                "the list has outgrown its `indexRange`, which ended while the page had more; "
                "leave the range open, as in `1-`"
            )
        elif before.found and not (found or self._job.keeps_all or is_guess):
            self._emptied.add(page.id)
            if not settings.allow_empty_pages:
                loss = "found nothing where earlier runs found rows"
                if not (self._losses or settings.accept_losses):
                    loss += self._advise(task.name, ROWS)
        if loss is None or settings.accept_losses:
            return True
        self._losses.append(f"{page.url}, task {task.name}: {loss}")
        return False

    def hold(self, errors: list[str], unseeded: set[str], *, has_sound_key: bool) -> bool:
        """Adds an error if the run is held. True if its rows look damaged, so none may be stored.

        `unseeded` are the pages that a query no longer names, whose rows are expected to go.
        """
        job, before, now = self._job, self.baseline, self.summary
        open_tasks = {(t.group, t.name) for t in job.tasks if t.value_names is None}
        damage = blanked_columns(before, now, open_tasks, self._advise)
        # A failed or empty page already explains why rows are missing.
        if not (errors or self._losses or job.keeps_all):
            self._losses = self._with_advice(lost_next_links(before, now), NEXT_PAGE)
            if has_sound_key and not self._losses:
                damage += self._with_advice(fewer_rows(before, now, self._emptied | unseeded), ROWS)
        if causes := self._losses + damage:
            more = len(causes) - _CAUSES_SHOWN
            shown = causes[:_CAUSES_SHOWN] + [f"and {more:,} more"] * (more > 0)
            would_help = self._emptied and not job.settings.allow_empty_pages
            setting = "parser.allowEmptyPages" if would_help else "run.acceptLosses"
            errors.append(
                f"the run was held: {'; '.join(shown)}. If that is right, accept it with "
                f"`spejl pipeline run {shlex.quote(str(job.path))} --force`, or set {setting}"
            )
        return bool(damage)

    def _with_advice(self, causes: list[str], subject: str) -> list[str]:
        tasks = dict.fromkeys(task.name for task in self._job.tasks)
        return [cause + "".join(self._advise(task, subject) for task in tasks) for cause in causes]

    def next_baseline(self, *, is_complete: bool, stores_rows: bool) -> RunSummary:
        """A partial run removes no page from the baseline, but adds those whose rows it stores."""
        if is_complete:
            return self.summary
        added = self.summary if stores_rows else {}
        return self.baseline | {i: page for i, page in added.items() if i not in self.baseline}
