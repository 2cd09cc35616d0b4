"""Names the columns of a job's table, and chooses its key."""

import re
import unicodedata
from itertools import count

from pipelines.errors import suggest
from pipelines.runtime.blocks import Block, ByColumn
from pipelines.runtime.job import Job
from pipelines.scoopi.data_def import Axis

ORIGIN = ("locator", "locator_group", "task", "url")
_NUMBERING = ("digest", "occurrence")
_ALWAYS_RESERVED = ("run_id", "rowid", "oid")
_RESERVED = {*ORIGIN, "item_name", "item", "fact", *_NUMBERING, *_ALWAYS_RESERVED}
_DANISH = str.maketrans({"æ": "ae", "ø": "oe", "å": "aa"})


def sql_name(text: str, fallback: str) -> str:
    """`Pris pr. år` becomes `pris_pr_aar`. `fallback` starts a name that cannot start as it is."""
    text = unicodedata.normalize("NFC", text).casefold().translate(_DANISH)
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    name = re.sub("[^a-z0-9_]+", "_", letters).strip("_")
    if name[:1].isalpha() and not name.startswith("sqlite_"):
        return name
    return f"{fallback}_{name}".rstrip("_")


class TableColumns:
    """The names of the columns in a job's table, and its key.

    Declared columns and those of dataDefs are known at once, and others join as rows bring them.
    Raises ValueError if the job's `key` names something that cannot be in it.
    """

    def __init__(self, job: Job) -> None:
        tasks = [task for task in job.tasks if task.gives_rows]
        axes = [axis for task in tasks if task.data_def for axis in task.data_def.axes]
        declared = [pair for task in tasks for pair in (task.columns or {}).items()]
        self.are_declared = bool(tasks) and all(task.columns for task in tasks)
        """The table has the columns that the job names, and nothing about tasks and items."""
        is_url_taken = any(sql_name(name, "column") == "url" for name, _ in declared)
        self.url = "page_url" if self.are_declared and is_url_taken else "url"
        self.names = [] if self.are_declared else ["url"]
        self.run_dates: list[str] = []
        self._reserved = _RESERVED
        if self.are_declared:
            self._reserved = {self.url, *_ALWAYS_RESERVED, *(() if job.key else _NUMBERING)}
        self._assigned: dict[tuple[str, bool], str] = {}
        self._unseen_keys: dict[str, str] = {}  # Key columns that no row has brought yet.
        self._layouts: dict[tuple[object, ...], list[str]] = {}

        if any(task.reads_pages for task in tasks) and not self.are_declared:
            self.names[:0] = ["locator", "locator_group", "task"]
        if axes:
            self.names += ["item_name", "item"]
        for axis in axes:
            self.of_axis(axis)
        compared = {self.of_value(name): is_compared for name, is_compared in declared}
        self.ignored = [name for name, is_compared in compared.items() if not is_compared]
        """The columns with `compare: false`."""
        if self.are_declared:
            self.names.append(self.url)
        labels = [name for name in self.names if name not in (*self.run_dates, *compared)]
        if axes:
            self.names.append("fact")

        if job.key:
            is_open = any(task.value_names is None for task in tasks)
            self.key = list(dict.fromkeys(self._key(name, axes, is_open) for name in job.key))
        elif self.are_declared:
            self.key = list(_NUMBERING)
            self.names += _NUMBERING
        else:
            # Without a dataDef any column could be a fact, so a digest of the row is its key.
            numbering = ["digest"] * any(task.data_def is None for task in tasks) + ["occurrence"]
            self.names += numbering
            self.key = labels + numbering

    def of_block(self, block: Block) -> ByColumn:
        """The block's values, under the names that they have in the table."""
        shape = block.axes, *block.columns
        if shape not in self._layouts:
            of_axes = {axis.name: self.of_axis(axis) for axis in block.axes}
            self._layouts[shape] = [of_axes.get(n) or self.of_value(n) for n in block.columns]
        return dict(zip(self._layouts[shape], block.columns.values(), strict=True))

    def of_axis(self, axis: Axis) -> str:
        if axis.kind == "dim" or axis.is_run_date:
            return self.of_value(axis.name, is_run_date=axis.is_run_date)
        return axis.kind

    def of_value(self, name: str, *, is_run_date: bool = False) -> str:
        if name == "fact" and not is_run_date and "fact" in self.names and not self.are_declared:
            return name
        if (name, is_run_date) not in self._assigned:
            column = self._unseen_keys.pop(sql_name(name, "column"), None) or self._add(name)
            self._assigned[name, is_run_date] = column
            if is_run_date:
                self.run_dates.append(column)
        return self._assigned[name, is_run_date]

    def _add(self, written: str) -> str:
        name = sql_name(written, "column")
        if name in self._reserved:
            name += "_value"
        candidates = (name if number == 1 else f"{name}_{number}" for number in count(1))
        self.names.append(next(each for each in candidates if each not in self.names))
        return self.names[-1]

    def _key(self, name: str, axes: list[Axis], is_open: bool) -> str:
        """The column that a name in `key` means. An axis comes before a column of the same name."""
        named = sorted((axis for axis in axes if axis.name == name), key=lambda a: a.is_run_date)
        if named:
            column = self.of_axis(named[0])
        elif (name, False) in self._assigned:
            column = self._assigned[name, False]
        elif name in self.names and ("locator" in self.names or self.are_declared):
            column = name
        elif is_open:
            column = self._unseen_keys[sql_name(name, "column")] = self._add(name)
        else:
            hint = suggest(name, self.names) or f"; there are {', '.join(self.names)}"
            raise ValueError(f"the key `{name}` is not a column{hint}")
        if column in self.run_dates:
            raise ValueError(f"`{name}` holds the date of the run, so it cannot be in the key")
        if column in self.ignored:
            raise ValueError(f"`{name}` has `compare: false`, so it cannot be in the key")
        return column
