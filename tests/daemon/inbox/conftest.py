import pytest

from tests.support.bills import install_scripted_parser


@pytest.fixture(autouse=True)
def inbox(spejl):
    spejl.configure()
    install_scripted_parser(spejl)
    (spejl.folder / "inbox").mkdir()
    yield spejl.folder / "inbox"
    assert "Traceback" not in spejl.log()
