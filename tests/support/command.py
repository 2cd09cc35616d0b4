"""Running `spejl` as a user does."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from tests.support import fork_server

PROGRAM = str(Path(sys.executable).with_name("spejl"))
PATIENCE = 60


def wait_for(condition):
    started = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - started
        assert waited < PATIENCE, "it never happened"
        time.sleep(min(0.01 + waited / 10, 0.1))  # asking often would take the CPU from the work
    return result


class Spejl:
    """Commands are forks, which spares the imports, but for those named in `launched`."""

    def __init__(self, folder, launched=()):
        self.launched = launched
        self.folder = folder
        self.database = folder / "spejl.db"
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("SPEJL_")}
        self.environment["no_proxy"] = "127.0.0.1"
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.communicate()

    def configure(self, **sections):
        lines = []
        for name, keys in sections.items():
            lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
        (self.folder / "spejl.toml").write_text("\n".join(lines))

    def start(self, *arguments, **options):
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        may_fork = fork_server.can_fork(self.environment, options)
        may_fork &= not any(argument in self.launched for argument in arguments)
        process = (fork_server.Forked if may_fork else subprocess.Popen)(
            [PROGRAM, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            **defaults | options,
        )
        self._started.append(process)
        return process

    def __call__(self, *arguments, status=0):
        process = self.start(*arguments)
        stdout, stderr = process.communicate(timeout=PATIENCE)
        self._started.remove(process)
        assert "Traceback" not in stderr, stderr
        assert process.returncode == status, stdout + stderr
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def fails(self, *arguments, status=1):
        """The last line of stderr."""
        return self(*arguments, status=status).stderr.splitlines()[-1]

    def lines(self, *arguments):
        return [json.loads(line) for line in self(*arguments).stdout.split("\n") if line]

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, status=status).stdout)

    def sql(self, query, *parameters):
        """Through a stock connection, as any other program would."""
        with closing(sqlite3.connect(self.database, timeout=PATIENCE)) as connection, connection:
            return connection.execute(query, parameters).fetchall()

    def rows(self, table):
        names = [name for (name,) in self.sql("SELECT name FROM pragma_table_info(?)", table)]
        return [dict(zip(names, row, strict=True)) for row in self.sql(f'SELECT * FROM "{table}"')]

    def count(self, table, where="1"):
        """0 until the table exists."""
        if not self.database.exists() or not self.sql("SELECT 1 FROM pragma_table_info(?)", table):
            return 0
        return self.sql(f'SELECT count(*) FROM "{table}" WHERE {where}')[0][0]

    def snapshot(self):
        """All that a user can see: the tables, the feed and the sources' positions."""
        names = self.sql(
            "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
            " AND name NOT GLOB 'log_*' AND name NOT GLOB 'spejl_*' AND name NOT GLOB '*sqlite_*'"
            " AND name != 'document_contents' AND name NOT GLOB 'address_*'"
        )
        tables = [*(name for (name,) in names), "log_batches"]
        return {name: sorted(self.sql(f'SELECT * FROM "{name}"'), key=repr) for name in tables}

    def daemon(self, **options):
        """`spejl run`, with its log in daemon.log, once it has looked at the inbox."""
        starts = self.log().count("running on")
        with (self.folder / "daemon.log").open("a") as log:
            process = self.start("run", stderr=log, stdout=log, **options)
        wait_for(lambda: self.log().count("running on") > starts or process.poll() is not None)
        wait_for(lambda: self.count("spejl_health", "name = 'inbox'") or process.poll() is not None)
        assert process.poll() is None, self.log()
        return process

    def log(self):
        file = self.folder / "daemon.log"
        return file.read_text() if file.exists() else ""


def children_of(process):
    lists = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(pid) for file in lists for pid in file.read_text().split()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
