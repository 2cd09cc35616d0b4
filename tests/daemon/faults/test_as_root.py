"""Real accounts with the shipped sysusers and tmpfiles entries, and a really full disk."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

from daemon.demo import town
from tests.support.bills import drop, files_in, hess
from tests.support.command import Spejl, wait_for

ROOT = Path(__file__).parents[3]
SCRAPER, READER, STRANGER = 64001, 64002, 64003

# Only root can make other accounts, and a file system of its own.
pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def reachable(folder, copies, *ignored):
    """The folder or, if it lies where other accounts cannot go, a copy of it."""
    if all(parent.stat().st_mode & 1 for parent in (folder, *folder.parents)):
        return folder
    ignore = shutil.ignore_patterns(*ignored)
    return Path(shutil.copytree(folder, Path(tempfile.mkdtemp(dir=copies), "x"), ignore=ignore))


class Machine:
    """A root folder in which systemd's own tools have made the accounts and folders."""

    def __init__(self, root):
        self.state, self.inbox = root / "var/lib/spejl", root / "var/spool/spejl"
        (root / "etc").mkdir()
        for tool, options in ("sysusers", []), ("tmpfiles", ["--create"]):
            entries = ROOT / "systemd" / f"spejl.{tool}"
            subprocess.run([f"systemd-{tool}", f"--root={root}", *options, entries], check=True)
        groups = (line.split(":") for line in (root / "etc/group").read_text().splitlines())
        self.gids = {name: int(gid) for name, _, gid, _ in groups}
        (self.state / "spejl.toml").write_text(f'[inbox]\npath = "{self.inbox}"\nrescan = "200ms"')

        python = reachable(Path(sys.base_prefix), root, "site-packages", "test", "*.a")
        libraries = reachable(Path(sysconfig.get_path("purelib")), root, "mypy*")
        source = reachable(ROOT, root, ".*")
        for copy in root.glob("tmp*"):
            copy.chmod(0o755)
        self._python = python / "bin" / f"python{sysconfig.get_python_version()}"
        self._environment = {
            "PYTHONPATH": f"{source}:{libraries}",
            "LD_LIBRARY_PATH": f"{python}/lib",
        }

    def start_daemon(self, log):
        return subprocess.Popen(
            [self._python, "-Pc", "from daemon.cli import main; main()", "run"],
            cwd=self.state,
            env=self._environment,
            user=self.state.stat().st_uid,
            group=self.gids["spejl"],
            extra_groups=[self.gids["spejl-drop"]],
            umask=0o027,
            stderr=log,
        )

    def run_as(self, uid, group, script, stdin=b""):
        groups = [self.gids[group]] if group else []
        done = subprocess.run(
            ["sh", "-ec", script], user=uid, group=uid, extra_groups=groups, umask=0o077,
            cwd="/", input=stdin, capture_output=True, check=False,
        )  # fmt: skip
        return done.stdout.decode().strip() if done.returncode == 0 else None

    def bills_seen_by(self, uid, group):
        return self.run_as(
            uid, group, f"sqlite3 {self.state}/spejl.db 'SELECT count(*) FROM bills'"
        )


@pytest.fixture
def machine():
    if not all(map(shutil.which, ("sqlite3", "systemd-sysusers", "systemd-tmpfiles"))):
        pytest.skip("needs sqlite3 and systemd's tools")
    with tempfile.TemporaryDirectory() as root:
        Path(root).chmod(0o755)
        yield Machine(Path(root))


def test_a_scraper_drops_a_reader_queries_and_nobody_else_can_look(machine, tmp_path):
    def scrape(name, number):
        script = f"cd {machine.inbox}; mkdir -p sub; cat > {name}.part; mv {name}.part {name}"
        assert machine.run_as(SCRAPER, "spejl-drop", script, hess(number)) is not None

    def sees(count):
        return machine.bills_seen_by(READER, "spejl") == str(count)

    log = tmp_path / "log"
    with log.open("w") as file, machine.start_daemon(file) as daemon:
        try:
            scrape("a.json", 1)
            scrape("sub/b.json", 2)
            wait_for(lambda: sees(2) and not list(machine.inbox.rglob("*.json")))

            # A folder that has turned read-only.
            month = next((machine.state / "archive").iterdir())
            month.chmod(0o550)
            scrape("c.json", 3)
            wait_for(lambda: sees(3) and "Permission denied" in log.read_text())
            month.chmod(0o750)
            wait_for(lambda: "working again" in log.read_text())
            assert len(list(month.rglob("*.json"))) == 3
        finally:
            daemon.terminate()
    assert daemon.returncode == 0
    assert sees(3)
    database = machine.state / "spejl.db"
    assert machine.run_as(READER, "spejl", f"sqlite3 {database} 'DELETE FROM bills'") is None
    assert (
        machine.bills_seen_by(SCRAPER, "spejl-drop")
        is machine.bills_seen_by(STRANGER, None)
        is None
    )
    for folder in machine.state, machine.inbox:
        assert machine.run_as(STRANGER, None, f"ls {folder}") is None

    with log.open("w") as file, machine.start_daemon(file) as daemon:
        scrape("d.json", 4)
        try:
            wait_for(lambda: sees(4))
        finally:
            daemon.kill()
    assert sees(4)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=40m", "none", disk], check=False
    ).returncode:
        pytest.skip("needs the right to mount")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk(tmp_path, small_disk, dawa, register):
    with Spejl(tmp_path) as spejl:
        dawa.configure(schedule="200ms")
        settings = tmp_path / "spejl.toml"
        settings.write_text(
            f'database = "disk/spejl.db"\n{settings.read_text()}\n[inbox]\nrescan = "200ms"'
        )
        spejl.database = small_disk / "spejl.db"
        daemon = spejl.daemon()
        wait_for(lambda: spejl.count("addresses"))

        with (
            (small_disk / "filler").open("wb", buffering=0) as filler,
            pytest.raises(OSError, match="space"),
        ):
            while True:
                filler.write(bytes(4096))
        register.commit(("adresse", "insert", town.address(50, n)) for n in range(2000))
        drop(spejl, "a.json", hess(1, padding=os.urandom(2_000_000).hex()))
        wait_for(lambda: "inbox: the database's disk is full" in spejl.log())
        wait_for(lambda: f"dawa: {small_disk}: No space left" in spejl.log())
        assert "MB is free" in spejl("status", status=1).stdout
        assert files_in(spejl, "inbox") == ["a.json"]

        (small_disk / "filler").unlink()
        wait_for(lambda: spejl.count("bills") and spejl.count("adresse") == 2162)
        spejl("verify")
        assert daemon.poll() is None
        assert "Traceback" not in spejl.log()
