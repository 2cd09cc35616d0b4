"""What steps and plugins have in common: options, nested plugins, and a check."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pipelines.definitions.schema import Options

if TYPE_CHECKING:
    from pipelines.context import Run
    from pipelines.job import Job, Task


class Component(ABC):
    """A subclass declares its options by annotating `options` with a subclass of Options.

    Each run makes its own instances, one per task.
    """

    options: Options
    plugin_kind: ClassVar[type[Component] | None] = None

    def __init__(self, options: Any, plugins: Sequence[Any]) -> None:
        self.options = options
        self.plugins = plugins

    def check(self, job: Job, task: Task) -> None:  # noqa: B027
        """Raises ValueError if this cannot work in the task. Called when the job is loaded."""

    def files(self, job: Job) -> list[Path]:
        """The files that this writes, so that two jobs can be kept from sharing one."""
        return []

    def start(self, run: Run) -> None:
        """Called once as a run begins, even if nothing will reach this step or plugin."""
        for plugin in self.plugins:
            plugin.start(run)


@dataclass(frozen=True)
class Blueprint:
    """A step or plugin as the job defines it."""

    name: str
    cls: type[Component]
    options: Options
    plugins: tuple[Blueprint, ...]
    place: str

    def build(self) -> Any:
        return self.cls(self.options, [plugin.build() for plugin in self.plugins])

    def with_nested(self) -> Iterator[Blueprint]:
        yield self
        for plugin in self.plugins:
            yield from plugin.with_nested()
