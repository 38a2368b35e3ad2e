"""With every replica down."""

import json

from tests.capacity.clusters import plimsoll as run
from tests.support.apiserver import eventually
from tests.support.chart import CHART
from tests.support.traffic import MERGE, decision_for, pod, resources_of, try_pod, workload

BURSTABLE = {
    "requests": {"cpu": "10m", "memory": "32Mi"},
    "limits": {"memory": "64Mi", "ephemeral-storage": "100Mi"},
}


def nodes_of(pods):
    return {each["spec"]["nodeName"] for each in pods}


def scale_plimsoll(release, replicas):
    release.cluster.kubectl("scale", "-n", "plimsoll", "deploy/plimsoll", f"--replicas={replicas}")
    release.settle(replicas)


def test_a_node_is_drained_and_the_audit_names_what_ran_again(cluster, plimsoll, shop):
    assert len(nodes_of(plimsoll.replicas)) == 2, "the nodes have no zone label"
    staying, drained = "plimsoll-e2e-control-plane", "plimsoll-e2e-worker"
    burstable = workload("burstable", BURSTABLE)
    burstable["metadata"]["annotations"] = {"plimsoll.dev/repair": "true"}
    apps = ("web", "db", "burstable")
    held = pod() | {"metadata": {"name": "held", "finalizers": ["example.com/a"]}}
    held["spec"]["schedulerName"] = "nobody"
    try:
        cluster.kubectl("cordon", staying)
        for each in (workload("web"), workload("db", kind="StatefulSet"), burstable, held):
            cluster.apply(shop, each)
        assert nodes_of(cluster.running(shop, app) for app in apps) == {drained}
        assert resources_of(cluster.running(shop, "burstable"))["requests"]["memory"] == "64Mi"
        cluster.kubectl("uncordon", staying)

        scale_plimsoll(plimsoll, 0)
        cluster.kubectl("drain", drained, "--ignore-daemonsets", "--delete-emptydir-data")

        assert nodes_of(cluster.running(shop, app) for app in apps) == {staying}
        assert decision_for(cluster, shop) == "failed"
        assert decision_for(cluster, "kube-public") == "unseen"
        assert try_pod(cluster, shop, hostNetwork=True).is_success
        cluster.kubectl("label", "-n", shop, "deployment/web", "a=b")
        cluster.kubectl("patch", "-n", shop, "deployment/web", "-p", '{"spec": {"replicas": 2}}')
        path = f"/api/v1/namespaces/{shop}/pods/held"
        cluster.http.delete(path)
        cluster.http.patch(path, json={"metadata": {"finalizers": None}}, headers=MERGE)
        eventually(lambda: cluster.http.get(path).status_code == 404)
    finally:
        cluster.kubectl("uncordon", staying, drained)
        scale_plimsoll(plimsoll, 2)

    plimsoll.await_decision(shop, "denied")
    assert len(nodes_of(plimsoll.replicas)) == 2
    done = run("audit", "-n", shop, "--format=json", "--kubeconfig", cluster.kubeconfig)
    risks = {each["name"]: each["risks"] for each in json.loads(done.stdout)["workloads"]}
    named = {name for name in risks for r in risks[name] if r["type"] == "running-unenforced"}
    assert (done.exit_code, named) == (1, set(apps))

    cluster.kubectl("delete", "pods", "-n", shop, "--selector=app=web")
    assert "plimsoll.dev/patched" in cluster.running(shop, "web")["metadata"]["annotations"]


def test_the_emergency_switch(cluster, plimsoll, shop):
    plimsoll.switch_off()

    plimsoll.await_decision(shop, "unseen")
    eventually(lambda: plimsoll.metrics("plimsoll_fault", cause="deleted") == [1, 1])
    assert not plimsoll.is_registered

    plimsoll.helm("upgrade", "plimsoll", CHART, "--reuse-values")
    plimsoll.await_decision(shop, "denied")
    assert decision_for(cluster, "kube-public") == "warned"
