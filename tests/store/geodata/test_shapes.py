"""The spatial index gives what a test of every whole shape would."""

import random

import pytest
import shapely

from store.geodata import shapes
from store.geodata.tables import DAGI
from store.write.batch import open_batch

PARISHES = DAGI["Sogneinddeling"]


def islands(dice):
    """Ragged shapes with holes, small and large."""
    x, y = 600_000 + dice.uniform(0, 3000), 6_200_000 + dice.uniform(0, 3000)
    blobs = [
        shapely.Point(x + dice.gauss(0, 400), y + dice.gauss(0, 400)).buffer(dice.uniform(20, 200))
        for _ in range(dice.choice([1, 40]))
    ]
    return shapely.from_wkt(shapely.to_wkt(shapely.union_all(blobs), 2))


@pytest.mark.parametrize("seed", range(3))
def test_look_ups_after_a_load_and_after_changes(store, seed):
    dice, whole = random.Random(seed), {}
    for _ in range(2):
        whole = {key: shape for key, shape in whole.items() if dice.random() < 0.7}
        whole |= {str(dice.randrange(9)): islands(dice) for _ in range(5)}
        with open_batch(store, "datafordeler") as batch:
            rows = ({"id_lokalId": key, "geometri": shape.wkt} for key, shape in whole.items())
            batch.stream(PARISHES).replace(rows)
            batch.publish()
        corners = [tuple(shapely.get_coordinates(shape)[0]) for shape in whole.values()]
        anywhere = [(dice.gauss(601_500, 1200), dice.gauss(6_201_500, 1200)) for _ in range(60)]
        for x, y in corners + anywhere:
            point = shapely.Point(x, y)
            far = {key: shape.distance(point) for key, shape in sorted(whole.items())}
            inside = [key for key in far if whole[key].contains(point)]
            assert [each.id for each in shapes.containing(store, PARISHES.name, x, y)] == inside
            near = shapes.touching(store, "dagi", point, 150)
            assert [each.id for each in near] == [key for key in far if far[key] <= 150]
            nearest = shapes.nearest(store, PARISHES.name, x, y, 2)
            assert [far[each.id] for each in nearest] == sorted(far.values())[:2]
        for key, shape in whole.items():
            outline = shapes.outline(store, PARISHES.name, key)
            assert outline[:4] == shape.bounds
            assert shapely.contains_xy(shape, outline.x, outline.y)
