"""Every command, really launched with no network, tries no host that the user did not name.

The commands run in a network namespace that has only loopback. strace sees native code too.
"""

import fcntl
import json
import os
import re
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

from daemon.cli import COMMANDS
from daemon.demo import town
from daemon.demo.dawa_server import DawaServer
from daemon.demo.loopback import Loopback
from tests.parsers.made_up import as_pdf
from tests.support.api import Api
from tests.support.bills import drop, mail
from tests.support.command import Spejl
from tests.support.receivers import Hook, MailServer
from tests.support.web import Web

NO_NETWORK = "unshare", "--net", "--map-root-user"
SET_FLAGS, IS_UP = 0x8914, 1


def test_no_command_tries_another_host_or_leaves_anything_at_home(tmp_path):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    if subprocess.run([*NO_NETWORK, "true"]).returncode:
        pytest.skip("a network namespace needs root")
    (home := tmp_path / "home").mkdir()
    (folder := tmp_path / "spejl").mkdir()
    calls = "--trace=connect,sendto,sendmsg,sendmmsg"
    strace = "strace", "-f", "--seccomp-bpf", "-qq", "-s0", calls, "-o", tmp_path / "trace"
    subprocess.run(
        [*NO_NETWORK, *strace, sys.executable, "-m", "tests.test_offline", folder],
        cwd=Path(__file__).parents[1],
        env={"PATH": os.environ["PATH"], "HOME": str(home)},
        check=True,
    )
    trace = (tmp_path / "trace").read_text()
    tried = set(re.findall(r'sa_family=AF_INET6?, \w+=htons\((\d+)\), .*?"(.*?)"', trace))
    assert {host for _, host in tried} == {"127.0.0.1"}
    assert "53" not in {port for port, _ in tried}  # looking a name up is trying a host
    assert list(home.iterdir()) == []


def launch_every_command(spejl):
    launched = {"serve", "web", "worker"}

    def launch(*arguments):
        launched.add(arguments[0])
        return spejl(*arguments).stdout

    launch("demo", ".")
    launch("init", "elsewhere")
    launch("pipeline", "run", "pipelines/bakery.yml")
    scan = Image.new("L", (300, 100), "white")
    ImageDraw.Draw(scan).text((30, 30), "Total 12.50", font_size=32)
    scan.save(spejl.folder / "scan.png")
    assert "12.50" in launch("parse", "scan.png", "--text")
    drop(spejl, "a.eml", mail({"a.pdf": as_pdf("Unknown Water\nTotal 12.50")}).as_bytes())
    with Loopback(DawaServer(town.founded())) as server:
        settings = f'database = "other.db"\n[dawa]\nurl = "{server.url}/replikering"'
        (spejl.folder / "spejl.toml").write_text(settings)
        launch("latest")
        launch("sync")
    with Hook() as hook, MailServer() as smtp:
        receivers = json.dumps([hook.url, smtp.url, f"ntfy://{hook.address}/topic"])
        rule = f'[[notify]]\nname = "r"\nstream = "bills"\nto = {receivers}'
        (spejl.folder / "spejl.toml").write_text(rule)
        launch("notify", "test", "r")
    spejl.configure()
    [(bill,)] = spejl.sql("SELECT min(id) FROM bills")
    for command in (
        *("run --once", "status", "upgrade", "verify", "rebuild", "backup copy.db", "report"),
        *("search spejl", "near 55.6 12.5", "events", "as-of bills 1", f"history bills {bill}"),
        *(f"bill show {bill}", "reparse --status failed", "forget a.eml", "due", "export b.csv"),
    ):
        launch(*command.split())
    launch("match", "Spejlets Allé 13")
    launch("query", "SELECT x, y FROM addresses", "--geojson")
    assert Api(spejl)("/adresser", srid=25832)
    Web(spejl).get(f"bill?id={bill}")
    with socket.create_server(("127.0.0.1", 0)) as broker:
        spejl.start("worker", "--supplier=HES", f"--url=nats://127.0.0.1:{broker.getsockname()[1]}")
        broker.settimeout(60)
        broker.accept()[0].close()
    assert launched == set(COMMANDS)


if __name__ == "__main__":
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SET_FLAGS, struct.pack("16sH22x", b"lo", IS_UP))
    with Spejl(Path(sys.argv[1]), launched=COMMANDS) as command:
        launch_every_command(command)
