"""Decoding JSON from chunks: an array of any length piece by piece, or one small document."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar

import msgspec
from msgspec.structs import astuple

from daemon.sources.http import MalformedReply
from store.extracts.chunks import RowChunk
from store.tables import Names

Item = TypeVar("Item")
Decode = Callable[[bytearray], list[Any]]

PIECE_BYTES = 1 << 18
LARGEST_ITEM = 64 << 20
MOST_NAMES = 500

_BETWEEN_OBJECTS = re.compile(rb"\}\s*,\s*\{")
# A string that is cut off by the end of the buffer is a token too.
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def read_document(chunks: Iterable[bytes], kind: type[Item]) -> Item:
    """Decode a whole reply that is small, and refuse one that is not."""
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > LARGEST_ITEM:
            raise MalformedReply(f"the reply is larger than {LARGEST_ITEM >> 20} MB")
    _check_start(body, b"{")
    try:
        return msgspec.json.decode(body, type=kind)
    except _UNREADABLE as error:
        raise MalformedReply(f"not the JSON that was expected: {error}") from None


def read_array(chunks: Iterable[bytes], kind: type[Item]) -> Iterator[Item]:
    """The objects of a JSON array. Its closing bracket proves that nothing was cut off."""
    decoder = msgspec.json.Decoder(list[kind])  # type: ignore[valid-type]
    return chain.from_iterable(_pieces(chunks, decoder.decode))


def read_rows(chunks: Iterable[bytes]) -> Iterator[RowChunk]:
    """Like `read_array`. Each chunk has all the names so far, with null where a row lacks one."""
    names: Names = ()
    as_dicts = msgspec.json.Decoder(list[dict[str, Any]]).decode
    as_structs: Decode | None = None

    def decode(text: bytearray) -> list[tuple[Any, ...]]:
        nonlocal names, as_structs
        if as_structs:  # twice as fast, but it must know the names
            with suppress(msgspec.ValidationError):
                return list(map(astuple, as_structs(text)))
        rows = as_dicts(text)
        names = tuple(dict.fromkeys(chain(names, *rows)))
        if len(names) > MOST_NAMES:
            raise MalformedReply(f"the rows have more than {MOST_NAMES} attributes")
        as_structs = _struct_decoder(names)
        return [tuple(map(row.get, names)) for row in rows]

    return (RowChunk(names, values) for values in _pieces(chunks, decode) if values)


def _struct_decoder(names: Names) -> Decode | None:
    renamed = {f"field{number}": name for number, name in enumerate(names)}
    fields = [(field, Any, None) for field in renamed]
    try:
        row = msgspec.defstruct("Row", fields, rename=renamed, forbid_unknown_fields=True, gc=False)
    except ValueError:  # it cannot rename a field to just anything
        return None
    return msgspec.json.Decoder(list[row]).decode  # type: ignore[valid-type]


def _pieces(chunks: Iterable[bytes], decode: Decode) -> Iterator[list[Any]]:
    buffer = bytearray()  # always starts with the array's opening bracket
    enough = PIECE_BYTES
    try:
        for chunk in chunks:
            buffer += chunk
            if len(buffer) < enough:
                continue
            _check_start(buffer, b"[")
            yield _take_whole_objects(buffer, decode)
            if len(buffer) > LARGEST_ITEM:
                raise MalformedReply(f"a row is larger than {LARGEST_ITEM >> 20} MB")
            # Doubling keeps the scans of one large row linear in all.
            enough = min(max(PIECE_BYTES, 2 * len(buffer)), LARGEST_ITEM + 1)
        _check_start(buffer, b"[")
        yield decode(buffer)
    except _UNREADABLE as error:
        if "truncated" in str(error):
            raise MalformedReply("the reply ended early, before its closing bracket") from None
        raise MalformedReply(f"not the JSON that was expected: {error}") from None


def _take_whole_objects(buffer: bytearray, decode: Decode) -> list[Any]:
    """Decode and remove the leading objects."""
    # `},{` nearly always lies between two rows. Where it does not, the piece fails to decode.
    cut = _BETWEEN_OBJECTS.search(buffer, max(0, len(buffer) - 16384))
    try:
        objects: list[Any] = decode(buffer[: cut.start() + 1] + b"]") if cut else []
    except _UNREADABLE:
        cut = None
    if cut is None:
        if (cut := _last_boundary(buffer)) is None:
            return []
        objects = decode(buffer[: cut.start() + 1] + b"]")
    buffer[: cut.end()] = b"[{"
    return objects


def _last_boundary(buffer: bytearray) -> re.Match[bytes] | None:
    depth, boundary = 0, None
    for token in _TOKEN.finditer(buffer):
        first = buffer[token.start()]
        depth += (first in b"[{") - (first in b"]}")
        if depth == 1 and first == ord("}"):
            boundary = _BETWEEN_OBJECTS.match(buffer, token.start()) or boundary
    return boundary


def _check_start(buffer: bytearray, expected: bytes) -> None:
    if buffer.startswith(codecs.BOM_UTF8):
        del buffer[:3]
    first = bytes(buffer[:1024]).lstrip()[:1]
    if first != expected:
        found = {b"": "nothing", b"<": "an HTML page"}.get(first, "something else")
        raise MalformedReply(f"expected JSON, but got {found}")
