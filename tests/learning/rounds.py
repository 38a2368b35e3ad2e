"""A round of learning on a saved cluster: the real pass, then measuring, sizing and acting."""

import json
import time
from collections import defaultdict
from contextlib import nullcontext
from types import SimpleNamespace

from msgspec import Raw

from tests.capacity.clusters import as_list, installation, namespace, node, within, written
from tests.continuous.pods import ago
from tests.support.objects import TODAY, container
from tests.usage.measured import saved_with_kubelets, workload
from webhook.cluster.inventory.base import decode_pod
from webhook.cluster.inventory.saved import SavedInventory
from webhook.cluster.sizes import LABEL, LEARNING_PERIOD, PREFIX, VERSION, LearnedLimit
from webhook.kube.owners import WorkloadRef, workload_of
from webhook.kube.resources import MEMORY
from webhook.learning import healing
from webhook.learning.evidence import Evidence
from webhook.learning.look import SeenPod
from webhook.learning.sizing import ClusterRaises, NamespaceSizer
from webhook.usage.sizes import undo_patch_keeping_sizes
from webhook.usage.sources import UsageOptions
from webhook.workloads.auditor import audit
from webhook.workloads.report import AuditOptions

READY = [{"type": "Ready", "status": "True"}]


def state(ready, **fields):
    own = {"name": "app", "ready": ready, "restartCount": 0 if ready else 1, **fields}
    return {"containerStatuses": [own], "conditions": READY if ready else []}


def killed():
    ended = {"reason": "OOMKilled", "exitCode": 137, "finishedAt": ago(30)}
    return state(False, state={"terminated": ended})


def healthy():
    return state(True, state={"running": {"startedAt": ago(600)}})


def app(*statuses, name="web", limit="512Mi", own=None, kind="StatefulSet", **spec):
    """A workload whose author wrote `own`, and for each status a pod to which we gave `limit`."""
    template = workload(
        name, own or container(), kind=kind, nodes=["node-a"] * len(statuses), **spec
    )
    given = {"memory": f"{limit}/{limit}", "storage": "0/1Gi", "cpu": "100m/"} if limit else {}
    pods = []
    for each, status in zip(template[1:], statuses, strict=True):
        each = within("shop", each, creationTimestamp=ago(3600)) | {"spec": dict(each["spec"])}
        if limit:
            each["spec"]["containers"] = [(own or {}) | container(**given)]
            text = f"app: requests.cpu=100m, requests.memory={limit}, limits.memory={limit}, "
            text += "requests.ephemeral-storage=0, limits.ephemeral-storage=1Gi"
            each["metadata"]["annotations"] = {"plimsoll.dev/patched": text}
        pods.append(each | {"status": {"phase": "Running", **status}})
    return [template[0], *pods]


def config_map(data, name=f"{PREFIX}shop", labels=None):
    labels = {LABEL: VERSION} if labels is None else labels
    metadata = {"name": name, "namespace": "guard", "labels": labels}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


class Cluster:
    """It keeps the store from one round to the next, as text."""

    def __init__(self, directory):
        self._directory = directory
        self.data, self.policy, self.baseline = {}, None, ()
        self.nodes = [node("node-a", "8", "64Gi")]
        self.raises = ClusterRaises()
        self.now = int(time.time())
        self._evidence = Evidence(LEARNING_PERIOD, self.now)

    def audit(self, objects, stats=None):
        fixed = [*installation(self.policy, self.baseline), namespace("shop"), *self.nodes]
        path = written(self._directory, as_list([*fixed, config_map(self.data), *objects]))
        usage = UsageOptions(kubelets=bool(stats), metrics_api=False)
        options = AuditOptions(TODAY, namespace="shop", usage=usage, for_sizing=True)
        with saved_with_kubelets(stats) if stats else nullcontext():
            return audit(SavedInventory([str(path)]), options)

    def learn(self, objects, stats=None, unread=()):
        report = self.audit(objects, stats)
        (group,), nodes = report.namespaces, report.node_allocations
        group.unread = list(unread)
        pods = defaultdict(list)
        for each in (each for each in objects if each["kind"] == "Pod"):
            pod = decode_pod(raw := Raw(json.dumps(each)))
            ref = WorkloadRef.of("shop", workload_of(pod, report.controllers.get))
            pods[ref].append(SeenPod(raw, pod, undo_patch_keeping_sizes(pod)))
        store = self._evidence.remember(group, self.now)
        actions = []
        for each in sorted(group.workloads, key=lambda each: each.ref):
            if entry := store.workloads.get(each.ref):
                actions += healing.actions(each, entry, pods[each.ref], nodes, self.now)
        self.raises.nodes = nodes
        NamespaceSizer(report, store, self.raises).size_all(pods, self.now)
        self.store, self.data = store, store.data
        return SimpleNamespace(group=group, actions=[(a.verb, a.seen.pod.name) for a in actions])

    def limit(self, name="web", resource=MEMORY):
        key = "container", "app", resource
        entries = (each for each in self.store.workloads.values() if each.name == name)
        limits = {each.key: each for entry in entries for each in entry.limits}
        return limits.get(key) or LearnedLimit(*key)

    def size(self, name="web", resource=MEMORY):
        """In Mi."""
        return self.limit(name, resource).size >> 20
