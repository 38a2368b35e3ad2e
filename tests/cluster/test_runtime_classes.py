"""A template has no `overhead` yet, so a replica takes it from the RuntimeClass."""

import httpx
import pytest

from tests.support.apiserver import eventually
from tests.support.objects import container, deployment, pod
from tests.support.traffic import Traffic

CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
VALUES = {"policy": {"pod": {"memory": {"limit": {"max": "1Gi"}}}}}
SANDBOXED = pod(container(memory="1Gi/1Gi"), runtimeClassName="kata")


@pytest.fixture
def kata(api):
    overhead = {"podFixed": {"memory": "256Mi"}}
    body = {"metadata": {"name": "kata"}, "handler": "kata", "overhead": overhead}
    api.http.post(CLASSES, json=body).raise_for_status()
    yield f"{CLASSES}/kata"
    api.http.delete(f"{CLASSES}/kata")


def is_denied(site, manifest):
    create = ("create", "-n", site.shop, "--dry-run=server", "-f", "-")
    return "denied the request" in site.api.kubectl(*create, input=manifest, check=False).stderr


def test_templates_and_dry_runs_count_the_overhead_as_pods_do(site, kata):
    replica = site.install(VALUES)
    (urls,) = replica.logged(message="serving")

    def dry_run_allows(namespace):
        url = f"{urls['dry_run']}/dry-run?namespace={namespace}"
        return httpx.post(url, json=deployment(SANDBOXED), trust_env=False).json()["allowed"]

    assert is_denied(site, SANDBOXED)
    assert is_denied(site, deployment(SANDBOXED))
    assert not dry_run_allows(site.shop)
    assert not dry_run_allows("not-created-yet")

    site.patch(kata, {"overhead": None}).raise_for_status()

    eventually(lambda: not is_denied(site, deployment(SANDBOXED)))
    assert dry_run_allows("not-created-yet")


def test_a_replica_without_the_permission_serves_and_then_catches_up(site, kata):
    old = site.install(VALUES)
    role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/plimsoll"
    rules = site.http.get(role).json()["rules"]
    site.patch(role, {"rules": [r for r in rules if r["resources"] != ["runtimeclasses"]]})
    new = site.start()
    site.kill(old)
    site.await_decision(site.shop, "denied")

    with Traffic(site, site.shop) as traffic:
        eventually(lambda: new.reported("plimsoll_fault", "watch-runtimeclasses", "forbidden"))
        assert is_denied(site, SANDBOXED)
        assert not is_denied(site, deployment(SANDBOXED))
        site.patch(role, {"rules": rules})
        eventually(lambda: is_denied(site, deployment(SANDBOXED)))

    assert traffic.lost == []
