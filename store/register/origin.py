"""How a source's tables join into addresses, and which changes to them matter."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from store.projection.derived import Streams
from store.register.status import Status
from store.tables import fold, quote

NameOf = Callable[[str], str]
"""Gives the SQL name of a table, or of the staged or temporary copy that stands in for it."""
ITSELF = "SELECT a FROM changed"
"""The `affects` of a table whose rows are the addresses or the entrances themselves."""


@dataclass(frozen=True)
class Input:
    """One of the tables that addresses are joined from, and how a change to it reaches them."""

    reads: tuple[str, ...]
    """The columns that matter. A change to any other touches no address."""
    found_by: tuple[str, ...]
    """The columns by which an address's other rows refer to a row of this table."""
    affects: str
    """SQL for the ids that depend on the rows in `changed (a, b)`: addresses' ids for the address
    table, and entrances' for the others. `{places}` is a table with the columns of `addresses`."""
    referrer: tuple[str, ...] = ()
    """The table that refers to this one, then its columns that match `found_by`."""
    indexes: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    """Further columns that matter, and that not every server has."""
    naming: tuple[str, ...] = ()
    """The columns in which a change can give an address another name."""


@dataclass(frozen=True)
class Origin:
    """One source's recipe for `addresses`: its tables, their join and its ways of spelling."""

    source: str
    inputs: Mapping[str, Input]
    """The address table comes first, and every table after its referrer."""
    join: str
    """Gives what `rows.finish` takes. The address table is `a`."""
    roads: tuple[str, str, str]
    """The table of roads, and its columns for a road's name and its short name."""
    short_name: str
    """SQL for the short name, given an entrance's id."""
    as_addresses: str
    """SQL that makes the entrance table look like the address table, given its `{status}`."""
    status_codes: Mapping[Status, str]
    """Each status as an SQL literal."""
    references: Mapping[str, str]
    """The entrance table's columns for `road_id`, `point_id` and `road_point_id`."""
    postcodes: tuple[str, str]
    """The table of postcodes, and SQL for a row's number. Its town is in `navn`."""
    has_periods: bool
    """Its tables keep what is retired, and earlier values. If not, only our log knows the past."""

    @property
    def root(self) -> str:
        """The table of addresses."""
        return next(iter(self.inputs))

    @property
    def entrances(self) -> str:
        """The table of entrances."""
        return list(self.inputs)[1]

    def is_loaded(self, streams: Streams) -> bool:
        """Whether the log declares every table and column that the join needs."""
        return all(
            name in streams
            and streams[name].owner == self.source
            and {*map(fold, needs.reads + needs.found_by)}
            <= {*map(fold, streams[name].table.columns)}
            for name, needs in self.inputs.items()
        )

    @staticmethod
    def fit(sql: str, streams: Streams) -> str:
        """The SQL with NULL for each column, such as `h.status`, that the table `AS h` lacks.

        Servers differ in their columns, and a table can gain some in the course of the log.
        """
        tables = {alias: name for name, alias in re.findall(r"(\w+)\}? AS ([a-z])\b", sql)}

        def column(found: re.Match[str]) -> str:
            stream = streams.get(tables.get(found[1], ""))
            is_there = stream and fold(found[2]) in map(fold, stream.table.columns)
            return found[0] if is_there else "NULL"

        return re.sub(r"\b([a-z])\.(\w+)", column, sql)

    def for_entrances(self, streams: Streams, name_of: NameOf = quote) -> NameOf:
        """Table names with which the join gives each entrance as if it were an address."""
        status = "status" if "status" in streams[self.entrances].table.columns else "1"
        root = f"({self.as_addresses.format(status=status)} FROM {name_of(self.entrances)})"
        return lambda name: root if name == self.root else name_of(name)

    def select(self, where: str, name_of: NameOf = quote) -> str:
        """The join, narrowed by a condition in which `{id}` stands for the address's id."""
        sql = f"{self.join} AND {where}"
        tables = {name: name_of(name) for name in self.inputs}
        return sql.format(id=f"a.{self.inputs[self.root].found_by[0]}", **tables)
