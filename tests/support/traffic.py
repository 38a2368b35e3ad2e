"""Pods to send to a cluster that runs Plimsoll, one at a time or without pause.

`cluster` is anything with an httpx client as `.http`.
"""

import os
import threading

from prometheus_client.parser import text_string_to_metric_families

from tests.support.apiserver import eventually
from webhook.cluster.objects import MUTATING, VALIDATING

IMAGE = os.environ.get("BUSYBOX_IMAGE", "busybox:1.37")
UNEQUAL = {"requests": {"memory": "32Mi"}, "limits": {"memory": "64Mi"}}
BEYOND_REPAIR = {"requests": {"memory": "32Mi"}, "limits": {"memory": "5Gi"}}
"""Resources that the default policy refuses."""
MERGE = {"Content-Type": "application/merge-patch+json"}
CONFIGURATIONS = {"validating": VALIDATING, "mutating": MUTATING}


def pod_spec(resources=None, script="sleep 3600", **fields):
    container = {"name": "app", "image": IMAGE, "command": ["sh", "-c", script]}
    return {
        "containers": [container | {"resources": resources or {}}],
        "terminationGracePeriodSeconds": 0,
        **fields,
    }


def pod(resources=None, **fields):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "pod-"},
        "spec": pod_spec(resources, **fields),
    }


def workload(name, resources=None, kind="Deployment", **fields):
    labels = {"app": name}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod_spec(resources, **fields)},
        },
    }


def resources_of(created):
    return created["spec"]["containers"][0]["resources"]


def try_pod(cluster, namespace, resources=None, headers=None, **fields):
    """The response to a server-side dry run."""
    path = f"/api/v1/namespaces/{namespace}/pods?dryRun=All"
    return cluster.http.post(path, json=pod(resources, **fields), headers=headers)


def decision_for(cluster, namespace, **options):
    """What becomes of a pod that breaks the default policy."""
    response = try_pod(cluster, namespace, UNEQUAL, **options)
    if response.is_success:
        return (
            "warned" if "request-equals-limit" in response.headers.get("warning", "") else "unseen"
        )
    if "failed calling webhook" in response.text:
        return "failed"
    return "denied" if "request-equals-limit" in response.text else response.text


def default_memory(cluster, namespace):
    response = try_pod(cluster, namespace)
    assert response.is_success, response.text
    return resources_of(response.json()).get("limits", {}).get("memory")


def ca_bundle(cluster, kind="validating"):
    entry = cluster.http.get(CONFIGURATIONS[kind]).json()["webhooks"][0]
    return entry["clientConfig"].get("caBundle")


def metric(text, name, **labels):
    """The sum of the samples with this name and these labels."""
    relevant = "\n".join(line for line in text.splitlines() if name in line)  # Parsing is slow.
    return sum(
        sample.value
        for family in text_string_to_metric_families(relevant)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )


class Traffic:
    """Creates pods without pause while it is open. None may be refused or, if `patched`, missed."""

    def __init__(self, cluster, namespace, *, patched=True, threads=2):
        self.made = 0
        self.lost = []
        self._http = cluster.http
        self._path = f"/api/v1/namespaces/{namespace}/pods"
        self._patched = patched
        self._stop = threading.Event()
        self._lock = threading.Lock()
        self._threads = [threading.Thread(target=self._run) for _ in range(threads)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, failure, *_):
        try:
            if failure is None:
                self.flow()
        finally:
            self._stop.set()
            for thread in self._threads:
                thread.join()

    def flow(self, count=20):
        """Wait until some more have been made."""
        target = self.made + count
        eventually(lambda: self.made >= target)

    def _run(self):
        while not self._stop.is_set():
            # No scheduler has this name, so no node has to run them.
            response = self._http.post(self._path, json=pod(schedulerName="nobody"))
            with self._lock:
                self.made += 1
            if not response.is_success:
                self.lost.append(response.text)
                continue
            if self._patched and not resources_of(response.json()):
                self.lost.append("admitted without its defaults")
            self._http.delete(f"{self._path}/{response.json()['metadata']['name']}")
