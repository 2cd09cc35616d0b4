"""Starts a task group from the locator group of the same name."""

from collections.abc import Iterable

from pipelines.context import Context
from pipelines.records import Locator
from pipelines.steps.base import Seeder


class LocatorSeeder(Seeder):
    def run(self, nothing: None, context: Context) -> Iterable[Locator]:
        return context.run.job.groups[context.task.group].locators
