"""One IMAP folder, opened over verified TLS and only for reading."""

import ssl
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError

from daemon.common.config import MailboxSettings
from daemon.common.errors import ConfigError, Failure, describe
from daemon.common.secrets import read_secret, variable_of
from daemon.mailbox import NAME

_STARTTLS_PORT = 143
_LONGEST_REPLY = 200


class Folder:
    """The configured folder. It connects when it must, and so also after a broken connection.

    Whatever goes wrong is raised as a Failure in plain words, without the password.
    """

    def __init__(self, settings: MailboxSettings, home: Path) -> None:
        self._settings = settings
        self._password = _password(settings, home)
        self._client: IMAPClient | None = None
        self._validity = 0

    def open(self) -> int:
        """Log in, unless that is done, and return the UIDVALIDITY under which the UIDs hold."""
        if not self._client:
            settings = self._settings
            with self._told(f"{settings.host}:{settings.port} could not be reached"):
                self._client = self._connect()
            with self._told(f"{settings.host} refused the login of {settings.user}"):
                self._log_in(self._client)
            with self._told(f"the folder {settings.folder} could not be opened"):
                validity = self._client.select_folder(settings.folder, readonly=True)
            if self._validity not in (0, validity := int(validity[b"UIDVALIDITY"])):
                raise Failure("the folder was made anew during the fetch; the next one reads it")
            self._validity = validity
        return self._validity

    def close(self) -> None:
        if self._client:
            self._client.__exit__(None, None, None)
        self._client = None

    def uids(self, first: int, last: int | None = None) -> list[int]:
        """The UIDs in a range, in order, of the messages that came on or after `since`."""
        since = ["SINCE", self._settings.since] if self._settings.since else []
        with self._session("the folder could not be listed") as client:
            found = client.search(["UID", f"{first}:{last or '*'}", *since])
        return sorted(uid for uid in found if uid >= first)  # `*` matches the last in any case

    def fetch(self, uids: list[int], item: str) -> dict[int, object]:
        """One data item of each of these messages that the server gives it for."""
        with self._session("it could not be fetched") as client:
            found = client.fetch(uids, [item])
        key = item.replace(".PEEK", "").encode()
        return {uid: items[key] for uid, items in found.items() if key in items}

    @contextmanager
    def _session(self, failure: str) -> Iterator[IMAPClient]:
        self.open()
        assert self._client
        with self._told(failure):
            yield self._client

    def _connect(self) -> IMAPClient:
        settings = self._settings
        try:
            context = ssl.create_default_context(cafile=settings.ca_file)
        except OSError as error:
            raise ConfigError(f"ca_file holds no certificate: {describe(error)}") from None
        is_late = settings.starttls or settings.port == _STARTTLS_PORT
        self._client = client = IMAPClient(
            settings.host,
            settings.port,
            ssl=not is_late,
            ssl_context=context,
            timeout=settings.timeout.total_seconds(),
        )
        if is_late:
            client.starttls(context)
        return client

    def _log_in(self, client: IMAPClient) -> None:
        user = self._settings.user
        if self._settings.auth == "xoauth2":
            client.oauth2_login(user, self._password)
        elif (user + self._password).isascii():
            client.login(user, self._password)
        else:  # LOGIN is only for ASCII
            client.plain_login(user, self._password)

    @contextmanager
    def _told(self, failure: str) -> Iterator[None]:
        host = self._settings.host
        try:
            yield
            return
        except ssl.SSLCertVerificationError as error:
            text = f"the certificate of {host} is not trusted: {error.verify_message}"
        except ssl.SSLError as error:
            text = f"{host} does not speak TLS on port {self._settings.port}: {error.reason}"
        except TimeoutError:
            text = f"{host} did not answer within {self._settings.timeout.total_seconds():g} s"
        except IMAPClientAbortError as error:
            text = f"{host} broke off: {self._reply(error)}"
        except OSError as error:
            text = f"{failure}: {describe(error)}"
        except (IMAPClientError, ValueError) as error:
            text = f"{failure}: {self._reply(error)}"
        if self._client:
            with suppress(OSError):
                self._client.shutdown()
        self._client = None
        raise Failure(text)

    def _reply(self, error: Exception) -> str:
        """What the server said, which may echo what it was sent."""
        said = str(error).replace(self._password, "…").removeprefix("b'").removesuffix("'")
        return "".join(filter(str.isprintable, said))[:_LONGEST_REPLY]


def _password(settings: MailboxSettings, home: Path) -> str:
    """The password or access token: the first line that the command prints, or else the secret."""
    if not (command := settings.password_command):
        if password := read_secret(NAME):
            return password
        raise ConfigError(f"there is no password; set {variable_of(NAME)} or password_command")
    try:
        printed = subprocess.run(
            command,
            shell=isinstance(command, str),
            cwd=home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=settings.timeout.total_seconds(),
        )
    except subprocess.TimeoutExpired:  # its message would quote the command, which may be secret
        raise Failure("password_command did not end within the timeout") from None
    except OSError as error:
        raise Failure(f"password_command could not be run: {error.strerror}") from None
    if printed.returncode:
        raise Failure(f"password_command ended with status {printed.returncode}")
    if not (password := printed.stdout.strip("\r\n").partition("\n")[0]):
        raise Failure("password_command printed nothing")
    return password
