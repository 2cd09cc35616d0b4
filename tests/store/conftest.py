import pytest

from store.extracts import chunks, sorter
from store.log import writer


@pytest.fixture(autouse=True, scope="module")
def small_pieces():
    """A few hundred rows then take the paths that millions do."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "PIECE_BYTES", 1000)
        patch.setattr(sorter, "RUN_BYTES", 10_000)
        patch.setattr(sorter, "BLOCK_BYTES", 1000)
        patch.setattr(writer, "WORTH_SORTING", 2)
        yield
