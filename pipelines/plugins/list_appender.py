"""Keeps the encoded rows for the run's result, which `--dry-run` prints, and writes no file."""

from collections.abc import Sequence

from pipelines.context import Context, Run
from pipelines.job import Job, Task
from pipelines.output.files import Output
from pipelines.plugins.base import Appender, Encoder
from pipelines.records import Row


class ListAppender(Appender):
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
        encoder = self.plugins[-1]  # As in Scoopi, the last one wins.
        if self._output.is_fresh:
            self._output.is_fresh = False
            self._output.header = encoder.header(row, context)
        self._output.lines.append(encoder.encode(row, context))
