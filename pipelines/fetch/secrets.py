"""Passwords, keys and tokens in URLs: sent to their site, and never stored or shown."""

import re
from functools import lru_cache
from hashlib import blake2b
from urllib.parse import quote, unquote, urlsplit

_USER_INFO = re.compile(r"\A([^/?#]*//)[^/?#]*@")
_USER_INFO_IN_TEXT = re.compile(r"(://)[^/?#\s]*@")
_PARAMETER = re.compile(r"(?<=[?&;#])([^=?&;#/\s]+)=((?:[^&;#?]|[;?](?![\w.-]+=))+)")
_PARAMETER_IN_TEXT = re.compile(r"(?<=[?&;#])([^=?&;#/\s]+)=([^&;#?\s`]+)")
_HIDDEN = re.compile(r"hidden-[0-9a-f]{12}")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SECRET_WORD = re.compile(
    r"""(api|access|app|auth|client|licen[cs]e|private|secret|session|subscription|user|ws)?keys?
    | \w*(token|secret|password|passwd|signature|credential|sessid|sessionid)s?
    | pass(phrase|code)? | pwd? | sig | hmac | jwt | auth(orization)? | bearer | session | sid
    | appid | kodeord | adgangskode""",
    re.VERBOSE | re.IGNORECASE,
)


def hide_secrets(url: str, salt: bytes) -> str:
    """The URL as it may be stored or shown. Each secret becomes a hash, so pages stay distinct."""

    def hide(parameter: re.Match[str]) -> str:
        name, value = parameter[1], unquote(parameter[2])
        if _HIDDEN.fullmatch(value):
            return parameter[0]
        if is_secret(name):
            digest = blake2b(value.encode(errors="replace"), key=salt, digest_size=6)
            return f"{name}=hidden-{digest.hexdigest()}"
        # A redirect to a login page carries the URL that was asked for in a parameter.
        if value != parameter[2] and (hidden := hide_secrets(value, salt)) != value:
            return f"{name}={quote(hidden, safe='')}"
        return parameter[0]

    if "=" not in url and "@" not in url:
        return url
    return _PARAMETER.sub(hide, _USER_INFO.sub(r"\1", url))


def hide_secrets_in_text(message: str) -> str:
    """Hides the secrets of any URL in a message, such as an exception from a library."""

    def hide(parameter: re.Match[str]) -> str:
        is_exposed = is_secret(parameter[1]) and not _HIDDEN.match(parameter[2])
        return f"{parameter[1]}=hidden" if is_exposed else parameter[0]

    return _PARAMETER_IN_TEXT.sub(hide, _USER_INFO_IN_TEXT.sub(r"\1", message))


def with_password_of(original: str, url: str) -> str:
    """Puts the original's user and password back, as long as the URL is still on its site."""
    first, parts = urlsplit(original), urlsplit(url)
    if (first.scheme, first.netloc.rpartition("@")[2]) != (parts.scheme, parts.netloc):
        return url
    return parts._replace(netloc=first.netloc).geturl() if "@" in first.netloc else url


@lru_cache(maxsize=1024)
def is_secret(name: str) -> bool:
    """Whether a parameter holds a secret.

    `apiKey` and `X-Amz-Signature` do, and `keyword` does not.
    """
    return any(map(_SECRET_WORD.fullmatch, _WORD.findall(unquote(name))))
