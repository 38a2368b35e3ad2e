"""The pods of one node, and what happens to each when the node is short of something."""

from collections.abc import Iterable

from msgspec import Struct

from webhook.capacity.allocation import ClusterAllocation, NodeAllocation
from webhook.capacity.contention import cpu_when_busy
from webhook.capacity.eviction import EvictionRisk, eviction_risk, oom_score
from webhook.capacity.pod_allocation import PodAllocation
from webhook.kube.resources import CPU, MEMORY, STORAGE
from webhook.kube.stored_pod import StoredPod

EVICTION_RESOURCES = (MEMORY, STORAGE)


class NodePod(Struct):
    namespace: str
    name: str
    allocation: PodAllocation
    busy_cpu: int
    """What it gets when every pod on the node is busy."""
    oom_score: int
    risks: dict[str, EvictionRisk]
    """Under each of `EVICTION_RESOURCES`."""


def node_pods(
    cluster: ClusterAllocation, node: NodeAllocation, pods: Iterable[StoredPod]
) -> list[NodePod]:
    """Also adds those of `pods` that are on the node to its totals."""
    here = [
        (pod, allocation)
        for pod in pods
        if pod.spec.node_name == node.name and (allocation := cluster.add_pod(pod))
    ]
    busy = cpu_when_busy([allocation for _, allocation in here], node.allocatable[CPU])
    return [
        NodePod(
            pod.namespace,
            pod.name,
            allocation,
            cpu,
            oom_score(pod, allocation, node.capacity[MEMORY]),
            {resource: eviction_risk(pod, allocation, resource) for resource in EVICTION_RESOURCES},
        )
        for (pod, allocation), cpu in zip(here, busy, strict=True)
    ]


def by_risk(pods: Iterable[NodePod], resource: str) -> list[NodePod]:
    """The one that is most at risk comes first."""
    return sorted(pods, key=lambda pod: (pod.risks[resource].order, pod.namespace, pod.name))
