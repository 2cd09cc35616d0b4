"""The demo's folder. Only an earlier demo's database is ever replaced."""

import re
from pathlib import Path

from daemon import config
from daemon.errors import Failure
from store.database import Store

_CONFIG = """\
# Written by `spejl demo`. All data here is made up, and the server ran only during the demo.

[dawa]
url = "{url}/replikering"
schedule = "200ms"
"""
_LOOPBACK = re.compile(r"http://127\.0\.0\.1:\d+")


def prepare(folder: Path, url: str) -> config.Config:
    file = folder / config.DEFAULT_FILE
    if file.exists() and _LOOPBACK.sub("{url}", file.read_text("utf-8", "replace")) == _CONFIG:
        _remove_database(config.load(file).database)
    elif folder.exists() and any(folder.iterdir()):
        raise Failure(f"{folder} holds files that are not a demo's; name an empty or new folder")
    folder.mkdir(parents=True, exist_ok=True)
    file.write_text(_CONFIG.format(url=url), encoding="utf-8")
    return config.load(file)


def _remove_database(path: Path) -> None:
    with Store(path, writable=True) as store, store.locks.hold("spejl run"):
        for suffix in "", "-wal", "-shm":
            Path(f"{path}{suffix}").unlink(missing_ok=True)
