"""Writing a file that a person has named."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def saving(path: Path) -> Iterator[IO[bytes]]:
    """A file to write to. Work that fails halfway leaves an earlier file at the path as it was."""
    with tempfile.TemporaryFile() as whole:
        yield whole
        whole.seek(0)
        with path.open("wb") as file:
            shutil.copyfileobj(whole, file)
