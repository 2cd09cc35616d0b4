"""What a URL points at, where a link on a page leads, and reading a page from disk."""

import re
from collections.abc import Container
from datetime import datetime
from pathlib import Path
from stat import S_ISREG
from urllib.parse import quote, unquote, unquote_plus, urldefrag, urljoin, urlsplit

from w3lib.url import safe_url_string

from pipelines.errors import PageGone, Refused, RunFailed
from pipelines.fetch.secrets import with_password_of
from pipelines.records import Locator, Page, Reach

_WEB_SCHEMES = ("http", "https")
_SCHEMES = (*_WEB_SCHEMES, "file", "")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


def is_web(url: str) -> bool:
    """Whether the URL starts with http: or https:."""
    return ":" in url and urlsplit(url).scheme in _WEB_SCHEMES


def origin(url: str) -> str:
    """The scheme, host and port, the same for all their spellings."""
    parts = urlsplit(safe_url_string(url))
    site = parts.netloc.rpartition("@")[2].lower()
    return f"{parts.scheme}://{site.removesuffix(':443' if parts.scheme == 'https' else ':80')}"


def is_within(url: str, origins: Container[str]) -> bool:
    """Whether the URL is on one of these origins, or on the https form of one."""
    own = origin(url)
    return own in origins or own.replace("https:", "http:", 1) in origins


def parameter(url: str, name: str) -> str | None:
    """The value of a parameter in the URL's query, or None."""
    pairs = (pair.partition("=") for pair in urlsplit(url).query.split("&"))
    return next((unquote_plus(value) for key, _, value in pairs if unquote_plus(key) == name), None)


def with_parameter(url: str, name: str, value: str | None) -> str:
    """The URL with a parameter set, or removed by None. The others keep their spelling."""
    parts = urlsplit(url)
    pairs = {pair: unquote_plus(pair.partition("=")[0]) for pair in parts.query.split("&") if pair}
    new = [] if value is None else [f"{quote(name, safe='$[]')}={quote(value, safe='')}"]
    kept = [each for pair, key in pairs.items() for each in (new if key == name else [pair])]
    return parts._replace(query="&".join(kept if name in pairs.values() else kept + new)).geturl()


def check_url(url: str) -> None:
    """Raises ValueError unless spejl could fetch the URL."""
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError as error:
        raise ValueError(f"`{url}` is not a URL: {error}") from None
    if parts.scheme not in _SCHEMES:
        raise ValueError(f"`{url}` must start with http://, https:// or file:, or be a path")
    if parts.scheme in _WEB_SCHEMES and not parts.hostname:
        raise ValueError(f"`{url}` names no host")


def local_path(url: str, base: Path) -> Path:
    """The file that a URL names. One with no scheme starts at `base`, even with a leading slash."""
    parts = urlsplit(url)
    if parts.scheme == "file":
        return (base / unquote(parts.path)).resolve()
    names = unquote(parts.netloc + parts.path).lstrip("/").split("/")
    path = base
    for name in names:  # `base` is resolved already, and most paths have no link beneath it.
        path /= name
        if name == ".." or path.is_symlink():
            return base.joinpath(*names).resolve()
    return path


def identity(url: str, base: Path) -> str:
    """The same text for all spellings of one page."""
    if not is_web(url):
        return local_path(url, base).as_uri()
    parts = urlsplit(safe_url_string(url))
    return parts._replace(netloc=parts.netloc.lower(), path=parts.path or "/", fragment="").geturl()


def resolve_link(link: str, page: Page, base: Path, *, has_prefix: bool) -> str | None:
    """The URL that a link on a page leads to, or None for such as `mailto:`."""
    parts = urlsplit(link)
    if parts.scheme not in _SCHEMES:
        return None
    # On disk, the configuration's folder is the site's root, and a job's prefix starts there too.
    is_path = not parts.scheme and not parts.netloc
    if is_path and not is_web(page.base_url) and (has_prefix or link.startswith("/")):
        return urldefrag(link).url
    url = urldefrag(urljoin(page.base_url, link)).url
    if is_web(url) or is_web(page.url):
        return with_password_of(page.url, _with_query_in(page.encoding, url))
    path = local_path(url, base)
    return quote(f"/{path.relative_to(base)}") if path.is_relative_to(base) else url


def _with_query_in(encoding: str, url: str) -> str:
    """A browser sends a link's query in the encoding of its page, and the rest in UTF-8."""
    start, mark, query = url.partition("?")
    if query.isascii() or encoding.startswith("utf"):
        return url
    encoded = _NOT_ASCII.sub(lambda m: quote(m[0], "", encoding, "xmlcharrefreplace"), query)
    return start + mark + encoded


def allowed_path(locator: Locator, base: Path) -> Path:
    """The file that a locator names. Raises Refused if the locator's reach does not include it."""
    if locator.reach < Reach.FOLDER:
        raise Refused("refused: a URL from the web cannot lead to a local file")
    path = local_path(locator.url, base)
    if locator.reach is Reach.FOLDER and not path.is_relative_to(base):
        raise Refused(f"refused: a link cannot lead to a file outside {base}")
    return path


def read_file(path: Path, max_bytes: int, now: datetime) -> Page:
    """Reads a local file as a page. Raises PageGone if there is none."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        status = None
    if status is None or not S_ISREG(status.st_mode):
        raise PageGone(f"there is no file {path}")
    if status.st_size > max_bytes:
        raise RunFailed(f"the file is larger than {max_bytes:,} bytes (loader.maxBytes)")
    return Page(path.as_uri(), path.read_bytes(), now, "", Reach.FOLDER, max_bytes)
