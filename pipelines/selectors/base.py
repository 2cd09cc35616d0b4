"""What a parser needs of a query language."""

from abc import ABC, abstractmethod

from pipelines.errors import RunFailed
from pipelines.selectors.html import Element
from pipelines.selectors.text import JoinedText

ATTRIBUTE_MARK = " attribute: "


class Queries(ABC):
    """Answers the queries of one task on one page. A bad query raises ValueError."""

    refuses_split_numbers = True

    def __init__(self, root: Element, base_url: str, is_xml: bool = False) -> None:
        self.root, self.base_url, self.is_xml = root, base_url, is_xml

    @staticmethod
    @abstractmethod
    def check(selector: str) -> None: ...

    @abstractmethod
    def value(self, block: str, selector: str) -> str | None: ...

    @abstractmethod
    def marked_text(self, block: str, selector: str) -> str:
        """What `value` gives, but as a JoinedText where digits from several elements meet."""

    def refuse_joined_numbers(self, block: str, selector: str) -> None:
        if isinstance(text := self.marked_text(block, selector), JoinedText):
            raise RunFailed(f"`{selector}` gives `{text[:80]}`, which is parts of several elements")

    def has_text(self, block: str, selector: str) -> bool:
        return bool((self.value(block, selector) or "").strip())
