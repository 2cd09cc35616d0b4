"""The configuration file. Every key has a default, and an unknown key is an error."""

import tomllib
from contextlib import suppress
from datetime import date
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from daemon.common.errors import ConfigError
from daemon.common.timing import Duration, Schedule

DEFAULT_FILE = Path("spejl.toml")


class _Section(msgspec.Struct, forbid_unknown_fields=True, frozen=True, kw_only=True):
    """A table of the configuration file."""


class SourceSettings(_Section, frozen=True, kw_only=True):
    """What every source of the address register has."""

    url: str
    schedule: Schedule
    timeout: Duration = Duration(seconds=60)
    retries: Annotated[int, msgspec.Meta(ge=0, le=10)] = 4

    def __post_init__(self) -> None:
        _check_url(self.url, "http", "https")


class DawaSettings(SourceSettings, frozen=True, kw_only=True):
    """`[dawa]`: a server with DAWA's replication API."""

    entities: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] = (
        "adresse",
        "adgangsadresse",
        "vejstykke",
        "postnummer",
    )
    schedule: Schedule = Schedule("5m")


class DatafordelerSettings(SourceSettings, frozen=True, kw_only=True):
    """`[datafordeler]`: the register's files from Datafordeleren."""

    url: str = "https://api.datafordeler.dk/FileDownloads"
    api_key_file: Path | None = None
    schedule: Schedule = Schedule("1h")
    reconcile: Schedule = Schedule("30d")
    registers: tuple[Literal["DAR", "DAGI", "MAT", "DS", "BBR"], ...] = ("DAGI",)
    municipalities: tuple[str | int, ...] = ()
    model: Annotated[str, msgspec.Meta(pattern=r"\A[vV]?[0-9]+\Z")] | int | None = None


class InboxSettings(_Section, frozen=True, kw_only=True):
    """`[inbox]`: the drop folder, and where its files go afterwards."""

    path: Path = Path("inbox")
    archive: Path = Path("archive")
    failed: Path = Path("failed")
    settle: Duration = Duration(seconds=10)
    rescan: Duration = Duration(seconds=5)
    watch: bool = True
    due_days: Annotated[int, msgspec.Meta(ge=0, le=366)] = 7


class MailboxSettings(_Section, frozen=True, kw_only=True):
    """`[mailbox]`: an IMAP folder, whose mail is handed to the inbox."""

    host: Annotated[str, msgspec.Meta(min_length=1)]
    user: Annotated[str, msgspec.Meta(min_length=1)]
    port: Annotated[int, msgspec.Meta(ge=1, le=65535)] = 993
    starttls: bool = False
    folder: str = "INBOX"
    schedule: Schedule = Schedule("5m")
    timeout: Duration = Duration(seconds=60)
    ca_file: Path | None = None
    since: date | None = None
    auth: Literal["password", "xoauth2"] = "password"
    password_command: str | tuple[str, ...] = ()


class ParserSettings(_Section, frozen=True, kw_only=True):
    """`[parsers]`: the user's own parsers, and the limits on parsing."""

    path: Path = Path("suppliers")
    timeout: Duration = Duration(seconds=30)
    processes: Annotated[int, msgspec.Meta(ge=1, le=64)] = 2
    ocr_timeout: Duration = Duration(seconds=180)


class BrokerSettings(_Section, frozen=True, kw_only=True):
    """How to reach a NATS broker, for the daemon and for `spejl worker`."""

    url: str = "nats://127.0.0.1:4222"
    secret_file: Path | None = None
    credentials_file: Path | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    def __post_init__(self) -> None:
        _check_url(self.url, "nats", "tls")


class WorkerSettings(BrokerSettings, frozen=True, kw_only=True):
    """`[workers]`: the suppliers whose documents remote workers parse."""

    suppliers: tuple[Annotated[str, msgspec.Meta(pattern=r"\A[\w-]{1,40}\Z")], ...] = ()
    timeout: Duration = Duration(seconds=60)
    in_flight: Annotated[int, msgspec.Meta(ge=1, le=256)] = 4


class PipelineSettings(_Section, frozen=True, kw_only=True):
    """`[pipelines]`: the folder of jobs."""

    path: Path = Path("pipelines")


class Rule(_Section, frozen=True, kw_only=True):
    """`[[notify]]`: which changes of a stream to tell, and to whom."""

    name: Annotated[str, msgspec.Meta(pattern=r"\A[^\x00-\x1f]{1,80}\Z")]
    stream: Annotated[str, msgspec.Meta(min_length=1)]
    to: str | Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    when: str | None = None
    wait: Duration | None = msgspec.field(default=None, name="for")
    message: str | None = None
    secret: str | None = None
    timeout: Duration = Duration(seconds=30)

    @property
    def job(self) -> str:
        """Its name in `status` and in the stream `health`."""
        return f"notify:{self.name}"

    @property
    def receivers(self) -> dict[str, str]:
        """Each `to` as it is written, by an id that is too short to give it away."""
        urls = [self.to] if isinstance(self.to, str) else self.to
        return {sha256(url.encode()).hexdigest()[:8]: url for url in urls}

    def ordinal(self, to: str) -> str:
        """Such as "receiver 2", or "" for the only one. A URL may be secret, so none is shown."""
        return "" if len(self.receivers) == 1 else f"receiver {self.to.index(to) + 1}"

    def label(self, to: str) -> str:
        """The name of one of its receivers, for the log."""
        return ", ".join(filter(None, [self.job, self.ordinal(to)]))


class _FileSettings(_Section, frozen=True, kw_only=True):
    """The whole file, as it was written."""

    database: Path = Path("spejl.db")
    timezone: ZoneInfo = ZoneInfo("Europe/Copenhagen")
    datafordeler: DatafordelerSettings | None = None
    dawa: DawaSettings | None = None
    inbox: InboxSettings = InboxSettings()
    mailbox: MailboxSettings | None = None
    parsers: ParserSettings = ParserSettings()
    workers: WorkerSettings | None = None
    pipelines: PipelineSettings = PipelineSettings()
    notify: tuple[Rule, ...] = ()


class Config(_FileSettings, frozen=True, kw_only=True):
    """The settings, with absolute paths, and the file that they came from."""

    file: Path

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def lessons(self) -> Path:
        """The file of what decisions have taught the reader of printed bills."""
        return Path(f"{self.database}-lessons")

    @property
    def sources(self) -> dict[str, SourceSettings]:
        sections = {"datafordeler": self.datafordeler, "dawa": self.dawa}
        return {name: settings for name, settings in sections.items() if settings}


def load(file: Path | None) -> Config:
    """Read and check the file. With none named and no spejl.toml here, the defaults apply."""
    path = (file or DEFAULT_FILE).absolute()
    try:
        text = path.read_text(encoding="utf-8-sig") if file or path.exists() else ""
        settings = msgspec.convert(tomllib.loads(text), _FileSettings, dec_hook=_decode)
        config = Config(file=path, **_anchored(settings, path.parent))
        _check_inbox(config)
        if config.notify:
            _check_rules(config.notify)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8; save it in that encoding") from None
    except (ValueError, msgspec.ValidationError, RuntimeError) as error:  # a path raises these too
        raise ConfigError(f"{path}: {_in_toml_words(str(error))}") from None
    return config


def _check_url(url: str, *schemes: str) -> None:
    # Python's own messages quote parts of the URL, which may be a password.
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            return
    raise ValueError(f"url must start with {':// or '.join(schemes)}:// and name a host")


def _check_inbox(config: Config) -> None:
    """Refuse other things inside the inbox, since every file there gets moved."""
    inbox = config.inbox
    kept = config.file, config.database, inbox.archive, inbox.failed, config.parsers.path
    for path in *kept, config.pipelines.path:
        if path.resolve().is_relative_to(inbox.path.resolve()):
            raise ConfigError(f"{config.file}: {path} must not be inside the inbox")
    if inbox.archive.resolve() == inbox.failed.resolve():
        raise ConfigError(f"{config.file}: archive and failed must be two folders")


def _check_rules(rules: tuple[Rule, ...]) -> None:
    """Check what needs neither the database nor a secret."""
    import jinja2  # these are slow to import

    from store.rules.condition import check_syntax

    for number, rule in enumerate(rules):
        if rule.name in (earlier.name for earlier in rules[:number]):
            raise ValueError(f"two [[notify]] rules have the name {rule.name}")
        try:
            check_syntax(rule.when or "1")
            jinja2.Environment().from_string(rule.message or "")
        except ValueError as error:
            raise ValueError(f"{rule.job}: `when`: {error}") from None
        except jinja2.TemplateError as error:
            raise ValueError(f"{rule.job}: `message`: {error}") from None


def _anchored(section: _Section, folder: Path) -> dict[str, Any]:
    values = msgspec.structs.asdict(section)
    for name, value in values.items():
        if isinstance(value, Path):
            values[name] = folder / value
        elif isinstance(value, _Section):
            values[name] = type(value)(**_anchored(value, folder))
    return values


def _decode(kind: type, value: Any) -> Any:
    if not isinstance(value, str):
        example = ', such as "5m"' if kind in (Duration, Schedule) else ""
        raise TypeError(f"Expected text in quotes{example}")
    if kind is Duration:
        return Duration.parse(value)
    try:
        return Path(value).expanduser() if kind is Path else kind(value)
    except (ZoneInfoNotFoundError, OSError):
        raise ValueError(f'{value!r} is not a time zone, such as "Europe/Copenhagen"') from None


def _in_toml_words(message: str) -> str:
    message = message.replace("Object contains unknown field", "unknown key")
    return message.replace("Object missing required field", "missing key").replace("`$.", "`")
