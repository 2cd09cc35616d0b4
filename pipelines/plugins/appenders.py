"""The plugins that send encoded rows to a file, or keep them for `--dry-run`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pipelines.definitions.schema import Options, Text
from pipelines.plugins.base import Appender, Encoder
from pipelines.records import Row
from pipelines.runtime.blocks import gathered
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
