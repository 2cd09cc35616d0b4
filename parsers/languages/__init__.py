"""The words that bills use, kept as data in a TOML file for each language.

Each key holds regular expressions, which match in any letter case. `en.toml` explains the keys.
"""

import re
import tomllib
from functools import cache
from importlib.resources import files
from itertools import pairwise

# OCR reads a capital Æ as AE or E, and old systems spell these letters without their marks.
_SPELLINGS = {
    "æ": "(?:æ|a?e)",
    "ø": "(?:ø|oe?)",
    "å": "(?:å|aa?)",
    "ä": "(?:ä|ae?)",
    "ö": "(?:ö|oe?)",
    "ü": "(?:ü|ue?)",
    "é": "[ée]",
    "è": "[èe]",
    "à": "[àa]",
    "û": "[ûu]",
    "ç": "[çc]",
}
_CLASS_OR_LETTER = re.compile(rf"\[[^]]*\]|[{''.join(_SPELLINGS)}]")


@cache
def words(*keys: str) -> str:
    """A pattern for the keys' words in every language, since a bill may well mix two."""
    found = (word for each in _languages().values() for key in keys for word in each.get(key, []))
    pattern = "|".join(dict.fromkeys(found))
    return f"(?:{_CLASS_OR_LETTER.sub(lambda match: _SPELLINGS.get(match[0], match[0]), pattern)})"


@cache
def mention(*keys: str) -> re.Pattern[str]:
    """A pattern that finds one of the keys' words, as a whole word, anywhere in a text."""
    return re.compile(rf"(?<![^\W\d]){words(*keys)}(?![^\W\d])", re.IGNORECASE)


def language_of(text: str) -> str | None:
    """The code of the language whose common words a text has most of, if it has a few."""
    used = re.findall(r"[^\W\d]+", text.lower())
    known = {*used, *map(" ".join, pairwise(used))}
    counts = {code: len(known.intersection(each["common"])) for code, each in _languages().items()}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] > 1 else None


def currency_of(language: str | None) -> str | None:
    """The currency of the country where a language is spoken, if there is just one."""
    return next(iter(_languages()[language]["currency"]), None) if language else None


@cache
def _languages() -> dict[str, dict[str, list[str]]]:
    found = sorted((f for f in files(__name__).iterdir() if f.name.endswith(".toml")), key=str)
    return {f.name.removesuffix(".toml"): tomllib.loads(f.read_text("utf-8")) for f in found}
