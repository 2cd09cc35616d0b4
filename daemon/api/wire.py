"""DAWA's wire formats and errors, as bytes. Nothing here knows the web framework."""

import csv
import html
import io
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import msgspec

JSON = "application/json; charset=UTF-8"
HTML = "text/html; charset=utf-8"
ROWS_PER_PIECE = 200

_encode = msgspec.json.Encoder().encode


class ApiError(Exception):
    """An error reply in DAWA's shape. It is always JSON, whatever format was asked for."""

    def __init__(self, status: int, kind: str, title: str, details: Any = None) -> None:
        super().__init__(title)
        self.status = status
        members = {"type": kind, "title": title, "details": details}
        self.body = indented({name: value for name, value in members.items() if value is not None})


def bad_parameters(details: Sequence[tuple[str, str]] | str) -> ApiError:
    """`details` pairs each parameter with what is wrong with it."""
    title = "One or more query parameters was ill-formed."
    return ApiError(400, "QueryParameterFormatError", title, details)


def bad_format(name: str) -> ApiError:
    return bad_parameters(f"Det valgte format {name} er ikke understøttet for denne ressource")


def bad_path(details: Sequence[tuple[str, str]]) -> ApiError:
    return ApiError(404, "ResourcePathFormatError", "The URI path was ill-formed.", details)


def not_found(keys: Mapping[str, Any] | str) -> ApiError:
    return ApiError(404, "ResourceNotFoundError", "The resource was not found", keys)


def unavailable(cause: str) -> ApiError:
    return ApiError(503, "ServiceUnavailableError", "The server cannot answer now.", cause)


def internal_error() -> ApiError:
    return ApiError(500, "InternalServerError", "Something unexpected happened inside the server.")


def unknown_path(path: str) -> bytes:
    """The HTML with which DAWA answered a path that it did not have."""
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n<title>Error</title>\n'
        f"</head>\n<body>\n<pre>Cannot GET {html.escape(path)}</pre>\n</body>\n</html>\n"
    ).encode()


class Format(NamedTuple):
    """The format that a request asks for, which writes one value or many as bytes."""

    name: str = "json"
    """Or csv, geojson or geojsonz. The values of the last two are features."""
    noformat: bool = False
    ndjson: bool = False
    callback: str | None = None
    """It is written as it is, so check it first."""
    srid: int = 4326

    @property
    def is_geojson(self) -> bool:
        return self.name.startswith("geojson")

    @property
    def media_type(self) -> str:
        if self.name == "csv":
            return "text/csv; charset=UTF-8"
        if self.callback:
            return "application/javascript; charset=UTF-8"
        return "application/x-ndjson; charset=UTF-8" if self.ndjson else JSON

    def one(self, value: Any, columns: Sequence[str] = ()) -> bytes:
        if self.name == "csv":
            return b"".join(_csv([value], columns or list(value)))
        if self.is_geojson:
            value = {"type": "Feature", "geometry": None, "crs": self._crs()} | value
        text = _encode(value) if self.noformat or self.ndjson else indented(value)
        return b"%b(%b);" % (self.callback.encode(), text) if self.callback else text

    def many(
        self, values: Iterable[Any], columns: Sequence[str] = (), per_piece: int = ROWS_PER_PIECE
    ) -> Iterator[bytes]:
        """In pieces. If `values` raises, so does this, and the closing bracket is not written.

        CSV and NDJSON have no such bracket, so the server must then drop the connection.
        """
        if self.name == "csv":
            yield from _csv(values, columns, per_piece)
            return
        start, separator, end = self._frame()
        write = _encode if self.noformat or self.ndjson else indented
        before = start
        for piece in _pieces(values, per_piece):
            yield before + separator.join(map(write, piece))
            start, before = b"", separator
        yield start + end

    def _frame(self) -> tuple[bytes, bytes, bytes]:
        """What comes before, between and after the values."""
        if self.ndjson and not self.callback:
            return b"", b"\r\n", b""
        is_compact = self.noformat or self.ndjson
        start, separator, end = (b"[", b",", b"]") if is_compact else (b"[\n", b", ", b"\n]")
        if self.is_geojson:
            empty = {"type": "FeatureCollection", "crs": self._crs(), "features": []}
            head, tail = (_encode if is_compact else indented)(empty).split(b"[]")
            start, end = head + start, b"]" + tail
        if self.callback:
            start, end = b"%b(%b" % (self.callback.encode(), start), end + b");"
        return start, separator, end

    def _crs(self) -> dict[str, Any]:
        return {"type": "name", "properties": {"name": f"EPSG:{self.srid}"}}


def indented(value: Any) -> bytes:
    return msgspec.json.format(_encode(value), indent=2)


def gzipped(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The pieces compressed. If they raise, no checksum is written, so the client sees the cut."""
    compressor = zlib.compressobj(1, wbits=zlib.MAX_WBITS | 16)
    for piece in pieces:
        yield compressor.compress(piece)
    yield compressor.flush()


@lru_cache(maxsize=64)
def accepts_gzip(accept_encoding: str) -> bool:
    offers = (offer.replace(" ", "").split(";q=") for offer in accept_encoding.lower().split(","))
    return any(name == "gzip" and "".join(q or "1").strip("0.") for name, *q in offers)


def _csv(
    rows: Iterable[Mapping[str, Any]], columns: Sequence[str], per_piece: int = 1
) -> Iterator[bytes]:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    for piece in _pieces(rows, per_piece):
        writer.writerows([_cell(row.get(name)) for name in columns] for row in piece)
        yield text.getvalue().encode()
        text.seek(0)
        text.truncate()
    yield text.getvalue().encode()


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return 1 if value else None
    return _encode(value).decode() if isinstance(value, dict | list) else value


def _pieces(values: Iterable[Any], size: int) -> Iterator[list[Any]]:
    rest = iter(values)
    while piece := list(islice(rest, size)):
        yield piece
