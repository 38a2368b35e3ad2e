"""What the defaults do on a real node."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime

import httpx

from tests.support.apiserver import eventually
from tests.support.traffic import UNEQUAL, default_memory, pod, resources_of, workload
from webhook.server.dryrun.request import MAX_BODY_BYTES

WRITE_10_MB_A_SECOND = "while dd if=/dev/zero bs=1M count=10 >>/tmp/fill; do sleep 1; done"
TAKE_200_MB = "exec dd if=/dev/zero of=/dev/null bs=200M"
SCAVENGER = {side: {"cpu": "0", "memory": "512M"} for side in ("requests", "limits")}


def test_a_bare_deployment_runs_with_the_defaults(cluster, shop):
    cluster.apply(shop, workload("bare"))

    assert resources_of(cluster.running(shop, "bare")) == {
        "requests": {"cpu": "100m", "memory": "512Mi", "ephemeral-storage": "0"},
        "limits": {"memory": "512Mi", "ephemeral-storage": "1Gi"},
    }


def test_a_bad_deployment_is_refused_at_apply(cluster, shop):
    refused = cluster.apply(shop, workload("bad", UNEQUAL), check=False)

    assert refused.returncode == 1
    assert "[request-equals-limit]" in refused.stderr


def test_the_scavenger_runs(cluster, shop):
    cluster.apply(shop, workload("scavenger", SCAVENGER))

    assert resources_of(cluster.running(shop, "scavenger"))["requests"]["cpu"] == "0"


def test_a_runaway_harms_only_itself(cluster, plimsoll, shop):
    limits = {"memory": "64Mi", "ephemeral-storage": "100Mi"}
    containers = {name: {"limit": {"default": amount}} for name, amount in limits.items()}
    plimsoll.upgrade({"policy": {"containers": containers}})
    eventually(lambda: default_memory(cluster, shop) == "64Mi")
    cluster.apply(shop, workload("neighbour"))
    neighbour = cluster.running(shop, "neighbour")

    cluster.apply(shop, workload("writer", script=WRITE_10_MB_A_SECOND))
    cluster.apply(shop, workload("hog", script=TAKE_200_MB))

    def first(app, sign):
        """By a watch, since healing replaces a killed pod within a second."""
        since = neighbour["metadata"]["resourceVersion"]
        query = {"labelSelector": f"app={app}", "resourceVersion": since, "timeoutSeconds": 240}
        path = f"/api/v1/namespaces/{shop}/pods"
        with cluster.http.stream("GET", path, params=query | {"watch": 1}, timeout=250) as watch:
            return next(json.loads(line)["object"] for line in watch.iter_lines() if sign in line)

    killed, evicted = first("hog", "OOMKilled"), first("writer", "Evicted")
    assert "100Mi" in evicted["status"]["message"]
    assert resources_of(evicted)["limits"] == resources_of(killed)["limits"] == limits
    (survivor,) = cluster.pods(shop, "app=neighbour")
    assert survivor["status"]["containerStatuses"] == neighbour["status"]["containerStatuses"]


def peak_mib(cluster, replica):
    """The most memory that its serving process has held."""
    name = replica["metadata"]["name"]
    status = cluster.kubectl("exec", "-n", "plimsoll", name, "--", "cat", "/proc/1/status")
    return int(re.search(r"VmHWM:\s+(\d+) kB", status.stdout)[1]) / 1024


@contextmanager
def port_forward(cluster):
    """The documented command, on a port that is free."""
    command = ["port-forward", "--namespace", "plimsoll", "deployment/plimsoll", ":8080"]
    with subprocess.Popen(
        ["kubectl", f"--kubeconfig={cluster.kubeconfig}", *command],
        stdout=subprocess.PIPE,
        text=True,
    ) as forwarder:
        try:
            address = re.search(r"127\.0\.0\.1:\d+", forwarder.stdout.readline())[0]
            with httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=60) as client:
                yield client
        finally:
            forwarder.terminate()


def test_the_dry_run_knows_the_cluster_and_is_reached_by_port_forward(cluster, plimsoll, shop):
    item = {"type": "Container", "default": {"memory": "300Mi"}}
    limit_range = {"metadata": {"name": "house"}, "spec": {"limits": [item]}}
    cluster.http.post(f"/api/v1/namespaces/{shop}/limitranges", json=limit_range)

    with port_forward(cluster) as client:

        def result(namespace, manifest):
            return client.post(f"/dry-run?namespace={namespace}", json=manifest).json()["results"][
                0
            ]

        assert result(shop, workload("bad", UNEQUAL))["allowed"] is False
        assert result("kube-public", workload("bad", UNEQUAL))["mode"] == "warn"
        eventually(lambda: "300Mi" in str(result(shop, workload("bare"))["containers"]))
        assert "<html" in client.get("/").text

    name = plimsoll.replicas[0]["metadata"]["name"]
    over_the_network = cluster.http.get(f"/api/v1/namespaces/plimsoll/pods/{name}:8080/proxy/")
    assert "connection refused" in over_the_network.text


def test_a_replica_is_small(cluster, plimsoll, report):
    cluster.kubectl("rollout", "restart", "-n", "plimsoll", "deployment/plimsoll")
    plimsoll.settle()

    for replica in plimsoll.replicas:
        peak = peak_mib(cluster, replica)
        (container,) = replica["status"]["containerStatuses"]
        (ready,) = (each for each in replica["status"]["conditions"] if each["type"] == "Ready")
        times = container["state"]["running"]["startedAt"], ready["lastTransitionTime"]
        started, ready_at = map(datetime.fromisoformat, times)
        report(f"replica: ready in {(ready_at - started).seconds} s, at most {peak:.0f} MiB")

        assert peak < 130
        assert container["restartCount"] == 0


def test_the_largest_requests_at_once_fit_a_replicas_memory(cluster, plimsoll, shop, report):
    document = json.dumps(workload("web")) + "\n---\n"
    manifests = document * (MAX_BODY_BYTES // len(document))
    # The API server spells each of these with six bytes, which makes a review of 17 MB.
    huge = pod(script="<" * 2_800_000)

    def admit(_):
        return cluster.http.post(f"/api/v1/namespaces/{shop}/pods?dryRun=All", json=huge)

    with port_forward(cluster) as client, ThreadPoolExecutor(5) as pool:
        dry_run = pool.submit(client.post, "/dry-run", content=manifests)
        admissions = list(pool.map(admit, range(4)))
        assert dry_run.result().status_code in (200, 413)

    assert [response.status_code for response in admissions] == [201] * 4
    for replica in plimsoll.replicas:
        assert replica["status"]["containerStatuses"][0]["restartCount"] == 0
        report(f"replica, after the largest requests: at most {peak_mib(cluster, replica):.0f} MiB")
