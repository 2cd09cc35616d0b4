"""Writes the encoded rows of a complete run to `file`, which is replaced in one step.

With `append`, they are added to what the file holds. A relative path starts at the setting
`appender.file.baseDir`, which starts at the configuration's folder.
"""

from pathlib import Path

from pipelines.context import Run
from pipelines.definitions.schema import Options, Text
from pipelines.job import Job, Task
from pipelines.output.files import Output
from pipelines.plugins.list_appender import ListAppender


class FileAppenderOptions(Options):
    file: Text
    append: bool = False
    queue_size: int | None = None  # Scoopi's; accepted, and without effect.


class FileAppender(ListAppender):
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
