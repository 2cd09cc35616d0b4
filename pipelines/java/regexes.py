"""Java regular expressions, run by the `regex` library under a time limit."""

from functools import lru_cache

import regex

from pipelines.errors import RunFailed

TIME_LIMIT = 2.0

# Where the two dialects differ: Java has \Q...\E, and its short classes are ASCII.
_ESCAPE = regex.compile(r"\\Q(.*?)(?:\\E|\Z)|\\.", regex.DOTALL)
_ASCII = {"d": "0-9", "s": r" \t\n\x0b\f\r", "w": "A-Za-z0-9_"}
_TRANSLATIONS = {
    **{f"\\{letter}": f"[{members}]" for letter, members in _ASCII.items()},
    **{f"\\{letter.upper()}": f"[^{members}]" for letter, members in _ASCII.items()},
    r"\z": r"\Z",
    r"\Z": r"(?=\n?\Z)",
}


@lru_cache(maxsize=1024)
def compile_regex(pattern: str) -> regex.Pattern[str]:
    """Compiles a Java pattern. Raises ValueError if it is not valid."""
    try:
        return regex.compile(_ESCAPE.sub(_translate, pattern), regex.VERSION1)
    except regex.error as error:
        raise ValueError(f"`{pattern}` is not a regular expression: {error}") from None


def matches(pattern: str, text: str, *, whole: bool = False) -> bool:
    """Whether the pattern is found in the text or, with `whole`, fits all of it."""
    return search(pattern, text, whole=whole) is not None


def search(pattern: str, text: str, *, whole: bool = False) -> regex.Match[str] | None:
    """The first match of the pattern. Raises RunFailed if the search takes too long."""
    compiled = compile_regex(pattern)
    try:
        return (compiled.fullmatch if whole else compiled.search)(text, timeout=TIME_LIMIT)
    except TimeoutError:
        raise RunFailed(f"the pattern `{pattern}` ran for over {TIME_LIMIT:g} s") from None


def _translate(escape: regex.Match[str]) -> str:
    if escape[1] is not None:
        return regex.escape(escape[1])
    return _TRANSLATIONS.get(escape[0], escape[0])
