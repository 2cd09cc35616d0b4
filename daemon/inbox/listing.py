"""What is in the inbox. Notifications are hints, and this listing is the truth."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# A file is renamed into this folder before it is archived. There its writer cannot replace it
# between our check that it is the file we read and our move.
LEAVING = ".leaving"

_IGNORED_ENDINGS = (
    *("~", ".tmp", ".temp", ".swp", ".lock"),
    *(".part", ".partial", ".filepart", ".crdownload", ".download"),
    # Windows notes where a download came from, and a copy to Linux makes a file of that note.
    # Through WSL or a share, the colon may become a private-use character.
    *(":zone.identifier", "\uf03azone.identifier", ":zone.identifier:$data"),
)
_SYSTEM_NAMES = ("thumbs.db", "desktop.ini", "@eadir", "__macosx", "lost+found")


class Signature(NamedTuple):
    """It changes when a file is written to or replaced, but not when it is renamed."""

    inode: int
    size: int
    modified: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Signature":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)


def is_left_alone(name: str) -> bool:
    name = name.lower()
    return name.startswith((".", "~")) or name.endswith(_IGNORED_ENDINGS) or name in _SYSTEM_NAMES


def files(inbox: Path, faults: list[OSError]) -> Iterator[Path]:
    """The regular files in a folder, at any depth. No link is followed."""
    folders = [inbox, inbox / LEAVING]
    while folders:
        folder = folders.pop()
        try:
            if folder != inbox and folder.is_symlink():
                continue
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if not is_left_alone(entry.name)]
            entries.sort(key=lambda entry: entry.name)
            folders += [Path(e) for e in entries if e.is_dir(follow_symlinks=False)]
            yield from (folder / e.name for e in entries if e.is_file(follow_symlinks=False))
        except FileNotFoundError:
            pass
        except OSError as error:
            faults.append(error)
