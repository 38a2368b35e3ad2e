import compileall
import os
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from tests.cluster.site import LocalInstall
from tests.support.apiserver import ApiServer
from tests.support.programs import require, summarize_skips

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


def pytest_sessionstart(session):
    # The suites start hundreds of processes. Under PYTHONDONTWRITEBYTECODE each would compile anew.
    compileall.compile_dir(session.config.rootpath / "webhook", quiet=2)


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """Two for each core, since tests of replicas spend much of their time waiting."""
    return min(2 * (yield), 8)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Workers take the slowest files first, so that none is left to finish alone."""
    if "PYTEST_XDIST_WORKER" not in os.environ:
        return
    slow = [
        {item.path for item in items if fixture in item.fixturenames}
        for fixture in ("site", "served", "api", "browser")
    ]
    items.sort(key=lambda item: [item.path not in paths for paths in slow])


def pytest_terminal_summary(terminalreporter):
    if skipped := terminalreporter.stats.get("skipped"):
        terminalreporter.section("skipped", yellow=True)
        for line in summarize_skips(skipped):
            terminalreporter.line(line)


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
