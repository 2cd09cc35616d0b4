"""Makes a delimited line of a row.

A scraped row has Scoopi's layout: locator name, group, item, dims, fact, with `null` for a null.
A row from SQL or with named columns has only those, with nothing for a null. `header` adds a line
of names, and `includeTags` adds the page's number and two 1s after the group.
"""

import re
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta

from pipelines.csv_cells import FORMULA_START, guard_formula
from pipelines.definitions.schema import Options
from pipelines.plugins.base import Encoder
from pipelines.records import Row, Value
from pipelines.runtime.blocks import as_blocks
from pipelines.runtime.context import Context

_ANY_FORMULA = re.compile(f"\0{FORMULA_START.pattern}")
_NEEDS_QUOTES = re.compile('["\r\n]')
_EMPTY_LINE = '""'  # A line with nothing on it would be skipped by whatever reads the file.


class CsvEncoderOptions(Options):
    delimiter: Annotated[str, Meta(pattern=r'\A[^"\r\n]+\Z')] = ","
    include_tags: bool = False
    header: bool = False


class CsvEncoder(Encoder):
    options: CsvEncoderOptions

    def header(self, row: Row, context: Context) -> str | None:
        if not self.options.header:
            return None
        names = list(row.values)
        if row.axes and names[0] == row.axes[0].name:
            names[0] = "item"
        if context.page is None or context.task.columns:
            return self._join(names)
        tags = ["page", "item_tag", "index_tag"] if self.options.include_tags else []
        return self._join(["locator", "group", *tags, *names])

    def encode(self, row: Row, context: Context) -> str:
        start, null = self._layout(context)
        return self._join(start + _texts(row.values.values(), null)) or _EMPTY_LINE

    def encode_all(self, rows: Iterable[Row], context: Context) -> list[str]:
        start, null = self._layout(context)
        lines: list[str] = []
        for block in as_blocks(rows, are_regular=context.task.is_regular):
            table = [[text] * len(block) for text in self._escaped(start)]
            table += [self._escaped(_texts(values, null)) for values in block.columns.values()]
            lines += map(self.options.delimiter.join, zip(*table, strict=True))
        return [line or _EMPTY_LINE for line in lines] if "" in lines else lines

    def _layout(self, context: Context) -> tuple[list[str], str]:
        """What stands before a row's values, and for a null."""
        if context.page is None or context.task.columns:
            return [], ""
        tags = (str(context.page_number), "1", "1") if self.options.include_tags else ()
        return [context.locator.name, context.locator.group, *tags], "null"

    def _join(self, texts: list[str]) -> str:
        return self.options.delimiter.join(self._escaped(texts))

    def _escaped(self, texts: list[str]) -> list[str]:
        """Most texts need no escaping, which one search of them all shows."""
        whole, delimiter = "\0" + "\0".join(texts), self.options.delimiter
        has_sign = delimiter in whole or '"' in whole or "\n" in whole or "\r" in whole
        if has_sign or _ANY_FORMULA.search(whole):
            return [_escape(text, delimiter) for text in texts]
        return texts


def _escape(text: str, delimiter: str) -> str:
    text = guard_formula(text)
    if delimiter in text or _NEEDS_QUOTES.search(text):
        return '"' + text.replace('"', '""') + '"'
    return text


def _texts(values: Iterable[Value], null: str) -> list[str]:
    return [
        v if type(v) is str else null if v is None else v.hex() if type(v) is bytes else f"{v!s}"
        for v in values
    ]
