"""What steps and plugins have in common: options, nested plugins, and a check."""

from abc import ABC
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from pipelines.definitions.schema import Options
from pipelines.runtime.context import Run
from pipelines.runtime.job import Job, Task


class Component(ABC):
    """A step or a plugin. Each run makes its own instances, one per task.

    A subclass declares its options by annotating `options` with a subclass of Options.
    """

    options: Options
    plugin_kind: ClassVar[type["Component"] | None] = None
    needs_process: ClassVar[bool] = False
    """Its job runs in a process that can be killed, as one with Python of its own does."""
    turns_pages: ClassVar[bool] = False
    """It adds the next page of a list to its own group."""
    gives_documents: ClassVar[bool] = False
    """Its rows describe documents for the inbox, so its job's pages are never stored."""
    place_of: Callable[[str], str]
    """Gives the "file:line" of an option."""

    def __init__(self, options: Any, plugins: Sequence[Any]) -> None:
        self.options = options
        self.plugins = plugins

    def check(self, job: Job, task: Task) -> None:  # noqa: B027
        """Raises ValueError if this cannot work in the task. Called when the job is loaded."""

    def declared_columns(self) -> dict[str, bool] | None:
        """The fixed names of its rows, if any, and whether a change in each is an event."""
        return None

    def files(self, job: Job) -> list[Path]:
        """The files that this writes, so that two jobs can be kept from sharing one."""
        return []

    def start(self, run: Run) -> None:
        """Called once as a run begins, even if nothing will reach this step or plugin."""
        for plugin in self.plugins:
            plugin.start(run)
