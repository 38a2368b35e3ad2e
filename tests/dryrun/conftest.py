import pytest

from tests.support.served import Served


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("served")) as server:
        yield server


@pytest.fixture
def dry_run(served):
    url = f"{served.urls['dry_run']}/dry-run"
    return lambda body, **options: served.http.post(url, content=body, **options)
