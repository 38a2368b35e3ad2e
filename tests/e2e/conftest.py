from contextlib import contextmanager

import pytest

from tests.e2e.kind import KUBECONFIG, Cluster, Release
from tests.support.traffic import Traffic

FIGURES = pytest.StashKey[list]()


@pytest.fixture(scope="session")
def kind(tmp_path_factory):
    if not KUBECONFIG.exists():
        pytest.fail("there is no cluster: run these tests with `make e2e`")
    cluster = Cluster(tmp_path_factory.mktemp("kind"))
    with cluster.http:
        yield cluster


@pytest.fixture
def cluster(kind):
    """Plimsoll may or may not be installed: ask for `plimsoll` or `absent` if it matters."""
    yield kind
    while kind.namespaces:
        kind.http.delete(f"/api/v1/namespaces/{kind.namespaces.pop()}")


@pytest.fixture
def absent(cluster):
    """The release, not installed."""
    release = Release(cluster)
    release.uninstall()
    return release


@pytest.fixture
def plimsoll(cluster):
    """The release, installed with the default values."""
    release = Release(cluster)
    if release.values != {"image": {"tag": "dev"}} or not release.is_registered:
        release.upgrade()
    release.settle()
    return release


@pytest.fixture
def shop(cluster, plimsoll):
    """A namespace made after the install."""
    name = cluster.make_namespace()
    plimsoll.await_decision(name, "denied")
    return name


@pytest.fixture
def report(request):
    """Adds a line to the figures that end the run."""
    return request.config.stash.setdefault(FIGURES, []).append


@pytest.fixture
def no_admission_fails(cluster, report):
    @contextmanager
    def during(event, namespace, **options):
        with Traffic(cluster, namespace, **options) as traffic:
            traffic.flow()
            yield
        report(f"{event}: {traffic.made:,} admissions, {len(traffic.lost)} lost")
        assert traffic.lost == []

    return during


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.section("figures")
    for line in config.stash.get(FIGURES, []):
        terminalreporter.line(line)
