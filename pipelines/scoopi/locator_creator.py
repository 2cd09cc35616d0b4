"""The step that follows links in Scoopi's form."""

from collections.abc import Iterable

from pipelines.errors import RunFailed, suggest
from pipelines.fetch.urls import resolve_link
from pipelines.records import Locator, Row
from pipelines.runtime.context import Context
from pipelines.runtime.job import Flow, Job, Task
from pipelines.steps.base import Step


class LocatorCreator(Step):
    """Makes each row's item a locator in the item's `linkGroup`. It ends its chain.

    Null and blank values, and those listed in `linkBreakOn`, are skipped.
    """

    takes, gives = Flow.ROWS, Flow.NOTHING

    def check(self, job: Job, task: Task) -> None:
        if task.data_def is None:
            raise ValueError("LocatorCreator needs a dataDef whose items have a `linkGroup`")
        groups = {other.group for other in job.tasks if other.reads_pages}
        for item, *_ in task.data_def.series:
            group = item.options.link_group
            if group is None:
                raise item.source.error("name", f"`{item.name}` is a link and needs a `linkGroup`")
            if group not in groups:
                raise item.source.error(
                    "linkGroup", f"there is no task group `{group}`{suggest(group, groups)}"
                )

    def run(self, rows: Iterable[Row], context: Context) -> None:
        page, run = context.loaded_page, context.run
        for row in rows:
            if not row.axes:
                raise RunFailed("LocatorCreator needs the rows of a dataDef")
            item = row.axes[0]
            link = str(row.values[item.name] or "")
            # A blank link with a prefix in front is still a blank link.
            if not link.removeprefix(item.prefix).strip() or link in item.options.link_break_on:
                continue
            url = resolve_link(link.strip(), page, run.job.base, has_prefix=bool(item.prefix))
            if url and (group := item.options.link_group):
                is_next = run.job.leads_to_next_page(context.task, item)
                locator = Locator(context.locator.name, group, url, page.reach, not is_next)
                run.frontier.add_link(locator, context.task.name, is_next_page=is_next)
