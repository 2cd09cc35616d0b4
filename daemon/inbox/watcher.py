"""Hints from the operating system that the inbox has changed."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from watchdog import events
from watchdog.observers import Observer

from daemon.common.errors import describe
from daemon.common.logs import log
from daemon.inbox.listing import LEAVING, is_left_alone
from parsers.formats.detect import has_end_marker

Hint = Literal["renamed", "appeared"]

_MOST_HINTS = 100_000
_EVENTS: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileMovedEvent),
    *(events.DirCreatedEvent, events.DirMovedEvent, events.DirDeletedEvent),
    events.EventsLostEvent,
]


class Watcher(events.FileSystemEventHandler):
    def __init__(self, inbox: Path, on_change: Callable[[], None]) -> None:
        self.hints: dict[str, Hint] = {}
        """Files that came whole, as far as is known: nothing has written to them here."""
        self._inbox = inbox
        self._on_change = on_change
        self._watched: int | None = None
        self._pausing: threading.Thread | None = None
        self._observer = Observer()
        self._observer.start()

    def is_alive(self) -> bool:
        return self._observer.is_alive()

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()

    def follow(self) -> None:
        """Watch the folder that now has the inbox's name, which may be a new one."""
        if self._pausing:
            self._pausing.join()
            self._pausing = None
            self.hints.clear()
        inode = self._inbox.stat().st_ino
        if inode == self._watched and all(e.is_alive() for e in self._observer.emitters):
            return
        self._watched = inode
        self._observer.unschedule_all()
        try:
            self._observer.schedule(self, str(self._inbox), recursive=True, event_filter=_EVENTS)
        except OSError as error:
            log.warning("inbox: no notifications, so only rescans find files: %s", describe(error))

    def pause(self) -> None:
        """Until `follow`. News of our own moves would double the work in a burst."""
        # With no news of writes a hint could go stale, and plain text depends on its hint.
        if not self._pausing and all(has_end_marker(b"", path) for path in list(self.hints)):
            # It takes up to half a second, which the inbox can spend on its files.
            self._pausing = threading.Thread(target=self._observer.unschedule_all, daemon=True)
            self._pausing.start()
            self._watched = None
            self.hints.clear()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        path = os.fsdecode(event.dest_path or event.src_path)
        is_lost = self._pausing or isinstance(event, events.EventsLostEvent)
        if is_lost or len(self.hints) > _MOST_HINTS:
            self.hints.clear()
        elif f"/{LEAVING}" in path or (path != str(self._inbox) and is_left_alone(Path(path).name)):
            return
        elif isinstance(event, events.FileModifiedEvent):
            self.hints.pop(path, None)
        elif not (event.is_directory or event.is_synthetic):
            self.hints[path] = "renamed" if event.dest_path else "appeared"
        self._on_change()
