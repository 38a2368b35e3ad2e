from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from tests.cluster.site import LocalInstall
from tests.support.apiserver import ApiServer
from tests.support.programs import require

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "long", settings.get_profile("seeded"), derandomize=False, max_examples=20_000
)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright  # Slow to import, and few suites need it.

    chromium = require("chromium", "install your system's package of that name")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("apiserver")) as server:
        yield server


@pytest.fixture
def site(api, tmp_path):
    with closing(LocalInstall(api, tmp_path)) as site:
        yield site
