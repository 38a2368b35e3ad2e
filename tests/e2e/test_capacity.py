"""`capacity` and `audit` on real nodes, with the chart installed."""

import json

from tests.capacity.clusters import plimsoll as run
from tests.capacity.clusters import written
from tests.capacity.oracles import assert_described, assert_scheduled
from tests.support.apiserver import eventually
from tests.support.traffic import pod, workload
from webhook.kube.quantity import Quantity


def found(cluster, *arguments):
    done = run(*arguments, "--kubeconfig", cluster.kubeconfig, "--format=json")
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def await_quiet(cluster):
    """The pods of earlier tests hold their places until they are gone."""

    def is_quiet():
        namespaces = cluster.http.get("/api/v1/namespaces").json()["items"]
        leaving = {n["metadata"]["name"] for n in namespaces if n["status"]["phase"] != "Active"}
        pods = [each["metadata"] for each in cluster.http.get("/api/v1/pods").json()["items"]]
        return not any("deletionTimestamp" in pod or pod["namespace"] in leaving for pod in pods)

    eventually(is_quiet, timeout=300, interval=1)


def test_the_node_and_the_audit_agree_with_what_runs(cluster, shop):
    cluster.apply(shop, workload("web"))
    running = cluster.running(shop, "web")
    name, node_name = running["metadata"]["name"], running["spec"]["nodeName"]
    await_quiet(cluster)

    nodes = found(cluster, "capacity")["nodes"]
    (ours,) = found(cluster, "capacity", "--node", node_name, "-n", shop)["pods"]
    audit = found(cluster, "audit", "-n", shop)

    for node in nodes:
        assert_described(cluster, node)
    score = cluster.kubectl("exec", "-n", shop, name, "--", "cat", "/proc/1/oom_score_adj")
    assert ours["oomScoreAdj"] == int(score.stdout)
    (row,) = audit["workloads"]
    assert (row["kind"], row["pods"], row["outcome"]) == ("Deployment", 1, "patched")
    assert audit["policy"]["source"] == "live"
    assert {each["added"] for each in audit["reservations"].values()} == {"0"}


def test_the_scheduler_places_as_many_as_predicted(cluster, shop, tmp_path, report):
    await_quiet(cluster)
    nodes = found(cluster, "capacity")["nodes"]
    free = min(Quantity.parse(each["resources"]["memory"]["free"]) for each in nodes)
    # Three would fit the fuller node, but not with the default of their bare neighbour.
    memory = str(free // 3000)
    replica = pod({"requests": {"cpu": "0", "memory": memory}})
    (app,) = replica["spec"]["containers"]
    replica["spec"]["containers"].append(app | {"name": "bare", "resources": {}})

    path = written(tmp_path, replica)
    (predicted,) = found(cluster, "capacity", "--fit", path, "-n", shop)["results"]

    assert 0 < min(each["replicas"] for each in predicted["nodes"]) < 3
    assert_scheduled(cluster, shop, replica, predicted)
    report(f"--fit: {predicted['replicas']} replicas predicted and placed")
