"""The reports of `plimsoll capacity`: on all nodes, on one node, or on how many replicas fit."""

from msgspec import Struct

from webhook.capacity.allocation import ClusterAllocation, NodeAllocation
from webhook.capacity.fit import FitResult
from webhook.capacity.pod_allocation import PodAllocation
from webhook.capacity.pressure import (
    EVICTION_RESOURCES,
    EvictionRisk,
    cpu_when_busy,
    eviction_risk,
    oom_score,
)
from webhook.cluster.inventory.base import Inventory, require_known
from webhook.errors import InputError
from webhook.kube.resources import CPU, MEMORY


class ClusterReport(Struct):
    cluster: ClusterAllocation
    namespace_totals: NodeAllocation | None
    """The totals of one namespace's pods. The nodes' totals always count every pod."""
    notes: list[str]


class NodePod(Struct):
    namespace: str
    name: str
    allocation: PodAllocation
    busy_cpu: int
    """What it gets when every pod on the node is busy."""
    oom_score: int
    risks: dict[str, EvictionRisk]
    """For each of `EVICTION_RESOURCES`."""


class NodeReport(Struct):
    node: NodeAllocation
    pods: list[NodePod]
    namespace: str | None
    """Only its pods are listed, though all of them compete."""
    notes: list[str]

    def shows(self, pod: NodePod) -> bool:
        return self.namespace in (None, pod.namespace)

    def by_risk(self, resource: str) -> list[tuple[int, NodePod]]:
        """The pods to list, most at risk first, each with its rank among all the node's pods."""
        pods = sorted(self.pods, key=lambda p: (p.risks[resource].order, p.namespace, p.name))
        return [(rank, pod) for rank, pod in enumerate(pods, 1) if self.shows(pod)]


class FitReport(Struct):
    fits: list[FitResult]
    """Each is counted as if it were the only workload added."""
    notes: list[str]


CapacityReport = ClusterReport | NodeReport | FitReport


def read_nodes(inventory: Inventory, node: str | None, namespace: str | None) -> ClusterAllocation:
    """The nodes, without their pods yet. `node` and `namespace` must exist, if they are given."""
    cluster = ClusterAllocation(inventory.nodes(), from_files=inventory.from_files)
    if not cluster.nodes:
        raise InputError(f"the {'input holds' if inventory.from_files else 'cluster has'} no nodes")
    require_known("node", node, cluster.nodes)
    if namespace is not None:
        require_known("namespace", namespace, [each.name for each in inventory.namespace_objects()])
    return cluster


def cluster_report(inventory: Inventory, namespace: str | None) -> ClusterReport:
    cluster = read_nodes(inventory, None, namespace)
    namespace_totals = NodeAllocation(namespace) if namespace else None
    for pod in inventory.pods():
        allocation = cluster.add_pod(pod)
        if allocation and namespace_totals and pod.namespace == namespace:
            namespace_totals.add_pod(allocation)
    return ClusterReport(cluster, namespace_totals, inventory.notes + cluster.notes)


def node_report(inventory: Inventory, name: str, namespace: str | None) -> NodeReport:
    cluster = read_nodes(inventory, name, namespace)
    node = cluster.nodes[name]
    on_node = (pod for pod in inventory.pods(name) if pod.spec.node_name == name)
    running = [(pod, allocation) for pod in on_node if (allocation := cluster.add_pod(pod))]
    busy = cpu_when_busy([allocation for _, allocation in running], node.allocatable[CPU])
    pods = []
    for (pod, allocation), cpu in zip(running, busy, strict=True):
        score = oom_score(pod, allocation, node.capacity[MEMORY])
        risks = {each: eviction_risk(pod, allocation, each) for each in EVICTION_RESOURCES}
        pods.append(NodePod(pod.namespace, pod.name, allocation, cpu, score, risks))
    return NodeReport(node, pods, namespace, inventory.notes + cluster.notes)
