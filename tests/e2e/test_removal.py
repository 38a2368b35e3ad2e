"""Uninstalling, and other ways to install."""

from tests.support.apiserver import eventually
from tests.support.chart import ROOT
from tests.support.traffic import UNEQUAL, decision_for, workload
from webhook import __version__


def test_uninstalling_leaves_nothing_but_the_namespace(cluster, plimsoll, shop, no_admission_fails):
    def left():
        kinds = "all,secrets,configmaps,roles,rolebindings,clusterroles,clusterrolebindings,pc,pdb"
        selector = "--selector=app.kubernetes.io/name=plimsoll"
        return cluster.kubectl("get", kinds, "--all-namespaces", selector, "-oname").stdout

    assert "secret/plimsoll-tls" in left()

    with no_admission_fails("uninstall", shop, patched=False):
        if plimsoll.helm("version", "--short").stdout.startswith("v3"):
            plimsoll.switch_off()  # As the docs advise: Helm 3 removes the webhooks last.
        plimsoll.uninstall()
        eventually(lambda: left() == "", interval=1)

    assert not plimsoll.is_registered
    assert decision_for(cluster, shop) == "unseen"


def test_on_the_hosts_network_with_the_dry_run_exposed(cluster, absent):
    ports = {"admission": 19443, "dryRun": 18080, "ops": 19090}
    exposed = {"service": {"enabled": True}}
    absent.upgrade({"hostNetwork": True, "replicas": 1, "ports": ports, "dryRun": exposed})
    absent.settle(1)

    absent.await_decision(cluster.make_namespace(), "denied")
    service = "/api/v1/namespaces/plimsoll/services/plimsoll-dry-run:http/proxy"
    response = cluster.http.post(f"{service}/dry-run", json=workload("bad", UNEQUAL))
    assert response.json()["allowed"] is False


def test_the_plain_manifests(cluster, absent, no_admission_fails):
    manifests = (ROOT / "deploy/plimsoll.yaml").read_text()
    # As the docs say, only the image is changed.
    manifests = manifests.replace(f'image: "plimsoll:{__version__}"', 'image: "plimsoll:dev"')
    old = cluster.make_namespace()

    try:
        with no_admission_fails("kubectl apply, twice", old, patched=False):
            cluster.kubectl("apply", "-f", "-", input=manifests)
            absent.settle()
            shop = cluster.make_namespace()
            absent.await_decision(shop, "denied")
            cluster.kubectl("apply", "-f", "-", input=manifests)
            assert (decision_for(cluster, shop), decision_for(cluster, old)) == ("denied", "warned")
            assert absent.metrics("plimsoll_repairs_total") == [0, 0]
    finally:
        cluster.kubectl("delete", "-f", "-", input=manifests)

    assert decision_for(cluster, shop) == "unseen"
