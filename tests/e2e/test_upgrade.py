"""Upgrading from release 0.1.0, and back, while pods are created without pause."""

import os

import pytest

from tests.support.apiserver import run
from tests.support.chart import ROOT
from tests.support.traffic import Traffic, decision_for, default_memory

RELEASE = "74bb2f0"
POLICY = {"policy": {"containers": {"memory": {"limit": {"default": "200Mi"}}}}}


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
    cluster, absent, released_chart, no_admission_fails, report
):
    def stored():
        names = ("secret/plimsoll-tls", "configmap/plimsoll-baseline", "configmap/plimsoll-policy")
        fields = "--output=jsonpath={.items[*].metadata.uid} {.items[*].data}"
        return cluster.kubectl("get", "-n", "plimsoll", *names, fields).stdout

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
    before = stored()

    with no_admission_fails("upgrade from 0.1.0", shop):
        plimsoll.upgrade(POLICY)
        plimsoll.settle()
    assert {each["spec"]["containers"][0]["image"] for each in plimsoll.replicas} == {
        "plimsoll:dev"
    }
    assert_nothing_changed()

    with Traffic(cluster, shop) as traffic:
        plimsoll.helm("rollback", "plimsoll", "--wait")
        plimsoll.settle()
    report(f"rollback to 0.1.0: {traffic.made:,} admissions, {len(traffic.lost)} lost")
    # Helm deletes the last mutating configuration, and pods lack their defaults until a replica
    # has woken the other. They are refused for that moment, and never admitted unpatched.
    assert all("[required]" in refusal for refusal in traffic.lost)
    assert len(traffic.lost) < traffic.made / 5
    assert_nothing_changed()
