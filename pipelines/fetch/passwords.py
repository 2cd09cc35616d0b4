"""A URL's user and password: sent to its own site, and never stored or shown."""

from urllib.parse import urlsplit


def without_password(url: str) -> str:
    """The URL as it may be stored or shown."""
    scheme, separator, rest = url.partition("://")
    authority, slash, path = rest.partition("/")
    return f"{scheme}{separator}{authority.rpartition('@')[2]}{slash}{path}"


def with_password_of(original: str, url: str) -> str:
    """Undoes `without_password`, as long as the URL is still on the original's site."""
    first, parts = urlsplit(original), urlsplit(url)
    if (first.scheme, first.netloc.rpartition("@")[2]) != (parts.scheme, parts.netloc):
        return url
    return parts._replace(netloc=first.netloc).geturl() if "@" in first.netloc else url
