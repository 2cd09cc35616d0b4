"""Which addresses and entrances a change to a source's table affects."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from store.addresses.rows import BARE, PAGE
from store.register import ORIGINS as ORIGINS
from store.register.origin import Input
from store.sqlite.connection import Database
from store.tables import as_json, quote


def affected(
    store: Database,
    needs: Input,
    changed: Iterable[Sequence[Any]],
    name_of: Callable[[str], str] = quote,
) -> Iterator[str]:
    """The ids that depend on the rows with these values of `found_by`. Some may be repeated."""
    tables = {"dar_husnummer": name_of("dar_husnummer")}
    queries = {needs.affects.format(places=name_of(p), **tables) for p in ("addresses", BARE)}
    values = "WITH changed (a, b) AS (SELECT value ->> 0, value ->> 1 FROM json_each(?))"
    rest = iter(changed)
    while page := list(islice(rest, PAGE)):
        found = store.execute(f"{values} {' UNION ALL '.join(queries)}", [as_json(page)])
        yield from (id_ for (id_,) in found.fetchall() if id_ is not None)
