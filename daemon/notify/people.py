"""Messages for people: their text, and sending it through Apprise."""

import logging
import re
import threading
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any

import apprise
from jinja2 import meta
from jinja2.sandbox import SandboxedEnvironment

from daemon.common.config import Rule
from daemon.common.errors import ConfigError, Failure
from daemon.common.logs import counted, one_line
from daemon.notify.receivers import SAMPLE, cause_in
from store.log.feed import Event
from store.rules.lasting import BOOKKEEPING
from store.tables import Row, as_json

SHOWN = 10  # changes in one message
LONGEST_VALUE, LONGEST_LINE = 500, 1500  # characters

# These read markup even in what Apprise sends them as plain text.
_CHATS = (
    "discord",
    "guilded",
    "mmost",
    "rocket",
    "zulip",
    "gchat",
    "matrix",
    "revolt",
    "stoat",
    "fluxer",
)
_MARKUP = re.compile(r"(?<!\w)@(?=\S)|\](?=[(\[:])|<(?=\S)")
_NAMES = {"old", "new", "event", "rule"}  # that a message may use
_NO_WIDTH = "\u200b"

# Its lines can quote a URL. They are read only to learn the kind of a failure.
logging.getLogger("apprise").propagate = False
logging.getLogger("apprise").setLevel(logging.DEBUG)


class Person:
    """Sends one message for each batch: a line for each of its first changes, and their count."""

    is_person = True

    def __init__(self, rule: Rule, url: str) -> None:
        self._rule = rule
        self._asset = apprise.AppriseAsset(
            app_id="spejl",
            app_desc="spejl",
            app_url="",
            image_url_mask="",  # or the reader's app would fetch an icon from Apprise's site
            image_url_logo="",
            http_redirects=False,
            interpret_emojis=False,
            allow_templates=False,
            async_mode=False,
            service_timeout=0,  # its time limit needs a pool of threads, shared by all rules
        )
        service = apprise.Apprise.instantiate(url, self._asset)
        if service is None:
            raise ConfigError("it is no URL that Apprise can send to; see https://appriseit.com")
        # With no topic in the path, Apprise takes a host for a topic on the public server.
        is_public = url.lower().startswith("ntfy") and getattr(service, "mode", "") == "cloud"
        if is_public and re.search(r"//(localhost\b|[^/?]*[.:])|[?&]to=", url):
            raise ConfigError("write it as ntfy://SERVER/TOPIC, or it would go to ntfy.sh")
        service.socket_connect_timeout = service.socket_read_timeout = rule.timeout.total_seconds()
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
            service.overflow_mode = apprise.OverflowMode.TRUNCATE  # or it is refused for ever
        self._service = service
        self._is_chat = url.lower().startswith(_CHATS)
        templates = SandboxedEnvironment(finalize=self._text)
        self._template = templates.from_string(rule.message) if rule.message else None
        if unknown := meta.find_undeclared_variables(templates.parse(rule.message or "")) - _NAMES:
            raise ConfigError(
                f"`message`: write a column as new.{min(unknown)} or old.{min(unknown)}"
            )

    def pack(self, events: Iterable[Event]) -> Iterator[tuple[int, str]]:
        lines, count, last = [], 0, 0
        for count, event in enumerate(events, 1):
            last = event.position
            if count <= SHOWN:
                lines.append(self._line(event))
            if event.source == SAMPLE:
                lines.append(f"(This is a test of the rule {self._rule.name}.)")
        if count > 1:
            lines.insert(0, f"{counted(count, 'change')} in {self._rule.stream}:")
        if count > SHOWN:
            lines.append(f"and {count - SHOWN:,} more")
        if count:
            yield last, "\n".join(lines)

    def send(self, parcel: str, stop: threading.Event) -> None:
        results: list[apprise.AppriseResult] = []

        def notify() -> None:
            # Values stay out of the title, which becomes a header.
            title = f"spejl: {self._rule.name}"
            sender = apprise.Apprise(self._service, self._asset)
            results.append(
                sender.notify(parcel, title, body_format="text", log_level=logging.DEBUG)
            )

        # A socket's time-out would miss a reply that trickles in.
        thread = threading.Thread(target=notify, daemon=True)
        thread.start()
        thread.join(self._rule.timeout.total_seconds())
        if not results:
            raise Failure("it timed out")
        if not results[0]:
            faults = (
                entry.message
                for entry in results[0].logs()
                if entry.level != "DEBUG" or re.match(r"[\w ]*(Exception|Error)", entry.message)
            )
            raise Failure(cause_in("\n".join(faults)))

    def _line(self, event: Event) -> str:
        if not self._template or event.key == event.source == SAMPLE:
            return self._described(event)
        # As attributes of a dict, columns named `items` or `values` would be its methods.
        old, new = (row and SimpleNamespace(**row) for row in (event.old, event.new))
        try:
            line = self._template.render(old=old, new=new, event=event, rule=self._rule.name)
        except Exception as error:  # one odd value must not hold up the changes after it
            return f"{self._described(event)} (`message` failed: {self._text(error)})"
        return line.strip() or self._described(event)

    def _described(self, event: Event) -> str:
        """Which row changed, from what to what."""
        row, old = event.data, event.previous
        key = event.key if isinstance(event.key, list) else [event.key]
        name = " ".join(map(self._text, key))
        if row.get("digest") in key:  # a job with no key, whose values say more than their hash
            name = "row"
        if label := (old or row).get("label"):
            name = f"{self._text(label)} ({name})"
        if old:
            verb, details = (
                "changed",
                [
                    f"{self._text(column)}: {self._value(old, column)} → {self._value(row, column)}"
                    for column in old | row
                    if column not in BOOKKEEPING and old.get(column) != row.get(column)
                ],
            )
        else:
            verb = {"insert": "is new", "update": "changed", "delete": "is gone"}[event.operation]
            details = [
                f"{self._text(column)}: {self._text(value)}"
                for column, value in ({} if label else row).items()
                if column not in BOOKKEEPING and value not in (None, "", [], *key)
            ]
        line = f"{event.stream} {name} {verb}. {'; '.join(details)}".strip()
        return _cut(line, LONGEST_LINE)

    def _value(self, row: Row, column: str) -> str:
        return self._text(row.get(column)) or "(none)"

    def _text(self, value: Any) -> str:
        """A value on one line, where it can forge no other line, and mention no one in a chat."""
        value = vars(value) if isinstance(value, SimpleNamespace) else value
        if isinstance(value, list) and all(isinstance(each, str) for each in value):
            value = ", ".join(value)
        text = as_json(value) if isinstance(value, list | dict) else str(value)
        text = "" if value is None else _cut(one_line(" ".join(text.split())), LONGEST_VALUE)
        return _MARKUP.sub(rf"\g<0>{_NO_WIDTH}", text) if self._is_chat else text


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
