"""A small made-up stream for the store's tests."""

from store.tables import Table
from store.write.batch import open_batch

THINGS = Table("things", ("id",), {"id": "INTEGER", "name": "TEXT"})


def things(count, name="thing"):
    return [{"id": number, "name": name} for number in range(count)]


def load(store, rows, table=THINGS, source="maker"):
    with open_batch(store, source) as batch:
        batch.stream(table).replace(rows)
        return batch.publish()
