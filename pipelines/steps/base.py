"""The kinds of step. A step of your own extends one of them and defines `run`."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

from pipelines.records import Locator, Page, Row
from pipelines.runtime.component import Component
from pipelines.runtime.context import Context
from pipelines.runtime.job import Flow


class Step(Component):
    """One link of a task's chain. It `takes` what the step before it `gives`."""

    takes: ClassVar[Flow]
    gives: ClassVar[Flow]

    @abstractmethod
    def run(self, data: Any, context: Context, /) -> Any: ...

    def preview(self, page: Page, context: Context) -> list[tuple[object, ...]]:
        """The rows that this step would take from a page, each starting with what identifies it.

        A loader compares the previews of two states of a page, to see if rows would be lost.
        """
        return []


class Seeder(Step):
    """Gives the locators that a task group starts from."""

    takes, gives = Flow.NOTHING, Flow.LOCATOR

    @abstractmethod
    def run(self, nothing: None, context: Context, /) -> Iterable[Locator]: ...


class Loader(Step):
    """Fetches a locator's page."""

    takes, gives = Flow.LOCATOR, Flow.PAGE

    @property
    def is_private(self) -> bool:
        """Whether its pages may be behind a login, and so are stored only if the job asks."""
        return True

    @abstractmethod
    def run(self, locator: Locator, context: Context, /) -> Page: ...


class PageStep(Step):
    """Changes a page before it is parsed."""

    takes, gives = Flow.PAGE, Flow.PAGE

    @abstractmethod
    def run(self, page: Page, context: Context, /) -> Page: ...


class Parser(Step):
    """Makes rows of a page."""

    takes, gives = Flow.PAGE, Flow.ROWS

    @abstractmethod
    def run(self, page: Page, context: Context, /) -> Iterable[Row]: ...


class RowSource(Step):
    """Makes rows without a page. It stands first in its chain and runs once."""

    takes, gives = Flow.NOTHING, Flow.ROWS

    @abstractmethod
    def run(self, nothing: None, context: Context, /) -> Iterable[Row]: ...


class RowStep(Step):
    """Changes, drops or adds rows."""

    takes, gives = Flow.ROWS, Flow.ROWS

    @abstractmethod
    def run(self, rows: Iterable[Row], context: Context, /) -> Iterable[Row]: ...
