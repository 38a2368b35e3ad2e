import pytest

from tests.support.served import Served


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One server for the tests that change nothing in it."""
    with Served(tmp_path_factory.mktemp("shared")) as served:
        yield served
