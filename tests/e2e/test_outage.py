"""With every replica down."""

from tests.support.apiserver import eventually
from tests.support.chart import CHART
from tests.support.traffic import MERGE, decision_for, pod, try_pod, workload

COMPLETE = {
    "requests": {"cpu": "10m", "memory": "32Mi"},
    "limits": {"memory": "32Mi", "ephemeral-storage": "100Mi"},
}


def names(pods):
    return {each["metadata"]["name"] for each in pods}


def test_nothing_is_wedged_and_plimsoll_comes_back_by_itself(cluster, plimsoll, shop):
    cluster.apply(shop, workload("web"))
    cluster.apply(shop, workload("agent", kind="DaemonSet"))
    cluster.apply(shop, pod() | {"metadata": {"name": "held", "finalizers": ["example.com/a"]}})
    cluster.apply(shop, workload("complete", COMPLETE))
    cluster.running(shop, "web")
    cluster.running(shop, "complete")
    agent = cluster.running(shop, "agent")["metadata"]["name"]

    # On a cordoned node the replicas' successors cannot start, but a DaemonSet's pods can.
    nodes = cluster.kubectl("get", "nodes", "-oname").stdout.split()
    cluster.kubectl("cordon", *nodes)
    try:
        selector = "--selector=app.kubernetes.io/component=webhook"
        cluster.kubectl("delete", "pods", "-n", "plimsoll", selector)

        assert decision_for(cluster, shop) == "failed"
        assert decision_for(cluster, "kube-public") == "unseen"
        assert decision_for(cluster, "kube-system") == "unseen"
        assert try_pod(cluster, shop, hostNetwork=True).is_success
        assert "failed calling webhook" in try_pod(cluster, shop).text

        # No pod can be scheduled now, but those that need nothing from Plimsoll are created.
        (old,) = names(cluster.pods(shop, "app=complete"))
        cluster.kubectl("scale", "-n", shop, "deployment/complete", "--replicas=3")
        cluster.kubectl("delete", "pod", "-n", shop, old)
        eventually(
            lambda: len(names(cluster.pods(shop, "app=complete")) - {old}) == 3, interval=0.5
        )

        cluster.kubectl("delete", "pod", "-n", shop, agent)
        assert cluster.running(shop, "agent")["metadata"]["name"] != agent

        cluster.kubectl("label", "-n", shop, "deployment/web", "a=b")
        cluster.kubectl("scale", "-n", shop, "deployment/web", "--replicas=0")
        eventually(lambda: not cluster.pods(shop, "app=web"), interval=0.5)
        cluster.kubectl("patch", "-n", shop, "deployment/web", "-p", '{"spec": {"replicas": 1}}')

        held = f"/api/v1/namespaces/{shop}/pods/held"
        cluster.http.delete(held)
        released = cluster.http.patch(held, json={"metadata": {"finalizers": None}}, headers=MERGE)
        assert released.is_success
        eventually(lambda: cluster.http.get(held).status_code == 404)
    finally:
        cluster.kubectl("uncordon", *nodes)

    plimsoll.await_decision(shop, "denied")
    assert "plimsoll.dev/patched" in cluster.running(shop, "web")["metadata"]["annotations"]


def test_the_emergency_switch(cluster, plimsoll, shop):
    plimsoll.switch_off()

    plimsoll.await_decision(shop, "unseen")
    eventually(lambda: plimsoll.metrics("plimsoll_fault", cause="deleted") == [1, 1])
    assert not plimsoll.is_registered

    plimsoll.helm("upgrade", "plimsoll", CHART, "--reuse-values")
    plimsoll.await_decision(shop, "denied")
    assert decision_for(cluster, "kube-public") == "warned"
