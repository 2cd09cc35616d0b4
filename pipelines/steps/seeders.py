"""The steps that begin a task: with its first locators, or with the rows of a query."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal

from pipelines.definitions.schema import Options, Text
from pipelines.errors import RunFailed
from pipelines.fetch.urls import check_url, is_web
from pipelines.records import Locator, Reach, Row
from pipelines.runtime.context import Context
from pipelines.steps.base import RowSource, Seeder


class LocatorSeeder(Seeder):
    """Starts a task group from the locator group of the same name."""

    def run(self, nothing: None, context: Context) -> Iterable[Locator]:
        return _own_locators(context)


def _own_locators(context: Context) -> Iterator[Locator]:
    for locator in context.run.job.groups[context.task.group].locators:
        url = context.run.variables.fill_url(locator.url)
        yield locator if url is locator.url else replace(locator, url=url)


class SqlSeederOptions(Options):
    """The query, and how far its URLs may lead."""

    sql: Text
    reach: Literal["public", "private", "folder"] = "public"


class SqlSeeder(Seeder):
    """Starts a task group from a query's `url` column and, if it has one, its `name` column.

    The group's own locators, if any, come first. A stored URL may have been scraped, so by
    default it is trusted no more than a link on a public site; `reach` widens that.
    """

    options: SqlSeederOptions

    def run(self, nothing: None, context: Context) -> Iterator[Locator]:
        group = context.task.group
        reach = Reach[self.options.reach.upper()]
        yield from _own_locators(context)
        for record in context.run.query(self.options.sql):
            if "url" not in record:
                raise RunFailed(f"the query must give a column `url`, not {', '.join(record)}")
            url = str(record["url"] or "").strip()
            if not url:
                continue
            check_url(url)
            if reach < Reach.FOLDER and not is_web(url):
                raise RunFailed(
                    f"`{url}` is a local file, for which SqlSeeder needs `reach: folder`"
                )
            name = record.get("name")
            yield Locator(group if name is None else str(name), group, url, reach, may_be_gone=True)


class SqlLoaderOptions(Options):
    """The query whose rows to give."""

    sql: Text


class SqlLoader(RowSource):
    """Gives the rows of a read-only query."""

    options: SqlLoaderOptions

    def run(self, nothing: None, context: Context) -> Iterator[Row]:
        return (Row(dict(record)) for record in context.run.query(self.options.sql))
