"""What `plimsoll capacity` found: of all nodes, of one, or for a workload."""

from collections.abc import Iterable

from msgspec import Struct

from webhook.capacity.allocation import ClusterAllocation, NodeAllocation
from webhook.capacity.fit import FitResult
from webhook.capacity.node_pods import NodePod
from webhook.kube.stored_pod import StoredPod


class ClusterCapacityReport(Struct):
    cluster: ClusterAllocation
    share: NodeAllocation | None
    """The totals of one namespace's pods. The nodes' totals always count every pod."""
    notes: list[str]


class NodeCapacityReport(Struct):
    node: NodeAllocation
    node_pods: list[NodePod]
    namespace: str | None
    """Only its pods are listed, though all of them compete."""
    notes: list[str]

    def shows(self, pod: NodePod) -> bool:
        return self.namespace in (None, pod.namespace)


class FitReport(Struct):
    fits: list[FitResult]
    """Each as if it alone were added."""
    notes: list[str]


CapacityReport = ClusterCapacityReport | NodeCapacityReport | FitReport


def cluster_report(
    cluster: ClusterAllocation, pods: Iterable[StoredPod], namespace: str | None, notes: list[str]
) -> ClusterCapacityReport:
    share = NodeAllocation(namespace) if namespace else None
    for pod in pods:
        allocation = cluster.add_pod(pod)
        if allocation and share and pod.namespace == namespace:
            share.add_pod(allocation)
    return ClusterCapacityReport(cluster, share, notes + cluster.notes)
