"""A real API server with a real `plimsoll serve` registered on it."""

import pytest

from tests.support.apiserver import ApiServer, eventually
from tests.support.objects import container, pod
from tests.support.registration import register_plimsoll
from tests.support.served import Served

GUARDED = {"guarded-by": "plimsoll"}


@pytest.fixture(scope="package")
def api(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("api")) as server:
        yield server


@pytest.fixture(scope="package")
def registered(api, tmp_path_factory):
    with Served(tmp_path_factory.mktemp("plimsoll")) as served:
        register_plimsoll(
            api, "plimsoll", served.urls["webhooks"], served.authority, labels=GUARDED
        )
        path = f"/api/v1/namespaces/{api.make_namespace(labels=GUARDED)}/pods?dryRun=All"
        eventually(
            lambda: api.http.post(path, json=pod(container(memory="1G/2G"))).status_code == 403
        )
        eventually(lambda: api.http.post(path, json=pod()).is_success)
        yield served


@pytest.fixture(scope="package")
def minor(api):
    """34 for Kubernetes 1.34."""
    return int(api.http.get("/version").json()["minor"])


@pytest.fixture
def can_resize(minor):
    if minor < 33:
        pytest.skip("pods can be resized from Kubernetes 1.33")


@pytest.fixture
def has_pod_resources(minor):
    if minor < 34:
        pytest.skip("pod-level resources are on from Kubernetes 1.34")


@pytest.fixture
def plimsoll(registered):
    """The server, under the default policy. `plimsoll.use(spec)` changes that for one test."""
    yield registered
    registered.use({})


@pytest.fixture
def make_namespace(api, plimsoll):
    """Makes a namespace that Plimsoll guards."""
    return lambda name=None, labels=None: api.make_namespace(name, GUARDED | (labels or {}))


@pytest.fixture
def kubectl(api, make_namespace):
    """Runs kubectl in a new, guarded namespace."""
    namespace = make_namespace()
    return lambda *arguments, **options: api.kubectl("-n", namespace, *arguments, **options)
