"""JSON-stat, in which statistical offices publish, as a table with a row for each value."""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any

from parsers.tables import NumberCell
from pipelines.errors import RunFailed
from pipelines.selectors.html_tables import Grid


def datasets(root: Any) -> list[dict[str, Any]]:
    """The datasets in a document. In version 2 it is one, and in version 1 it has them by name."""
    parts = [root, *root.values()] if type(root) is dict else []
    return [
        p for p in parts if type(p) is dict and type(p.get("dimension")) is dict and "value" in p
    ]


def read_dataset(dataset: dict[str, Any], max_rows: int) -> Grid:
    """The headings are each dimension's id for its label, `ID code`, `value` and `status`."""
    try:
        ids = dataset.get("id") or dataset["dimension"]["id"]
        axes = [list(_categories(dataset["dimension"][id_]["category"])) for id_ in ids]
        count, values = prod(map(len, axes)), dataset["value"]
        if count > max_rows:
            raise RunFailed(f"the page has more than {max_rows:,} rows (parser.maxRows)")
        if type(values) is list and len(values) != count:
            raise RunFailed(f"the JSON-stat has {len(values):,} values for {count:,} cells")
        rows = [[*(name for id_ in ids for name in (id_, f"{id_} code")), "value", "status"]]
        for number, categories in enumerate(product(*axes)):
            cells = _cell(values, number), _cell(dataset.get("status"), number)
            rows.append([*(text for category in categories for text in category), *cells])
    except (LookupError, TypeError, AttributeError) as error:
        raise RunFailed(f"the page is not valid JSON-stat: {error!r}") from None
    return rows


def _categories(category: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The label and code of each category of a dimension, in the order of the values."""
    labels, index = category.get("label", {}), category.get("index")
    codes = sorted(index, key=index.__getitem__) if type(index) is dict else index or labels
    return ((str(labels.get(code, code)), str(code)) for code in codes)


def _cell(values: Any, number: int) -> str:
    """A cell's value or status. They come as a list, by their numbers, or as one for all."""
    if type(values) is list:
        values = values[number if len(values) > 1 else 0] if values else None
    elif type(values) is dict:
        values = values.get(str(number))
    return NumberCell.of(values) if type(values) in (int, float) else str(values or "")
