"""Making `addresses` whole, from the tables of one origin."""

from store import bulk
from store.addresses.indexes import DEFINITIONS, STREET_INDEXES, STREETS, Indexer
from store.addresses.join import derive
from store.addresses.origins import Origin
from store.addresses.rows import ADDRESSES, DANGLING
from store.database import Store
from store.pieces import Progress
from store.shadows import Shadows

DERIVED = ADDRESSES.name, *DEFINITIONS

_STREETS_PER_PIECE = 1000
_INDEXES = {
    "by_entrance": "(access_id)",
    "by_street": "(street, postcode, number)",
    "by_postcode": "(postcode)",
    "by_road_code": "(municipality_code, road_code)",
    "dangling": f"(id) WHERE {DANGLING}",
}


def build(
    store: Store, origin: Origin, inputs: Shadows, outputs: Shadows, progress: Progress
) -> None:
    """Build a shadow of `addresses`, from the inputs' shadows where they have one."""
    for name, needs in origin.inputs.items():
        for column in needs.indexes:
            inputs.index(name, f"by_{column}", f"({column}) WHERE {column} IS NOT NULL")
    target, rows = outputs.create(ADDRESSES), 0
    for page in derive(store, origin, inputs.name_of):
        with store.write():
            bulk.insert(store, f"INSERT INTO {target}", page)
        rows += len(page)
        progress(ADDRESSES.name, "writing", rows)
    progress(ADDRESSES.name, "indexing", rows)
    for name, definition in _INDEXES.items():
        outputs.index(ADDRESSES.name, name, definition)
    _build_indexes(store, origin, inputs, outputs)
    progress(ADDRESSES.name, "wrote", rows)


def _build_indexes(store: Store, origin: Origin, inputs: Shadows, outputs: Shadows) -> None:
    for name, definition in DEFINITIONS.items():
        outputs.create_from_sql(name, definition)
    indexer = Indexer(store, origin, lambda n: (outputs if n in DERIVED else inputs).name_of(n))
    places = indexer.places()
    for start in range(0, len(places), _STREETS_PER_PIECE):
        surveys = list(map(indexer.survey, places[start : start + _STREETS_PER_PIECE]))
        with store.write():
            for street, entrances in surveys:
                indexer.add(street, entrances)
    for name, definition in STREET_INDEXES.items():
        outputs.index(STREETS, name, definition)


def count_dangling(store: Store) -> int | None:
    """The addresses that lack a part because a reference leads nowhere."""
    if not store.exists(ADDRESSES.name):
        return None
    return int(store.value(f"SELECT count(*) FROM addresses WHERE {DANGLING}"))
