"""A URL's user and password: sent to its own site, and never stored or shown."""

import re
from urllib.parse import urlsplit

_USER_INFO = re.compile(r"\A([^/?#]*//)[^/?#]*@")


def without_password(url: str) -> str:
    """The URL as it may be stored or shown."""
    return _USER_INFO.sub(r"\1", url)


def with_password_of(original: str, url: str) -> str:
    """Undoes `without_password`, as long as the URL is still on the original's site."""
    first, parts = urlsplit(original), urlsplit(url)
    if (first.scheme, first.netloc.rpartition("@")[2]) != (parts.scheme, parts.netloc):
        return url
    return parts._replace(netloc=first.netloc).geturl() if "@" in first.netloc else url
