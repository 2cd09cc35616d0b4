import pytest

from store import journal, pieces, sorter


@pytest.fixture(autouse=True, scope="module")
def small_pieces():
    """A few hundred rows then take the paths that millions do."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "PIECE_BYTES", 1000)
        patch.setattr(sorter, "RUN_BYTES", 10_000)
        patch.setattr(sorter, "BLOCK_BYTES", 1000)
        patch.setattr(journal, "WORTH_SORTING", 2)
        yield
