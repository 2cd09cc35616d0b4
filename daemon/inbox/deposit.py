"""The one way in which spejl itself puts a file in the inbox."""

import os
import re
import secrets
import threading
from itertools import count
from pathlib import Path

from daemon.inbox.listing import is_left_alone

PRIVATE_FOLDER, PRIVATE_FILE = 0o750, 0o640
"""Bills are no more readable than the database that they end up in."""

_NAME_BYTES = 180
_naming = threading.Lock()


def deposit(inbox: Path, name: str, content: bytes) -> None:
    """Put a file in the inbox, under a harmless form of its name, and never in place of another."""
    wanted = inbox / _plain_name(name)
    draft = write_draft(inbox, content)
    with _naming:
        paths = (wanted.with_stem(f"{wanted.stem}-{n}") if n > 1 else wanted for n in count(1))
        draft.rename(next(path for path in paths if not os.path.lexists(path)))


def write_draft(folder: Path, content: bytes) -> Path:
    """Write a private, hidden file and sync it to disk. Renaming it makes it appear whole."""
    folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    draft = folder / f".draft-{secrets.token_hex(8)}"
    draft.touch(PRIVATE_FILE, exist_ok=False)
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        draft.unlink()
        raise
    return draft


def _plain_name(given: str) -> str:
    """The name without its folders, and changed if the inbox would leave such a file alone."""
    name = "".join(filter(str.isprintable, re.split(r"[/\\]", given)[-1]))
    name = name.encode()[-_NAME_BYTES:].decode(errors="ignore").lstrip(".~ ") or "upload"
    return f"{name}.upload" if is_left_alone(name) else name
