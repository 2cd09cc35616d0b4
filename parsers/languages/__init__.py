"""The words that bills use, kept as data in a TOML file for each language.

Each key holds regular expressions, which match in any letter case. `en.toml` explains the keys.
"""

import re
import tomllib
from functools import cache
from importlib.resources import files


@cache
def words(key: str) -> str:
    """A pattern for the key's words in every language, since a bill does not say which it is in."""
    return "(?:{})".format("|".join(word for each in _languages() for word in each.get(key, [])))


@cache
def mention(key: str) -> re.Pattern[str]:
    """A pattern that finds one of the key's words, as a whole word, anywhere in a text."""
    return re.compile(rf"(?<!\w){words(key)}(?!\w)", re.IGNORECASE)


@cache
def _languages() -> list[dict[str, list[str]]]:
    found = sorted((f for f in files(__name__).iterdir() if f.name.endswith(".toml")), key=str)
    return [tomllib.loads(file.read_text("utf-8")) for file in found]
