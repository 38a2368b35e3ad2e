"""Holds `capacity` to kubectl and to the scheduler. `cluster` has `.http` and `.kubectl`."""

import re
from collections import Counter

from tests.support.apiserver import eventually
from webhook.kube.quantity import Quantity

_ALLOCATED = re.compile(r"^  (\S+) +(\S+) \((\d+)%\) +(\S+) \((\d+)%\)$", re.MULTILINE)


def assert_described(cluster, node):
    """`node` is one of those in our JSON."""
    described = cluster.kubectl("describe", "node", node["name"]).stdout
    rows = {name: rest for name, *rest in _ALLOCATED.findall(described)}
    assert f"({node['resources']['pods']['requests']} in total)" in described
    for resource in ("cpu", "memory", "ephemeral-storage"):
        keys = ("requests", "requestsPercent", "limits", "limitsPercent")
        ours = [node["resources"][resource][key] for key in keys]
        assert list(map(Quantity.parse, ours)) == list(map(Quantity.parse, rows[resource]))


def assert_scheduled(cluster, namespace, replica, predicted):
    """Create two replicas more than were predicted, and see where each goes."""
    path = f"/api/v1/namespaces/{namespace}/pods"
    value = replica | {"metadata": {"generateName": "replica-", "labels": {"app": "replica"}}}
    for _ in range(predicted["replicas"] + 2):
        cluster.http.post(path, json=value).raise_for_status()
    expected = {each["name"]: each["replicas"] for each in predicted["nodes"] if each["replicas"]}

    def placed():
        pods = cluster.http.get(path, params={"labelSelector": "app=replica"}).json()["items"]
        assert all(pod["status"].get("conditions") for pod in pods)
        assert Counter(pod["spec"].get("nodeName") for pod in pods) == expected | {None: 2}
        return True

    eventually(placed, timeout=120, interval=0.1)
