"""The kinds of plugin. A plugin of your own extends one of them."""

from abc import abstractmethod
from collections.abc import Iterable

from pipelines.definitions.schema import Options, Text
from pipelines.errors import RunFailed, suggest
from pipelines.records import Row, Value
from pipelines.runtime.component import Component
from pipelines.runtime.context import Context
from pipelines.runtime.job import Job, Task


class ConverterOptions(Options):
    """`item` names the value to convert."""

    item: Text


class Converter(Component):
    """Under DataConverter: changes the value that `item` names."""

    options: ConverterOptions

    def check(self, job: Job, task: Task) -> None:
        item, names = self.options.item, task.value_names
        if names is not None and item not in names:
            raise ValueError(f"the task `{task.name}` has no axis `{item}`{suggest(item, names)}")

    def apply(self, row: Row, context: Context) -> None:
        name = self.options.item
        if row.values[name] is None:
            raise RunFailed(f"`{name}` is null, so it cannot be converted")
        row.values[name] = self.convert(str(row.values[name]), context)

    def convert(self, value: str, context: Context) -> Value:
        """Override this to change the value, or `apply` to do more."""
        raise NotImplementedError


class Script(Component):
    """Under Scripter: changes, drops or adds rows."""

    @abstractmethod
    def execute(self, rows: Iterable[Row], context: Context) -> Iterable[Row]: ...


class Appender(Component):
    """Under DataAppender: sends rows somewhere, unless `context.run.host.dry_run` is set."""

    @abstractmethod
    def append(self, row: Row, context: Context) -> None: ...

    def append_all(self, rows: Iterable[Row], context: Context) -> None:
        """The rows of a page, for an appender that is quicker with them together."""
        for row in rows:
            self.append(row, context)


class Encoder(Component):
    """Under FileAppender or ListAppender: makes a line of a row."""

    def header(self, row: Row, context: Context) -> str | None:
        """The line to put above the first row, if any."""
        return None

    @abstractmethod
    def encode(self, row: Row, context: Context) -> str: ...

    def encode_all(self, rows: Iterable[Row], context: Context) -> list[str]:
        return [self.encode(row, context) for row in rows]
