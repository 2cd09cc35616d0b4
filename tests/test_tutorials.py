"""The tutorials, followed as they are written: in one shell, with their files and shown output."""

import os
import re
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from tests.support import dovecot
from tests.support.bills import mail
from tests.support.command import PROGRAM, wait_for

TUTORIALS = Path(__file__).parents[1] / "docs" / "tutorials"
BLOCK = re.compile(r"(?:[Ss]ave\sthis\sas\s`(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", re.S | re.M)
END = "-- exit status"


class Reader:
    """Someone at a shell. SPEJL_PROGRAM names another installation to try, such as pipx's."""

    def __init__(self, spejl):
        installed = Path(os.environ.get("SPEJL_PROGRAM", PROGRAM)).parent
        self.errors = spejl.folder / "stderr"
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        with self.errors.open("w") as errors:
            self.shell = subprocess.Popen(
                "bash",
                cwd=spejl.folder,
                env=spejl.environment | {"PATH": f"{installed}:{os.environ['PATH']}"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                encoding="utf-8",
                start_new_session=True,
            )

    @property
    def folder(self):
        return Path(self.type("pwd").strip())

    def type(self, command):
        print(f"{command}\necho {END} $?", file=self.shell.stdin, flush=True)
        printed = ""
        while not (line := self.shell.stdout.readline()).startswith(END):
            assert line, self.errors.read_text()
            printed += line
        assert line.split()[-1] == "0", (command, printed, self.errors.read_text())
        if command.endswith("&"):
            wait_for(self._listens)
        return printed

    def follow(self, text):
        for name, language, content in BLOCK.findall(text):
            if name:
                (self.folder / name).write_text(content, encoding="utf-8")
                continue
            assert language == "console", content
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", content, re.M):
                printed = self.type(command)
                assert not shown or printed.split() == shown.split(), f"{command}\n{printed}"

    def _listens(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True


@pytest.fixture
def reader(spejl):
    reader = Reader(spejl)
    yield reader
    os.killpg(reader.shell.pid, signal.SIGKILL)
    reader.shell.communicate()


def tutorial(name, replacements):
    """Its text, with what must be the test's own: a free port, or a mail server."""
    text = (TUTORIALS / name).read_text("utf-8")
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, str(new))
    return text


def test_an_address_field(reader):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    text = tutorial("address-field.md", {"3000": reader.port})
    text = text.replace("spejl serve &", f"spejl serve --listen {reader.port} &")
    form, _, rest = text.partition("## 3.")
    reader.follow(form)
    [hit] = requests.get(re.search("<(http:.*?)>", form)[1], proxies={"http": ""}).json()
    assert hit["tekst"].startswith("Ekkoallé 3") and hit["adresse"]["x"]
    typed, choice = re.search(r"type\s`(.*?)`,\sand\schoose\s`(.*?)`", form).groups()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--no-proxy-server"])
        page = browser.new_page()
        page.goto((reader.folder / "form.html").as_uri())
        page.get_by_label("Address").press_sequentially(typed)
        page.get_by_role("button", name=choice).click()
        expect(page.get_by_label("Its id")).to_have_value(re.search("id = '(.*?)'", rest)[1])
    reader.follow(rest)


def test_bills_from_mail(reader):
    if not dovecot.SERVER:
        pytest.skip("needs dovecot")
    with dovecot.Dovecot() as server:
        host = f'"127.0.0.1"\nport = {server.port}\nca_file = "{server.ca_file}"'
        own = {'"imap.example.org"': host, "your password": dovecot.PASSWORD}
        text = tutorial("bills-from-mail.md", own)
        january = next(content for name, _, content in BLOCK.findall(text) if name)
        server.deliver(mail({"bill.txt": january.partition("\n\n")[2].encode()}))
        reader.follow(text)
    assert "Total: 1,000.00 DKK, from 1 bill" in reader.type("spejl report")


def test_a_price_alert(reader):
    reader.follow(tutorial("price-alert.md", {"8099": reader.port}))
    assert "38.0 → 29.5" in reader.type('spejl history bakery "Rye bread" --changes')
