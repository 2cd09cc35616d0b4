"""A real Dovecot on loopback, with one made-up account and a certificate authority of its own."""

import grp
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import trustme

from tests.support.command import wait_for
from tests.support.receivers import free_port

SERVER = shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin")
USER, PASSWORD = "bills@example.org", "made-up-Kodeord-7"

_SETTINGS = """
base_dir = {home}/run
state_dir = {home}/run
log_path = {home}/log
protocols = imap
listen = 127.0.0.1
ssl = required
ssl_cert = <{home}/server.pem
ssl_key = <{home}/server.pem
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
mail_location = maildir:{home}/mail
first_valid_uid = 1
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
passdb {{
  driver = passwd-file
  args = {home}/passwords
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={home}/mail
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {starttls_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


class Dovecot:
    def __init__(self):
        self.home = Path(tempfile.mkdtemp(prefix="dovecot-"))  # its own account must reach it
        self.home.chmod(0o755)
        self.account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        self.port, self.starttls_port = free_port(), free_port()
        self.ca_file = self.home / "ca.pem"
        self._numbers = count(1_000_000_000)

    def __enter__(self):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        pair = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
        pair.write_to_path(self.home / "server.pem")
        self.set_password(PASSWORD)
        for name in "mail", "mail/cur", "mail/new", "mail/tmp":
            (self.home / name).mkdir()
            os.chown(self.home / name, self.account.pw_uid, self.account.pw_gid)
        names = {"user": self.account.pw_name, "group": grp.getgrgid(self.account.pw_gid).gr_name}
        (self.home / "dovecot.conf").write_text(_SETTINGS.format(**vars(self), **names))
        self._process = subprocess.Popen([SERVER, "-F", "-c", self.home / "dovecot.conf"])
        wait_for(self._listens)
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()
        shutil.rmtree(self.home, ignore_errors=True)

    @property
    def settings(self):
        """The section `[mailbox]` for it."""
        return {"host": "127.0.0.1", "port": self.port, "user": USER, "ca_file": str(self.ca_file)}

    def set_password(self, password):
        (self.home / "passwords").write_text(f"{USER}:{{PLAIN}}{password}\n", encoding="utf-8")

    def deliver(self, message):
        """Put a message in the folder, and return its file."""
        draft = self.home / "mail" / "tmp" / f"{next(self._numbers)}.made-up"
        draft.write_bytes(bytes(message))
        os.chown(draft, self.account.pw_uid, self.account.pw_gid)
        return draft.rename(self.home / "mail" / "new" / draft.name)

    def messages(self):
        """The files of the messages. A flag would show in a name."""
        return sorted((self.home / "mail").glob("[cn][ue][rw]/*"), key=lambda file: file.name)

    def renumber(self):
        """Lose the folder's index, so that it gets a new UIDVALIDITY and new UIDs."""
        for file in (self.home / "mail").glob("dovecot*"):
            if "uidvalidity" not in file.name:
                file.unlink()

    def _listens(self):
        assert self._process.poll() is None, (self.home / "log").read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
