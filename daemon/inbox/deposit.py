"""The one way in which spejl itself puts a file in the inbox."""

import hashlib
import os
import re
import threading
from itertools import count
from pathlib import Path

from daemon.inbox.listing import is_left_alone

PRIVATE_FOLDER = 0o750

_NAME_BYTES = 180
_naming = threading.Lock()


def deposit(inbox: Path, name: str, content: bytes) -> None:
    """Put a file in the inbox, under a harmless form of its name, and never in place of another."""
    wanted = inbox / _plain_name(name)
    with _naming:
        draft = write_draft(inbox, content, 0o600)  # its group may be unable to read the database
        paths = (wanted.with_stem(f"{wanted.stem}-{n}") if n > 1 else wanted for n in count(1))
        draft.rename(next(path for path in paths if not os.path.lexists(path)))


def write_draft(folder: Path, content: bytes, mode: int = 0o640) -> Path:
    """Write a hidden file and sync it to disk. Renaming it makes it appear whole.

    It is named after its content, so that what a kill has left goes when the work is done again.
    """
    folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    draft = folder / f".draft-{hashlib.sha256(content).hexdigest()[:16]}"
    draft.unlink(missing_ok=True)
    try:
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as file:
            if os.geteuid() == 0:  # or the daemon's account could not read it
                os.fchown(file.fileno(), folder.stat().st_uid, -1)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        draft.unlink(missing_ok=True)
        raise
    return draft


def _plain_name(given: str) -> str:
    """The name without its folders, and changed if the inbox would leave such a file alone."""
    name = "".join(filter(str.isprintable, re.split(r"[/\\]", given)[-1]))
    name = name.encode()[-_NAME_BYTES:].decode(errors="ignore").lstrip(".~ ") or "upload"
    return f"{name}.upload" if is_left_alone(name) else name
