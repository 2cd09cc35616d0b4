"""What a `to` names, and the receivers that are programs: webhooks and JetStream.

Any part of a URL can be a secret, even its host. So no error here quotes one, nor a reply, which
might echo it.
"""

import asyncio
import base64
import hashlib
import hmac
import os
import re
import threading
import time
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from importlib.metadata import version
from typing import Any, Protocol
from urllib.parse import quote, unquote, urlsplit

import msgspec
import requests

from daemon.common.config import BrokerSettings, Rule
from daemon.common.errors import ConfigError, Failure
from daemon.common.secrets import read_secret, variable_of
from pipelines import errors
from pipelines.http.transport import Session
from store.errors import Stopped
from store.log.feed import Event

SAMPLE = "test"
"""The `source` of what `notify test` sends, and its key if the row is made up."""
MOST_EVENTS = 1000  # in one request, or awaiting JetStream's acknowledgement
MOST_BYTES = 500_000  # in one request; nginx takes 1 MB by default

_SECRET = re.compile(r"\$\{\s*secret:\s*(\w[\w.-]*)\s*\}", re.ASCII)
_USER_AGENT = f"spejl/{version('spejl')}"
_PHRASES = {status.value: f" {status.phrase}" for status in HTTPStatus}
_CAUSES = {
    "CERTIFICATE_VERIFY_FAILED": "its certificate is not trusted",
    r"\bSSL\b|STARTTLS": "TLS could not be set up",
    r"(?i)timed out|timeout": "it timed out",
    r"\[Errno -\d": "its host's name was not found",
    r"(?i)Authorization Violation|\(53[045], b?['\"]": "it refused the login",
    r"Disconnected|(?i:connection (unexpectedly )?closed)": "it dropped the connection",
}


class MissingSecret(Failure):
    """A rule needs a secret that is not set. That stops only the rule."""


class Receiver(Protocol):
    """One of a rule's `to`. It keeps no connection between parcels."""

    is_person: bool

    def pack(self, events: Iterable[Event]) -> Iterator[tuple[int, Any]]:
        """The parcels for a batch's events, each after the position of its last event."""

    def send(self, parcel: Any, stop: threading.Event) -> None:
        """Deliver one parcel, or raise Failure."""


def filled(text: str) -> str:
    """A setting with its secrets in place. Those in a URL's login or query are escaped whole."""

    def value(found: re.Match[str]) -> str:
        if not (secret := read_secret(name := found[1])):
            raise MissingSecret(f"the secret `{name}` is not set; put it in {variable_of(name)}")
        before, after = text[: found.start()], text[found.end() :]
        is_login = before.count("/") == 2 and re.match(r"[^/?]*@", after)
        return quote(secret, "" if is_login or "?" in before else "/:@") if before else secret

    if "${" in _SECRET.sub("", text):
        raise ConfigError("write a secret as ${secret:NAME}")
    return _SECRET.sub(value, text)


def cause_in(text: str) -> str:
    """What a library's account of a failure means, in words that quote none of it."""
    for pattern, cause in _CAUSES.items():
        if re.search(pattern, text):
            return cause
    if number := re.search(r"\[Errno (\d{1,3})\]|Error\((\d{1,3}), ", text):
        return os.strerror(int(number[1] or number[2]))
    if status := re.search(r"(?:error|code|status)[=: ]+([3-5]\d\d)\b", text):
        return _answered(int(status[1]))
    if reply := re.search(r"\(([45]\d\d), b?['\"]", text):
        return f"the mail server refused it, with the code {reply[1]}"
    return "it did not take the message"


def _answered(status: int) -> str:
    remark = "; spejl follows no redirect, so give the final URL" if 300 <= status < 400 else ""
    return f"it answered {status}{_PHRASES.get(status, '')}{remark}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _encoded(events: Iterable[Event]) -> Iterator[list[tuple[Event, bytes]]]:
    """The events with their JSON, in runs. From the same start, a retry makes the same runs."""
    run: list[tuple[Event, bytes]] = []
    size = 0
    for event in events:
        text = msgspec.json.encode(event)
        if run and (len(run) == MOST_EVENTS or size + len(text) > MOST_BYTES):
            yield run
            run, size = [], 0
        run.append((event, text))
        size += len(text) + 1
    if run:
        yield run


class Webhook:
    """POSTs events as JSON, with the headers of Standard Webhooks."""

    is_person = False

    def __init__(self, rule: Rule, url: str) -> None:
        self._rule, self._url = rule, url
        try:
            requests.Request("POST", url).prepare()
        except ValueError:
            raise ConfigError("it is not a URL with a host") from None
        self._key = (
            _signing_key(filled(rule.secret.removeprefix("whsec_"))) if rule.secret else None
        )

    def pack(self, events: Iterable[Event]) -> Iterator[tuple[int, bytes]]:
        for run in _encoded(events):
            body = {"rule": self._rule.name, "events": [msgspec.Raw(text) for _, text in run]}
            yield run[-1][0].position, msgspec.json.encode(body)

    def send(self, parcel: bytes, stop: threading.Event) -> None:
        # The id is the content's, so a retry keeps it, and other events can never share it.
        id_, now = f"msg_{_digest(parcel)}", int(time.time())
        headers = {"Content-Type": "application/json", "User-Agent": _USER_AGENT}
        headers |= {"webhook-id": id_, "webhook-timestamp": str(now)}
        if self._key:
            signature = hmac.digest(self._key, f"{id_}.{now}.".encode() + parcel, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        timeout = self._rule.timeout.total_seconds()
        options: dict[str, Any] = {"timeout": timeout, "allow_redirects": False, "stream": True}
        try:
            with Session() as session, session.deadline(timeout, stop):
                response = session.post(self._url, parcel, headers=headers, **options)
                response.close()
        except errors.Stopped:
            raise Stopped from None
        except Exception as error:
            raise Failure(cause_in(repr(error))) from None
        if not 200 <= response.status_code < 300:
            raise Failure(_answered(response.status_code))


def _signing_key(secret: str) -> bytes:
    try:
        text = secret.removeprefix("whsec_").rstrip("=")
        if key := base64.b64decode(text + "=" * (-len(text) % 4), validate=True):
            return key
    except ValueError:
        pass
    raise ConfigError("`secret` must be base64; make one with `openssl rand -base64 32`")


class JetStream:
    """Publishes a message for each event, and waits until a stream has stored them all."""

    is_person = False

    def __init__(self, rule: Rule, url: str) -> None:
        self._rule = rule
        try:
            self._broker, self._subject = BrokerSettings(url=url), unquote(urlsplit(url).path[1:])
        except ValueError:
            self._subject = ""
        if not re.fullmatch(r"[^\s.*>]+(\.[^\s.*>]+)*", self._subject):
            raise ConfigError("write it as nats://HOST:PORT/SUBJECT, with no wildcard or space")
        # A stream drops an id that it has seen, also from another rule or subject.
        self._prefix = _digest(f"{rule.name}\n{self._subject}".encode())[:12]

    def pack(self, events: Iterable[Event]) -> Iterator[tuple[int, list[tuple[Event, bytes]]]]:
        return ((run[-1][0].position, run) for run in _encoded(events))

    def send(self, parcel: list[tuple[Event, bytes]], stop: threading.Event) -> None:
        from nats import errors  # slow to import
        from nats.js.errors import APIError, NoStreamResponseError

        try:
            asyncio.run(asyncio.wait_for(self._publish(parcel), self._rule.timeout.total_seconds()))
        except NoStreamResponseError:
            raise Failure("no JetStream stream takes this subject; make one") from None
        except APIError as error:
            raise Failure(f"JetStream refused an event: {error.description}") from None
        except errors.MaxPayloadError:
            raise Failure("an event is larger than the broker's max_payload") from None
        except Exception as error:
            raise Failure(cause_in(f"{error!r} {error.__context__!r}")) from None

    async def _publish(self, run: list[tuple[Event, bytes]]) -> None:
        from daemon.parse_pool.nats.broker import connected

        async with connected(self._broker) as (client, _):
            publish, acknowledgements = client.jetstream().publish_async, []
            for event, text in run:
                headers = {"Nats-Msg-Id": f"{self._prefix}-{event.cursor}"}
                acknowledgements.append(await publish(self._subject, text, headers=headers))
            for outcome in await asyncio.gather(*acknowledgements, return_exceptions=True):
                if isinstance(outcome, BaseException):
                    raise outcome
