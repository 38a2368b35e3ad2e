"""Upgrading from release 0.2.0, and back, while pods are created without pause."""

import os

import pytest

from tests.e2e.test_advice import holding
from tests.support.apiserver import eventually, run
from tests.support.chart import ROOT
from tests.support.traffic import decision_for, default_memory, workload

RELEASE = "e81f180"
POLICY = {"policy": {"containers": {"memory": {"limit": {"default": "200Mi"}}}}}
NEWER_POLICY = {"policy": POLICY["policy"] | {"patch": "controllers"}}
"""The release cannot read it."""


@pytest.fixture
def released_chart(tmp_path):
    """The release's chart. Its image is on the node as plimsoll:released."""
    run("git", "-C", ROOT, "archive", f"--output={tmp_path}/release.tar", RELEASE)
    run("tar", "--extract", f"--file={tmp_path}/release.tar", f"--directory={tmp_path}")
    base = [f"--build-arg=BASE={image}"] if (image := os.environ.get("BASE_IMAGE")) else []
    run("docker", "build", "--tag=plimsoll:released", *base, tmp_path, timeout=600)
    run("kind", "load", "docker-image", "plimsoll:released", "--name=plimsoll-e2e")
    return tmp_path / "charts/plimsoll"


def test_an_upgrade_from_the_release_and_a_rollback(
    cluster, absent, released_chart, no_admission_fails
):
    def stored():
        names = ("secret/plimsoll-tls", "configmap/plimsoll-baseline")
        fields = "--output=jsonpath={.items[*].metadata.uid} {.items[*].data}"
        return cluster.kubectl("get", "-n", "plimsoll", *names, fields).stdout

    def last_good_policy():
        path = "/api/v1/namespaces/plimsoll/configmaps/plimsoll-last-good-policy"
        return cluster.http.get(path).json()["data"]["policy.yaml"]

    def assert_nothing_changed():
        assert stored() == before
        assert default_memory(cluster, shop) == "200Mi"
        assert [decision_for(cluster, each) for each in (old, shop)] == ["warned", "denied"]
        assert plimsoll.metrics("plimsoll_repairs_total") == [0, 0]
        assert plimsoll.metrics("plimsoll_fault") == [0, 0]

    plimsoll, old = absent, cluster.make_namespace()
    plimsoll.upgrade(POLICY | {"image": {"tag": "released"}}, chart=released_chart)
    plimsoll.settle()
    shop = cluster.make_namespace()
    plimsoll.await_decision(shop, "denied")
    before, readable = stored(), last_good_policy()

    with no_admission_fails("upgrade from 0.2.0", shop):
        plimsoll.upgrade(NEWER_POLICY)
        plimsoll.settle()
    assert {each["spec"]["containers"][0]["image"] for each in plimsoll.replicas} == {
        "plimsoll:dev"
    }
    assert_nothing_changed()
    eventually(lambda: "patch: controllers" in last_good_policy())
    mutating = cluster.kubectl("get", "mutatingwebhookconfigurations", "-ojson").stdout
    assert (mutating.count('"clientConfig"'), "matchConditions" in mutating) == (1, False)
    cluster.apply(shop, workload("hungry", script=holding(250)))
    store = f"/api/v1/namespaces/plimsoll/configmaps/plimsoll-sizes-{shop}"
    eventually(lambda: f":{400 << 20}," in cluster.http.get(store).text, timeout=120, interval=1)

    with no_admission_fails("rollback to 0.2.0", shop):
        plimsoll.helm("rollback", "plimsoll", "--wait")
        plimsoll.settle()
    assert last_good_policy() == readable
    assert f":{400 << 20}," in cluster.http.get(store).text
    assert_nothing_changed()
