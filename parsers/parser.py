"""What the registry needs of a parser, wherever it comes from."""

from collections.abc import Callable
from dataclasses import dataclass

from parsers.document import Document
from parsers.result import Bill


@dataclass(frozen=True)
class Parser:
    """One supplier's way of recognising its documents, and of finding the bills in them."""

    code: str
    name: str
    version: str
    recognises: Callable[[str], bool]
    parse: Callable[[Document], list[Bill]]
    priority: int | None = None  # only templates have one; among them the highest wins
    supplier_name: str | None = None  # for the bills that it gives none

    @property
    def is_template(self) -> bool:
        return self.priority is not None
