"""`${secret:shop}` and `${date-1d}` in a job's URLs, headers and forms, and keeping the secrets."""

import html
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from urllib.parse import quote, quote_plus, unquote, unquote_plus

import isodate  # type: ignore[import-untyped]

from pipelines.errors import Refused
from pipelines.fetch.urls import is_within, origin
from pipelines.java.dates import DatePattern

_VARIABLE = re.compile(r"\$\{([^{}]*)\}")
_SECRET = re.compile(r"secret:\s*(\w[\w.-]*)", re.ASCII)
_DATE = re.compile(r"date\s*(?:([+-])\s*(\d{1,3})\s*([hdwmy]?))?\s*(?::(.+))?")
_UNITS = {"": "days", "d": "days", "w": "weeks", "m": "months", "y": "years"}
# A shorter secret, such as a PIN, is taken for itself only where it is a whole word.
_DISTINCTIVE_LENGTH = 8


def secret_names(text: str) -> set[str]:
    """The names of the secrets that a text refers to."""
    return {
        name[1] for inner in _VARIABLE.findall(text) if (name := _SECRET.fullmatch(inner.strip()))
    }


def with_examples(text: str) -> str:
    """The text with something in place of each variable. Raises ValueError for an unknown one."""
    secrets = dict.fromkeys(secret_names(text), "secret")
    return Variables(secrets, datetime.now(UTC)).fill(text, ())


class Variables:
    """Fills in a job's own text, never a page's, and remembers where each secret may go."""

    def __init__(self, secrets: Mapping[str, str], now: datetime, locale: str = "en_US") -> None:
        self._now, self._locale = now, locale
        self._secrets: dict[str, str] = {}
        self._patterns: dict[str, re.Pattern[str]] = {}
        self._origins: dict[str, set[str]] = defaultdict(set)
        for name in sorted(secrets, key=lambda name: -len(secrets[name])):
            self.add_secret(name, secrets[name], ())

    @property
    def has_secrets(self) -> bool:
        return bool(self._secrets)

    def add_secret(self, name: str, value: str, origins: Iterable[str]) -> None:
        in_json = json.dumps(value)[1:-1]
        spellings = {value, html.escape(value), repr(value)[1:-1], in_json}
        spellings.add(in_json.replace("/", "\\/"))
        # Each site and library has its own idea of which characters a URL must escape.
        in_url = "".join(
            c if c.isascii() and c.isalnum() else f"(?:{re.escape(c)}|(?i:{_escapes(c)}))"
            for c in value
        )
        pattern = "|".join([in_url, *map(re.escape, spellings)])
        if len(value) < _DISTINCTIVE_LENGTH:
            pattern = rf"(?:(?<![^\W_])|(?<=%[0-9A-F]{{2}}))(?:{pattern})(?![^\W_])"
        self._secrets[name], self._patterns[name] = value, re.compile(pattern)
        self._origins[name].update(origins)

    def fill(self, text: str, origins: Iterable[str]) -> str:
        """Fills in a header or a field, and allows its secrets to be sent to these origins."""
        for name in secret_names(text):
            self._origins[name].update(origins)
        return _VARIABLE.sub(lambda variable: self._value(variable[1]), text)

    def fill_url(self, url: str) -> str:
        def value(variable: re.Match[str]) -> str:
            text = self._value(variable[1])
            if variable.start() == 0:  # It is the address itself, as for a private feed.
                return text
            return quote(text, safe="" if secret_names(variable[0]) else "/:")

        if "${" not in url:
            return url
        filled = _VARIABLE.sub(value, url)
        for name in secret_names(url):
            self._origins[name].add(origin(filled))
        return filled

    def hide(self, text: str) -> str:
        """Replaces each secret in the text, however it is escaped, by `(secret:NAME)`."""
        for name, pattern in self._patterns.items():
            text = pattern.sub(f"(secret:{name})", text)
        return text

    def check_destination(self, url: str, *sent: str) -> None:
        """Refuses a request that would carry a secret to another origin, as a site's link might."""
        for name, pattern in self._patterns.items():
            path = url.split("/", 3)[3:]
            texts = (*sent, *path, *map(unquote, path), *map(unquote_plus, path))
            if not is_within(url, self._origins[name]) and any(map(pattern.search, texts)):
                raise Refused(f"refused: the secret `{name}` would be sent to {origin(url)}")

    def _value(self, written: str) -> str:
        if secret := _SECRET.fullmatch(written.strip()):
            return self._secrets[secret[1]]
        if not (date := _DATE.fullmatch(written.strip())):
            raise ValueError(
                f"`${{{written}}}` is unknown; there are ${{secret:NAME}}, ${{date}} "
                "and such as ${date-7d:dd.MM.yyyy}"
            )
        sign, amount, unit, pattern = date.groups()
        moment = self._now
        if unit == "h":
            shifted = moment.astimezone(UTC) + timedelta(hours=int(sign + amount))
            moment = shifted.astimezone(moment.tzinfo)
        elif sign:
            moment += isodate.Duration(**{_UNITS[unit]: int(sign + amount)})
        if "%" in (pattern or ""):
            raise ValueError(f"write the date pattern `{pattern}` with letters, as in yyyy-MM-dd")
        return DatePattern(pattern or "yyyy-MM-dd", self._locale).format(moment)


def _escapes(character: str) -> str:
    once = "".join(f"%{byte:02X}" for byte in character.encode())
    return "|".join(map(re.escape, (once, quote(once), quote_plus(character))))
