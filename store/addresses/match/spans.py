"""Which words of a text can be its street and house number."""

from collections.abc import Iterator
from typing import NamedTuple

from store.addresses.match.words import Word
from store.addresses.text.units import is_keyword

NUMBER_WORDS = frozenset(("nr", "no", "nummer", "number", "husnr", "husnummer", "hus"))
_LONGEST_STREET = 8  # words
_MOST_NUMBERS = 6


class Span(NamedTuple):
    """A guess at which words are the street, and which is its house number."""

    number: int
    """The place of the house number among the words."""
    start: int
    end: int
    street: tuple[str, ...]
    """The words from `start` up to `end`."""
    dropped: int = 0
    """How many more words the street's line has at the end that is away from the number."""
    crosses_lines: bool = False

    @property
    def is_plain(self) -> bool:
        """As nearly all streets are: on one line, and without digits."""
        return not self.crosses_lines and "".join(self.street).isalpha()

    @property
    def is_number_first(self) -> bool:
        return self.number < self.start


def spans(words: list[Word]) -> Iterator[Span]:
    """Every such guess. Any short number may be the house's, with the street before or after."""
    numbers = [place for place, word in enumerate(words) if word.is_number][:_MOST_NUMBERS]
    texts = tuple(word.text for word in words)
    for number in numbers:
        for end in _ends_before(words, number):
            first = end - 1
            while first and _continues(words[first - 1], words[first]):
                first -= 1
            for start in range(max(0, end - _LONGEST_STREET), end):
                dropped = max(0, start - first)
                yield Span(number, start, end, texts[start:end], dropped, start < first)
    for number in numbers:
        for start in _starts_after(words, number):
            last = start + 1
            while last < len(words) and words[last].line == words[start].line:
                if words[last].text.isdecimal():
                    break
                last += 1
            if _is_house_number(words[last : last + 2], words[start].line):
                continue
            for end in range(min(last, start + _LONGEST_STREET), start, -1):
                yield Span(number, start, end, texts[start:end], last - end)


def _continues(word: Word, following: Word) -> bool:
    return word.line == following.line and not word.is_postcode


def _is_house_number(words: list[Word], line: int) -> bool:
    """In "3 Kirkevej 24" the street has a number already, which in "3 Kirkevej 2 th" it has not."""
    if not (words and words[0].is_number and words[0].line == line):
        return False
    return not (words[1:] and is_keyword(words[1].text))


def _ends_before(words: list[Word], number: int) -> Iterator[int]:
    """The street ends at the number, or before a "nr." or a remark in brackets."""
    end = number
    while end:
        yield end
        if words[end - 1].text in NUMBER_WORDS:
            end -= 1
        elif ")" in words[end].gap:
            end = max((place for place in range(end) if "(" in words[place].gap), default=0)
        else:
            return


def _starts_after(words: list[Word], number: int) -> Iterator[int]:
    for start in number + 1, number + 2:
        if start < len(words) and not words[start].text.isdecimal():
            yield start
        if start >= len(words) or not words[start].is_letter:
            return
