"""Makes a delimited line of a row.

A scraped row has Scoopi's layout: locator name, group, item, dims, fact, with `null` for a null.
A row from SQL has its own columns, with nothing for a null. `header` adds a line of names, and
`includeTags` adds the page's number and two 1s after the group.
"""

import re
from typing import Annotated

from msgspec import Meta

from pipelines.csv_cells import FORMULA_START, guard_formula
from pipelines.definitions.schema import Options
from pipelines.plugins.base import Encoder
from pipelines.records import Row, Value
from pipelines.runtime.context import Context

_ANY_FORMULA = re.compile(f"\0{FORMULA_START.pattern}")
_NEEDS_QUOTES = re.compile('["\r\n]')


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
        if context.page is None:
            return self._join(names)
        tags = ["page", "item_tag", "index_tag"] if self.options.include_tags else []
        return self._join(["locator", "group", *tags, *names])

    def encode(self, row: Row, context: Context) -> str:
        null = "" if context.page is None else "null"
        texts = [v if type(v) is str else _text(v, null) for v in row.values.values()]
        if context.page is None:
            # A line that is empty would be skipped by whatever reads the file.
            return self._join(texts) or '""'
        tags = (str(context.page_number), "1", "1") if self.options.include_tags else ()
        return self._join([context.locator.name, context.locator.group, *tags, *texts])

    def _join(self, texts: list[str]) -> str:
        delimiter = self.options.delimiter
        # Most rows need no escaping, which one search of the whole row shows.
        whole = "\0" + "\0".join(texts)
        if delimiter in whole or _NEEDS_QUOTES.search(whole) or _ANY_FORMULA.search(whole):
            texts = [_escape(text, delimiter) for text in texts]
        return delimiter.join(texts)


def _escape(text: str, delimiter: str) -> str:
    text = guard_formula(text)
    if delimiter in text or _NEEDS_QUOTES.search(text):
        return '"' + text.replace('"', '""') + '"'
    return text


def _text(value: Value, null: str) -> str:
    if value is None:
        return null
    return value.hex() if isinstance(value, bytes) else str(value)
