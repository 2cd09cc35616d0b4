"""A job's settings. `--set` wins over the `settings` key, which wins over scoopi.properties."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import javaproperties
from msgspec import Meta, field

from pipelines.definitions.schema import Options, Problems, Text, blame, keys_of, read
from pipelines.definitions.source import Section, read_bytes
from pipelines.errors import DefinitionError, suggest
from pipelines.java.dates import DatePattern

MAX_PAGE_BYTES = 20 * 2**20

Count = Annotated[int, Meta(ge=1)]
Milliseconds = Annotated[int, Meta(ge=0, le=86_400_000)]
HeaderText = Annotated[str, Meta(pattern=r"\A[!-~][ -~]*\Z")]

# Scoopi's settings for machinery that spejl does not have.
_WITHOUT_EFFECT = (
    *("cluster.", "datastore.", "defs.dir", "loader.fetch.parallelism", "loader.fetchDelay"),
    *("metrics.", "poolsize.", "propertyFile", "wait", "webDriver."),
)


class Settings(Options):
    """A job's settings with their defaults, under the keys that the manual lists."""

    default_steps: Text = field(default="jsoupDefault", name="defs.defaultSteps")
    seeder_class: Text | None = field(default=None, name="seeder.class")
    date_time_pattern: Text = "yyyy-MM-dd'T'HH:mm:ss.SSSZ"
    date_pattern: Text = "yyyy-MM-dd"
    run_date_time_text: Text | None = None
    locale: Text = "en_US"
    not_found: str = field(default="not found", name="fact.notFound.replaceWith")
    replace_blank: bool = field(default=True, name="fact.blank.replace")
    blank: str = field(default="-", name="fact.blank.replaceWith")
    use_cache: bool = field(default=True, name="datastore.enable")
    cache_pages: bool = field(default=True, name="persist.locator")
    cache_rows: bool = field(default=True, name="persist.data")
    output_folder: str = field(default="", name="appender.file.baseDir")
    delay_ms: Milliseconds = field(default=1000, name="loader.fetch.delay")
    obey_robots: bool = field(default=True, name="loader.obeyRobots")
    max_pages: Count = field(default=1000, name="loader.maxPages")
    max_bytes: Count = field(default=MAX_PAGE_BYTES, name="loader.maxBytes")
    keep_days: Annotated[int, Meta(ge=0, le=36_500)] = field(default=90, name="pages.keepDays")
    keep_bytes: Count = field(default=256 * 2**20, name="pages.keepBytes")
    keep_private: bool = field(default=False, name="pages.keepPrivate")
    max_rows: Count = field(default=100_000, name="parser.maxRows")
    allow_empty_pages: bool = field(default=False, name="parser.allowEmptyPages")
    allow_split_numbers: bool = field(default=False, name="parser.allowSplitNumbers")
    accept_losses: bool = field(default=False, name="run.acceptLosses")
    stall_timeout_ms: Count = field(default=1_800_000, name="run.stallTimeout")
    max_open_range: Count = field(default=10_000, name="parser.maxOpenRange")
    user_agent: HeaderText = field(default=f"spejl/{version('spejl')}", name="webClient.userAgent")
    timeout_ms: Annotated[int, Meta(ge=1, le=86_400_000)] = field(
        default=60_000, name="webClient.timeout"
    )
    retries: Annotated[int, Meta(ge=0, le=10)] = field(default=2, name="webClient.retries")
    ca_file: Text | None = field(default=None, name="webClient.caFile")
    proxy: Text | None = field(default=None, name="webClient.proxy")

    def date_times(self) -> DatePattern:
        return DatePattern(self.date_time_pattern, self.locale)

    def dates(self) -> DatePattern:
        return DatePattern(self.date_pattern, self.locale)

    def run_time(self, now: datetime) -> datetime:
        if self.run_date_time_text is None:
            return now.replace(microsecond=0)
        return self.date_times().parse(self.run_date_time_text, now)


def gather_settings(
    folders: Iterable[Path],
    own: Section,
    overrides: Mapping[str, str],
    script_keys: Collection[str],
    problems: Problems,
) -> Section:
    """Every setting as text, by its key without `scoopi.`. Scripts may add keys of their own."""
    files = (folder / "scoopi.properties" for folder in folders)
    properties = next(filter(Path.is_file, files), None)
    layers = [
        (_properties(properties) if properties else (), problems.warnings),
        (_flatten(own), problems.errors),
        (((key, value, f"--set {key}") for key, value in overrides.items()), problems.errors),
    ]
    known = [*keys_of(Settings), *script_keys]
    gathered = Section(own.place)
    for layer, complaints in layers:
        for written, value, place in layer:
            key = written.removeprefix("scoopi.")
            gathered.put(key, value, place)
            if key not in known and not key.startswith(_WITHOUT_EFFECT):
                complaints.append(f"{place}: unknown setting `{written}`{suggest(key, known)}")
    return gathered


def read_settings(gathered: Section) -> Settings:
    """Converts the gathered settings to their types, and checks the locale and date patterns."""
    settings = read(gathered.without(*gathered.keys() - keys_of(Settings)), Settings)
    with blame(gathered.where("locale")):
        DatePattern("y", settings.locale)
    with blame(gathered.where("datePattern")):
        settings.dates()
    with blame(gathered.where("dateTimePattern")):
        settings.date_times()
    if settings.proxy and not re.fullmatch(r"http://[^/]+/?|\$\{secret:.+\}", settings.proxy):
        raise gathered.error("webClient.proxy", "write the proxy as http://HOST:PORT")
    with blame(gathered.where("runDateTimeText")):
        settings.run_time(datetime.now(UTC))
    return settings


def _flatten(section: Section, prefix: str = "") -> Iterator[tuple[str, str, str]]:
    for key, value in section.items():
        if isinstance(value, Section):
            yield from _flatten(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            raise section.error(key, f"the setting `{key}` is one value, not a list")
        else:
            yield prefix + key, value or "", section.where(key)


def _properties(path: Path) -> Iterator[tuple[str, str, str]]:
    line = 1
    try:
        text = read_bytes(path).decode("utf-8-sig")
        for entry in javaproperties.parse(text):
            if isinstance(entry, javaproperties.KeyValue):
                # Java keeps blanks at the end of a line, where nobody can see them.
                yield entry.key, entry.value.rstrip(" \t"), f"{path}:{line}"
            line += len(entry.source.splitlines())
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DefinitionError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None
    except javaproperties.InvalidUEscapeError as error:
        raise DefinitionError(f"{path}:{line}: {error}; write a backslash as \\\\") from None
