"""Finds rows that a reader sees on a page, but that are not in the HTML which the parsers get."""

import re
from contextlib import suppress
from dataclasses import replace

from pipelines.errors import RunFailed
from pipelines.records import Page
from pipelines.runtime.context import Context

Preview = list[tuple[object, ...]]

_TEMPLATE_TAG = re.compile(r"<(/?)template\b([^<>]*)>", re.IGNORECASE)


def with_html(page: Page, html: bytes) -> Page:
    """The same page in another state, given in UTF-8."""
    return replace(page, content=html, content_type="text/html; charset=utf-8")


def preview(page: Page, context: Context) -> Preview:
    """The rows that the group's tasks find on a page. A step that fails on it finds none."""
    rows: Preview = []
    tasks = context.run.job.groups[context.task.group].tasks
    for task in (task for task in tasks if task.gives_rows):
        for step in (step.build() for step in task.steps if step.is_built_in):
            with suppress(RunFailed, ValueError):
                rows += step.preview(page, replace(context, task=task, page=page))
    return [row for row in rows if any(row)]


def identities(rows: Preview) -> list[str]:
    """What tells each row from the others: its first value."""
    return [str(next(filter(None, row))) for row in rows]


def check_shadow_roots(page: Page, context: Context) -> None:
    """Fails if the job would find more with the shadow roots that the page has as templates."""
    are_shadow_roots: list[bool] = []

    def unwrap(tag: re.Match[str]) -> str:
        if not tag[1]:
            are_shadow_roots.append("shadowrootmode" in tag[2])
        is_shadow_root = are_shadow_roots and are_shadow_roots[-1]
        del are_shadow_roots[len(are_shadow_roots) - bool(tag[1]) :]
        return "" if is_shadow_root else tag[0]

    whole = with_html(page, _TEMPLATE_TAG.sub(unwrap, page.text).encode(errors="replace"))
    shown, read = (sum(bool(v) for row in preview(p, context) for v in row) for p in (whole, page))
    if shown > read:
        cause = "some of the job's values are in shadow roots; read them with `browser: true`"
        report_loss(cause, context)


def report_loss(cause: str, context: Context) -> None:
    """Fails the page, or only warns if the job accepts losses."""
    if not context.settings.accept_losses:
        raise RunFailed(f"{cause}; to store the rest, set run.acceptLosses")
    context.run.warnings.append(f"{context.shown_url}: {cause}")
