"""Which pods a node evicts first when memory or disk runs short.

The kubelet ranks pods by whether they use more than they requested, then by priority, then by how
much more. Usage is not known here, so each pod is assumed to use as much as it can.
"""

from math import inf
from typing import Literal

from msgspec import Struct

from webhook.capacity.pod_allocation import PodAllocation
from webhook.kube.resources import MEMORY, STORAGE
from webhook.kube.stored_pod import StoredPod
from webhook.kube.totals import containers_total

EvictionReason = Literal[
    "no-request", "no-limit", "limit-above-request", "within-request", "critical"
]

EVICTION_RESOURCES = (MEMORY, STORAGE)
_CRITICAL_PRIORITY = 2_000_000_000
_GUARANTEED_OOM_SCORE, _BEST_EFFORT_OOM_SCORE = -997, 1000


class EvictionRisk(Struct, frozen=True):
    reason: EvictionReason
    priority: int
    request: int
    maximum: int | None

    @property
    def exposed(self) -> bool:
        """Whether it can be in the group that is evicted first."""
        return self.reason not in ("within-request", "critical")

    @property
    def order(self) -> tuple[bool, bool, int, float, int]:
        """Sorts the pod that is most at risk first."""
        excess = inf if self.maximum is None else self.maximum - self.request
        return self.reason == "critical", not self.exposed, self.priority, -excess, self.request


def eviction_risk(pod: StoredPod, allocation: PodAllocation, resource: str) -> EvictionRisk:
    request, maximum = allocation.requests.get(resource, 0), allocation.max_usage[resource]
    reason: EvictionReason
    if _is_critical(pod):
        reason = "critical"
    elif maximum is not None and maximum <= request:
        reason = "within-request"
    elif not request:
        reason = "no-request"
    else:
        reason = "no-limit" if maximum is None else "limit-above-request"
    return EvictionRisk(reason, pod.spec.priority or 0, request, maximum)


def oom_score(pod: StoredPod, allocation: PodAllocation, capacity: int) -> int:
    """The highest `oom_score_adj` among its running containers, on a node with this much memory."""
    is_node_critical = _is_critical(pod) and pod.spec.priority_class_name == "system-node-critical"
    if allocation.qos == "Guaranteed" or is_node_critical:
        return _GUARANTEED_OOM_SCORE
    if allocation.qos == "BestEffort":
        return _BEST_EFFORT_OOM_SCORE
    containers, pod_level = allocation.pod.containers, allocation.pod.pod_level
    # No sidecar scores above the app container that requests least.
    request = min((c.requests.get(MEMORY, 0) for c in containers if c.role == "app"), default=0)
    if containers and pod_level and MEMORY in pod_level.requests:
        claimed = containers_total(containers, MEMORY, "request") or 0
        request += (pod_level.requests[MEMORY] - claimed) // len(containers)
    score = 1000 - 1000 * request // max(capacity, 1)
    return min(max(score, 1000 + _GUARANTEED_OOM_SCORE), _BEST_EFFORT_OOM_SCORE - 1)


def _is_critical(pod: StoredPod) -> bool:
    """The kubelet never evicts these."""
    return pod.is_mirror or (pod.spec.priority or 0) >= _CRITICAL_PRIORITY
