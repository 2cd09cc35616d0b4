"""The plugins that encode rows as lines, and write those to a file or keep them for `--dry-run`."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from pipelines.csv_cells import FORMULA_START, guard_formula
from pipelines.definitions.schema import Options, Text
from pipelines.plugins.base import Appender, Encoder
from pipelines.records import Row, Value
from pipelines.runtime.blocks import as_blocks, gathered
from pipelines.runtime.context import Context, Run
from pipelines.runtime.files import Output
from pipelines.runtime.job import Job, Task


class ListAppender(Appender):
    """Keeps the encoded rows for the run's result, which `--dry-run` prints, and writes no file."""

    plugin_kind = Encoder
    plugins: Sequence[Encoder]

    def check(self, job: Job, task: Task) -> None:
        if not self.plugins:
            raise ValueError(f"{type(self).__name__} needs an encoder, such as CsvEncoder")

    def start(self, run: Run) -> None:
        super().start(run)
        self._output = self.open(run)

    def open(self, run: Run) -> Output:
        return run.outputs.open(None)

    def append(self, row: Row, context: Context) -> None:
        self._output.lines.add([self._encoder([row], context).encode(row, context)])

    def append_all(self, rows: Iterable[Row], context: Context) -> None:
        if rows := gathered(rows):
            self._output.lines.add(self._encoder(rows, context).encode_all(rows, context))

    def _encoder(self, rows: Iterable[Row], context: Context) -> Encoder:
        encoder = self.plugins[-1]  # As in Scoopi, the last one wins.
        if self._output.is_fresh:
            self._output.is_fresh = False
            self._output.header = encoder.header(next(iter(rows)), context)
        return encoder


class FileAppenderOptions(Options):
    """The file to write, and whether to add to it."""

    file: Text
    append: bool = False
    queue_size: int | None = None  # Scoopi's; accepted, and without effect.


class FileAppender(ListAppender):
    """Writes the encoded rows of a complete run to `file`, which is replaced in one step.

    With `append`, they are added to what the file holds. A relative path starts at the setting
    `appender.file.baseDir`, which starts at the configuration's folder.
    """

    options: FileAppenderOptions

    def files(self, job: Job) -> list[Path]:
        return [(job.base / job.settings.output_folder / self.options.file).resolve()]

    def check(self, job: Job, task: Task) -> None:
        super().check(job, task)
        [path] = self.files(job)
        if path.exists() and not path.is_file():
            raise ValueError(f"{path} is not a regular file, so it cannot be replaced")

    def open(self, run: Run) -> Output:
        [path] = self.files(run.job)
        output = run.outputs.open(path, append=self.options.append)
        if output.append != self.options.append:
            raise ValueError(f"two appenders write {path}, and only one of them has `append`")
        return output


_ANY_FORMULA = re.compile(f"\0{FORMULA_START.pattern}")
_NEEDS_QUOTES = re.compile('["\r\n]')
_EMPTY_LINE = '""'  # A line with nothing on it would be skipped by whatever reads the file.


class CsvEncoderOptions(Options):
    """`header` adds a line of names, and `includeTags` the page's number and two 1s."""

    delimiter: Annotated[str, Meta(pattern=r'\A[^"\r\n]+\Z')] = ","
    include_tags: bool = False
    header: bool = False


class CsvEncoder(Encoder):
    """Makes a delimited line of a row.

    A dataDef's row has Scoopi's layout: locator name, group, item, dims and fact, with `null` for a
    null. A row from SQL or with named columns has only those, with nothing for a null.
    """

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
        """Quotes the texts that need it. One search of them all usually shows that none does."""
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
