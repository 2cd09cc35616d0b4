import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from queue import SimpleQueue

import pytest

from daemon.demo import town
from tests.support.bills import drop, hess, install_scripted_parser, scripted
from tests.support.command import PATIENCE, is_running, wait_for
from tests.support.faults import spoiled, status

UNITS = Path(__file__).parents[3] / "systemd"


@pytest.mark.parametrize("unit", ["spejl.service", "spejl-web.service", "spejl-worker@.service"])
def test_the_unit_is_sound_and_confined(unit):
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze")

    def analyze(*arguments):
        command = ["systemd-analyze", *arguments, UNITS / unit]
        return subprocess.run(command, check=True, text=True, capture_output=True)

    verified = analyze("verify")
    assert verified.stdout + verified.stderr == ""
    exposure = re.search(
        r"exposure level.*: (\d\.\d)", analyze("security", "--offline=true").stdout
    )
    assert float(exposure[1]) <= 2.0


@pytest.fixture
def hear(spejl):
    """Reads the notify socket up to a message, and returns those that came before it."""
    name = f"spejl-test-{spejl.folder.name}-{id(spejl)}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"\0{name}")
        spejl.environment |= {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "600000"}
        messages = SimpleQueue()

        def listen():
            """All the time, as systemd does: the daemon drops a message that finds no room."""
            while message := listener.recv(4096):
                messages.put(message.decode())

        def until(wanted):
            heard, deadline = [], time.monotonic() + PATIENCE
            while wanted not in (message := messages.get(timeout=PATIENCE)):
                heard.append(message)
                assert time.monotonic() < deadline, f"{wanted} never came"
            return heard

        (thread := threading.Thread(target=listen)).start()
        yield until
        listener.shutdown(socket.SHUT_RD)
        thread.join()


def test_ready_pings_bills_and_a_clean_stop_all_during_a_first_load(spejl, dawa, hear):
    install_scripted_parser(spejl)
    release, pids = threading.Event(), spejl.folder / "pids"
    with spoiled(dawa, "udtraek postnummer", lambda reply: release.wait() and reply):
        daemon = spejl.daemon()
        assert hear("READY=1") == []
        hear("STATUS=syncing dawa")
        drop(spejl, "a.json", hess(1))
        drop(spejl, "hang.json", scripted(sleep=3600, pid_file=str(pids)))
        wait_for(lambda: spejl.count("bills") and pids.exists() and pids.read_text())
        for _ in range(3):
            hear("WATCHDOG=1")
        daemon.terminate()
        hear("STOPPING=1")
        assert daemon.wait(10) == 0
        release.set()
    assert not is_running(pids.read_text().strip())
    assert spejl.count("documents", "status = 'pending' AND attempts = 0") == 1
    assert spejl.count("adresse") == 0


def test_sighup_reloads_and_a_broken_configuration_leaves_the_old_one(spejl, dawa, register, hear):
    def reload():
        daemon.send_signal(signal.SIGHUP)
        hear("RELOADING=1")
        hear("READY=1")

    spejl.configure()
    daemon = spejl.daemon()
    spejl.configure(
        dawa={"url": f"{dawa.url}/replikering", "schedule": "100ms"}, inbox={"path": "new"}
    )
    reload()
    wait_for(lambda: spejl.count("addresses") and (spejl.folder / "new").exists())
    for broken in "[dawa", "database = 'other.db'":
        (spejl.folder / "spejl.toml").write_text(broken)
        reload()
    assert spejl.log().count("the old configuration still applies") == 2
    register.commit([("vejstykke", "update", town.street(0, "Nyvej"))])
    (spejl.folder / "new" / "a.json").write_bytes(hess(1))
    wait_for(lambda: spejl.count("bills") and spejl.count("vejstykke", "navn = 'Nyvej'"))


def test_a_source_that_is_removed_no_longer_shows_as_failing(spejl, dawa, hear):
    with spoiled(dawa, "", status(500)):
        daemon = spejl.daemon()
        hear("STATUS=dawa is failing")
        spejl.configure()
        daemon.send_signal(signal.SIGHUP)
        hear("STATUS=running")


SABOTEUR = """
import signal, sys
from daemon import cli, service
from daemon.common import scheduler
scheduler.SILENT_SECONDS = 5
start = service.Service.start
def start_and_arm(self):
    start(self)
    signal.signal(signal.SIGUSR1, lambda *_: {})
service.Service.start = start_and_arm
cli.main(["run"])
"""


@pytest.mark.parametrize(
    ("part", "sabotage"),
    [
        ("the scheduler", "self._scheduler._scheduler.shutdown(wait=False)"),
        ("the folder watcher", "self._inbox._watcher._observer.stop()"),
        ("the inbox's writer", "self._inbox._stop.set() or self._inbox._wake.set()"),
    ],
)
def test_pings_stop_when_a_part_has_died(spejl, hear, part, sabotage):
    spejl.configure()
    command = [sys.executable, "-Pc", SABOTEUR.format(sabotage)]
    options = {"cwd": spejl.folder, "env": spejl.environment, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **options) as daemon:
        try:
            hear("WATCHDOG=1")
            daemon.send_signal(signal.SIGUSR1)
            hear("STOPPING=1")
            assert daemon.wait(10) == 1
            assert f"{part} has died" in daemon.stderr.read()
        finally:
            daemon.kill()


def test_log_lines_are_single_and_carry_journald_priorities(spejl):
    spejl.configure()
    spejl.environment["JOURNAL_STREAM"] = "8:1"
    drop(spejl, "good.json", hess(1))
    drop(spejl, "two\n<0>lines.json", b"{}")
    lines = spejl("run", "--once").stderr.splitlines()
    assert sorted(line[:3] for line in lines) == ["<4>", "<6>"]


def test_a_backup_taken_under_load_restores(spejl, dawa, register):
    dawa.configure(schedule="20ms")
    daemon = spejl.daemon()
    for number in range(200):
        drop(spejl, f"{number}.json", hess(number))
    wait_for(lambda: spejl.count("bills") and spejl.count("addresses"))
    spejl("backup", "backup.db")
    assert "never replaces" in spejl.fails("backup", "spejl.db")
    for command in ["rebuild"], ["verify"], ["reparse", "--status", "parsed"]:
        spejl(*command)
    register.commit([("vejstykke", "update", town.street(0, "Nyvej"))])
    wait_for(lambda: spejl.count("bills") == 200 and spejl.count("vejstykke", "navn = 'Nyvej'"))
    daemon.kill()
    daemon.wait()

    # The manual's steps.
    for ending in "", "-wal", "-shm":
        Path(f"{spejl.database}{ending}").unlink()
    shutil.copy(spejl.folder / "backup.db", spejl.database)
    spejl("verify")
    assert spejl.count("vejstykke", "navn = 'Nyvej'") == 0
    shutil.copytree(spejl.folder / "archive", spejl.folder / "inbox", dirs_exist_ok=True)
    spejl("run", "--once")
    assert (spejl.count("bills"), spejl.count("vejstykke", "navn = 'Nyvej'")) == (200, 1)
