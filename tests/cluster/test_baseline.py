"""No existing namespace is enforced by accident, and no enforced one stops being enforced."""

import pytest

from tests.support.apiserver import eventually
from tests.support.traffic import CONFIGURATIONS, Traffic, decision_for, pod
from webhook.cluster.baseline import STAMP, Baseline
from webhook.cluster.client import Client
from webhook.cluster.installation import read_installation
from webhook.cluster.objects import NAMESPACES
from webhook.kube.meta import KubeObject, ObjectMeta

STORED = {
    "namespaces": "billing\nkube-system\n",
    "until": "2027-01-02T08:00:00Z",
    "sha256": "7c221b0a9660970767603314acffcfac06c1f966094ab68f2cc881df5799b324",
}
STORED_STAMP = '{"until":"2027-01-02T08:00:00Z","default":false}'


def namespace(name, created):
    return KubeObject(metadata=ObjectMeta(name, creation_timestamp=created))


EXISTING = [
    namespace("kube-system", "2026-01-01T00:00:00Z"),
    namespace("default", "2026-01-01T00:00:00Z"),
    namespace("billing", "2027-01-02T08:00:00Z"),
]


def test_the_stored_form():
    baseline = Baseline.of(EXISTING, default=False)
    later = namespace("shop", "2027-01-02T08:00:01Z")

    assert (baseline.data, baseline.stamp) == (STORED, STORED_STAMP)
    assert Baseline.from_data(STORED) == baseline
    assert Baseline.from_stamp(STORED_STAMP, [*EXISTING, later]) == baseline
    assert Baseline.from_stamp(STORED_STAMP, [later]) is None
    assert Baseline.from_stamp("{", EXISTING) is None


@pytest.mark.parametrize(
    "change", [{"namespaces": "billing\n"}, {"namespaces": ""}, {"until": "2"}, {"sha256": ""}]
)
def test_a_corrupted_config_map_is_rejected(change):
    assert Baseline.from_data(STORED | change) is None


def test_the_label_switches_a_namespace_on(site):
    old = site.api.make_namespace()
    replica = site.install()
    waiting = replica.metric("plimsoll_baseline_namespaces")
    assert (decision_for(site, old), decision_for(site, "default")) == ("warned", "denied")

    site.api.kubectl("label", "namespace", old, "plimsoll.dev/mode=enforce")

    site.await_decision(old, "denied")
    assert replica.metric("plimsoll_baseline_namespaces") == waiting - 1


def test_default_is_in_the_baseline_if_it_is_in_use(site):
    site.api.kubectl("create", "-n", "default", "-f", "-", input=pod())
    site.install()
    site.api.kubectl("delete", "-n", "default", "pods", "--all")

    assert decision_for(site, "default") == "warned"


def test_a_namespace_that_is_recreated_is_new(site):
    old = site.api.make_namespace()
    site.install()

    site.api.kubectl("delete", "serviceaccount", "default", "-n", old)
    dying = site.http.delete(f"{NAMESPACES}/{old}").json() | {"spec": {"finalizers": []}}
    site.http.put(f"{NAMESPACES}/{old}/finalize", json=dying).raise_for_status()
    site.api.make_namespace(old)

    site.await_decision(old, "denied")


@pytest.mark.parametrize("cause", ["deleted", "corrupted"])
def test_a_lost_config_map_is_restored(site, cause):
    old = site.api.make_namespace()
    replica = site.install()
    record, path = site.data("plimsoll-baseline"), site.path("configmaps", "plimsoll-baseline")
    eventually(lambda: STAMP in site.configuration()["metadata"]["annotations"])

    def damage():
        if cause == "deleted":
            site.http.delete(path).raise_for_status()
        else:
            site.patch(path, {"data": {"namespaces": "kube-system\n"}}).raise_for_status()

    def is_repaired(replica):
        eventually(lambda: replica.reported("plimsoll_repairs_total", "baseline", cause))
        assert site.data("plimsoll-baseline") == record
        decisions = [decision_for(site, name) for name in (old, site.shop, "default")]
        return decisions == ["warned", "denied", "denied"]

    with Traffic(site, site.shop) as traffic:
        damage()
        assert is_repaired(replica)
    assert traffic.lost == []

    site.kill()
    damage()
    assert is_repaired(site.start())


def test_a_quick_reinstall_records_a_new_baseline(site):
    departing = site.install()
    site.service.ports.clear()
    site.service.cut()
    for path in CONFIGURATIONS.values():
        site.http.delete(path)
    site.http.delete(site.path("serviceaccounts", "plimsoll"))
    between = site.api.make_namespace()

    site.apply()
    site.issue_token()
    eventually(lambda: departing.reported("plimsoll_fault", "registration", "uninstalled"))
    site.install()

    assert decision_for(site, between) == "warned"


def test_a_baseline_restored_into_another_cluster_keeps_its_names(site):
    old, enforced = site.api.make_namespace(), site.api.make_namespace()
    data = Baseline(frozenset([old]), "2001-01-01T00:00:00Z").data
    record = {"metadata": {"name": "plimsoll-baseline"}, "data": data}
    site.http.post(f"{NAMESPACES}/{site.namespace}/configmaps", json=record).raise_for_status()

    replica = site.install()

    assert (decision_for(site, old), decision_for(site, enforced)) == ("warned", "denied")
    eventually(lambda: replica.reported("plimsoll_repairs_total", "baseline", "moved"))


def test_the_installation_reads_from_outside_as_replicas_see_it(site):
    client = Client(str(site.api.kubeconfig))
    assert read_installation(client) is None
    old = site.api.make_namespace()
    site.install({"policy": {"extends": "guaranteed"}, "excludeNamespaces": ["kube-public"]})

    def enforced():
        installation = read_installation(client)
        assert installation.policy.preset == "guaranteed"
        names = (old, site.shop, site.namespace, "kube-public")
        stored = (client.get(f"{NAMESPACES}/{name}", KubeObject) for name in names)
        return [installation.policy.enforces(installation.namespace(each, ())) for each in stored]

    assert enforced() == [False, True, False, False]
    site.kill()
    site.apply({"baseline": {"enabled": False}})
    site.http.delete(site.path("configmaps", "plimsoll-policy"))
    assert enforced() == [True, True, False, True]
