"""The process that reads extracts ends with its parent, and its own end is told."""

import os
import signal
import threading

import pytest

from tests.support.command import children_of, is_running, wait_for
from tests.support.faults import spoiled


@pytest.fixture
def stalled(spejl, dawa):
    """A first load whose reader is waiting for its last extract."""
    release, spejl.launched = threading.Event(), ["sync"]
    with spoiled(dawa, "udtraek postnummer", lambda reply: release.wait() and reply, 1) as hits:
        sync = spejl.start("sync")
        wait_for(lambda: hits)
        (reader,) = children_of(sync)
        yield sync, reader
        release.set()


def test_a_reader_that_is_killed_fails_the_sync_and_nothing_shows(spejl, stalled):
    sync, reader = stalled
    os.kill(reader, signal.SIGKILL)
    said = sync.communicate()[1].splitlines()[-1]
    assert said == "spejl: the process that reads the source crashed (SIGKILL)"
    assert spejl.count("log_entries") == 0
    spejl("sync")
    assert spejl.count("events") == 242


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_reader_does_not_outlive_the_command_or_leave_a_file(spejl, stalled, number):
    sync, reader = stalled
    sync.send_signal(number)
    assert "Traceback" not in sync.communicate()[1]
    wait_for(lambda: not is_running(reader))
    assert [path for path in spejl.folder.iterdir() if not path.name.startswith("spejl.")] == []
