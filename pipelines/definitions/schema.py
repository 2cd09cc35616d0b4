"""Turns a section into a typed class, and a mismatch into "file:line: cause"."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal, TypeVar, get_args, get_origin

import msgspec

from pipelines.definitions.source import Section
from pipelines.errors import DefinitionError, suggest

Text = Annotated[str, msgspec.Meta(min_length=1)]
NOT_EMPTY = msgspec.Meta(min_length=1)

_PLAIN_WORDS = {
    r"`(\w+) \| null`": r"`\1`",
    "Expected `(str|array)` of length >= 1": "must not be empty",
    "Object missing required field (`.*`)": r"\1 is missing",
    ", got `str`": "",
    "Invalid enum value .*": "expected one of the documented words",
    " matching regex .*": " without line breaks or other special characters",
    "Expected": "expected",
    "`str`": "text",
    "`int`": "a whole number",
    "`float`": "a number",
    "`bool`": "true or false",
    "`array`": "a list",
    "`object`": "keys and values",
    "`null`": "nothing; quote a value that starts with #",
}


class Options(msgspec.Struct, forbid_unknown_fields=True, rename="camel"):
    """Keys of a YAML mapping. The field `in_pattern` is written `inPattern`."""


OptionsT = TypeVar("OptionsT", bound=Options)


class Problems:
    """Collects what is wrong, so that one check reports all of it."""

    def __init__(self) -> None:
        self.errors: list[str] = []
        self.warnings: list[str] = []

    @contextmanager
    def collect(self) -> Iterator[None]:
        try:
            yield
        except DefinitionError as error:
            self.errors += error.problems

    def raise_any(self) -> None:
        if self.errors:
            raise DefinitionError(*dict.fromkeys(self.errors))


@contextmanager
def blame(place: str) -> Iterator[None]:
    """Reports a ValueError as a problem at `place`."""
    try:
        yield
    except ValueError as error:
        raise DefinitionError(f"{place}: {error}") from None


def keys_of(schema: type[Options]) -> tuple[str, ...]:
    """The keys of an Options class, as YAML spells them."""
    return schema.__struct_encode_fields__


def read(section: Section, schema: type[OptionsT]) -> OptionsT:
    """Converts a section to an Options class, or raises DefinitionError with the line and cause."""
    known = keys_of(schema)
    if unknown := section.without(*known):
        raise DefinitionError(
            *(f"{unknown.where(key)}: unknown key `{key}`{suggest(key, known)}" for key in unknown)
        )
    try:
        return msgspec.convert(section, schema, strict=False)
    except msgspec.ValidationError as error:
        # Options within options know their own lines.
        for field in msgspec.structs.fields(schema):
            for kind in (field.type, *get_args(field.type)):
                is_options = isinstance(kind, type) and issubclass(kind, Options)
                if is_options and isinstance(section.get(field.encode_name), Section):
                    read(section[field.encode_name], kind)
        raise DefinitionError(_explain(section, schema, str(error))) from None


def entries(section: Section, key: str, wrapper: str | None = None) -> list[Section]:
    """The mappings listed under `key`, each taken out of its `wrapper:` as in `- item: {...}`."""
    if key not in section:
        return []
    listed = section[key]
    if not isinstance(listed, list) or not listed:
        raise section.error(key, f"`{key}` must be a list that is not empty")
    if not all(isinstance(entry, Section) for entry in listed):
        raise section.error(key, f"each entry of `{key}` must hold keys and values")
    for entry in listed:
        if wrapper and list(entry) != [wrapper]:
            raise DefinitionError(
                f"{entry.place}: each entry of `{key}` is `{wrapper}:` with its keys indented below"
            )
    return [entry.section(wrapper) for entry in listed] if wrapper else listed


def _words_of(schema: type[Options], key: str) -> list[str]:
    """The words that a key may have, if it is one of a few."""
    kinds = (f.type for f in msgspec.structs.fields(schema) if f.encode_name == key)
    literals = (k for kind in kinds for k in (kind, *get_args(kind)) if get_origin(k) is Literal)
    return [str(word) for literal in literals for word in get_args(literal)]


def _explain(section: Section, schema: type[Options], message: str) -> str:
    cause, _, path = message.partition(" - at `$.")
    for jargon, words in _PLAIN_WORDS.items():
        cause = re.sub(jargon, words, cause)
    key = next((key for key in section if re.match(rf"{re.escape(key)}[`.\[]", path)), None)
    if key is None:
        return f"{section.place}: {cause}"
    if len(choices := _words_of(schema, key)) > 1:
        cause = f"expected {', '.join(choices[:-1])} or {choices[-1]}"
    # What stands in place of a login's fields may hold the password.
    is_shown = isinstance(section[key], str) and key not in ("form", "headers", "login")
    written = f", not `{section[key][:80]}`" if section[key] and is_shown else ""
    return f"{section.where(key)}: `{key}`: {cause}{written}".replace("\n", "\\n")
