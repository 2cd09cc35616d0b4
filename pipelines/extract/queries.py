"""What a parser needs of a query language."""

from abc import ABC, abstractmethod

from pipelines.records import Page

ATTRIBUTE_MARK = " attribute: "


class Queries(ABC):
    """Answers the queries of one task on one page. A bad query raises ValueError."""

    def __init__(self, page: Page, salt: bytes = b"") -> None:
        self.page = page
        self.salt = salt

    @staticmethod
    @abstractmethod
    def check(selector: str) -> None: ...

    @abstractmethod
    def value(self, block: str, selector: str) -> str | None: ...
