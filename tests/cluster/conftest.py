from contextlib import closing

import pytest

from tests.cluster.site import LocalInstall
from tests.support.apiserver import ApiServer


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("apiserver")) as server:
        yield server


@pytest.fixture
def site(api, tmp_path):
    with closing(LocalInstall(api, tmp_path)) as site:
        yield site
