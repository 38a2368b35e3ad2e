"""Which workload a pod belonged to, by kube-state-metrics' series. They outlive the pod."""

from collections import defaultdict
from collections.abc import Iterable

from webhook.usage.model import WorkloadKey
from webhook.usage.prometheus import Sample

OWNER_METRICS = {
    "Pod": ("kube_pod_owner", "pod"),
    "ReplicaSet": ("kube_replicaset_owner", "replicaset"),
    "Job": ("kube_job_owner", "job_name"),
    "ReplicationController": ("kube_replicationcontroller_owner", "replicationcontroller"),
}
"""For each kind, the metric and the label that holds the object's name."""

_USUAL_OWNERS = {"ReplicaSet": "Deployment", "Job": "CronJob"}


class PastOwners:
    def __init__(self) -> None:
        self._owners: defaultdict[WorkloadKey, set[WorkloadKey]] = defaultdict(set)
        """An object that had no owner is its own."""

    def add(self, kind: str, samples: Iterable[Sample]) -> None:
        for sample in samples:
            labels = sample.metric
            namespace = labels.get("namespace", "")
            child = namespace, kind, labels.get(OWNER_METRICS[kind][1], "")
            owner = namespace, labels.get("owner_kind", ""), labels.get("owner_name", "")
            # Older releases of kube-state-metrics write "<none>".
            self._owners[child].add(child if owner[1] in ("", "<none>") else owner)

    def workloads_of(self, namespace: str, pod: str) -> set[WorkloadKey]:
        """More than one if its name was reused, and none if it has no series."""
        owners = self._owners.get((namespace, "Pod", pod), ())
        return {workload for owner in owners for workload in self._above(owner)}

    def was_reused(self, namespace: str, pod: str) -> bool:
        return len(self._owners.get((namespace, "Pod", pod), ())) > 1

    def _above(self, owner: WorkloadKey) -> set[WorkloadKey]:
        namespace, kind, name = owner
        if kind == "Pod":
            return {owner}
        if owner in self._owners:
            return self._owners[owner]
        if kind in _USUAL_OWNERS:
            # It has no series of its own, but is named after its owner if it has one.
            return {owner, (namespace, _USUAL_OWNERS[kind], name.rpartition("-")[0])}
        return {owner}
