"""How a DAWA server writes its replies: JSON in three layouts, CSV, and errors."""

import csv
import gzip
import io
from collections.abc import Sequence
from typing import Any

import msgspec

from daemon.demo.loopback import Reply, Request
from daemon.demo.register import Json


class Refusal(Exception):
    def __init__(self, details: Any) -> None:
        self.reply = _error(
            400,
            type="QueryParameterFormatError",
            title="One or more query parameters was ill-formed.",
            details=details,
        )


class Crash(Refusal):
    def __init__(self) -> None:
        title = "Something unexpected happened inside the server."
        self.reply = _error(500, type="InternalServerError", title=title)


def not_found(path: str) -> Reply:
    page = (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n<title>Error</title>\n'
        f"</head>\n<body>\n<pre>Cannot GET {path}</pre>\n</body>\n</html>\n"
    ).encode()
    headers = {"Content-Type": "text/html; charset=utf-8", "Content-Length": str(len(page))}
    return Reply([page], 404, headers)


def one(request: Request, value: Json) -> Reply:
    if "ndjson" in request.query:
        return _reply(request, msgspec.json.encode(value), "application/x-ndjson")
    return _reply(request, _indented(value), "application/json")


def many(request: Request, values: list[Json], columns: Sequence[str] = ()) -> Reply:
    match request.get("format"):
        case "csv":
            return _reply(request, _csv(values, columns), "text/csv")
        case "geojson":
            raise Refusal("Det valgte format geojson er ikke understøttet for denne ressource")
        case other if other not in ("", "json"):
            raise Refusal([["format", f"No enum match for: {other}"]])
    if "ndjson" in request.query:
        body = b"\r\n".join(map(msgspec.json.encode, values))
        return _reply(request, body, "application/x-ndjson")
    if "noformat" in request.query:
        return _reply(request, msgspec.json.encode(values), "application/json")
    return _reply(request, b"[\n%b\n]" % b", ".join(map(_indented, values)), "application/json")


def _csv(values: list[Json], columns: Sequence[str]) -> bytes:
    def cell(value: Any) -> Any:
        if isinstance(value, dict):
            return msgspec.json.encode(value).decode()
        return {True: 1, False: ""}[value] if isinstance(value, bool) else value

    flat = ({**value.get("data", {}), **value} for value in values)
    text = io.StringIO()
    csv.writer(text).writerows([columns, *([cell(row.get(c)) for c in columns] for row in flat)])
    return text.getvalue().encode()


def _indented(value: Json) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2)


def _error(status: int, **members: Any) -> Reply:
    return Reply([_indented(members)], status, {"Content-Type": "application/json; charset=UTF-8"})


def _reply(request: Request, body: bytes, media_type: str) -> Reply:
    headers = {"Content-Type": f"{media_type}; charset=UTF-8"}
    if "gzip" in request.headers.get("Accept-Encoding", "") and "ndjson" not in media_type:
        return Reply([gzip.compress(body, 1)], 200, headers | {"Content-Encoding": "gzip"})
    return Reply([body], 200, headers)
